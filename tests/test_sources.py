"""Frames, relations and files, tidy and untidy, give one result."""

import gzip

import duckdb
import polars as pl
import pytest
import samples
import xlsxwriter
from polars.testing import assert_frame_equal

import polars_imb as imb

FRAME = samples.tied(2, levels=100).drop("amount").with_columns(g=pl.col("g") * 4)
CSV = FRAME.write_csv()
HEADER, _, BODY = CSV.partition("\n")


def results(source, engine="auto", **options):
    return imb.evaluate(
        source,
        **{"label": "y", "score": "score", "weight": "w", "by": "g", "interval": None, "engine": engine}
        | options,
    )


def test_frames_and_streams(engine):
    arrow, chunked = FRAME.to_arrow(), pl.concat(FRAME.iter_slices(7), rechunk=False)
    for source in (
        FRAME.lazy(),
        chunked,
        arrow,
        arrow.to_reader(),
        FRAME.to_pandas(),
        duckdb.from_arrow(arrow),
    ):
        assert_frame_equal(results(source, engine), results(FRAME))


@pytest.mark.parametrize("ending", ["parquet", "csv", "ndjson", "ipc"])
def test_files_globs_and_hive_folders(engine, ending, tmp_path):
    root = tmp_path / "it's [odd]"
    for (key,), part in FRAME.partition_by("g", as_dict=True, include_key=False).items():
        (root / f"g={key}").mkdir(parents=True)
        getattr(part.select(part.columns[:: 1 if key else -1]), f"write_{ending}")(
            root / f"g={key}" / f"0.{ending}"
        )
    (root / "_SUCCESS").touch()
    getattr(FRAME, f"write_{ending}")(whole := tmp_path / f"all[1].{ending}")
    for source in (whole, root, f"{tmp_path}/*/*/*.{ending}"):
        assert_frame_equal(results(source, engine), results(FRAME))


def test_only_the_needed_columns_are_read(engine):
    assert_frame_equal(
        results(FRAME.lazy().with_columns(trap=pl.col("w").cast(pl.String).add("x").cast(pl.Int8)), engine),
        results(FRAME),
    )
    relation = duckdb.from_arrow(FRAME.to_arrow()).project("*, CAST(w || 'x' AS INTEGER) AS trap")
    assert_frame_equal(results(relation, engine), results(FRAME))


def test_a_read_only_database_is_left_as_it_was(tmp_path):
    with duckdb.connect(tmp_path / "a.db") as connection:
        connection.from_arrow(FRAME.to_arrow()).create("scored")
    with duckdb.connect(tmp_path / "a.db", read_only=True) as connection:
        assert results(connection.table("scored"), interval="auto", replicates=20)["lower"].count()
        assert connection.sql("SHOW ALL TABLES").pl()["name"].to_list() == ["scored"]


SAVED = {
    "semicolons and decimal commas": CSV.replace(",", ";").replace(".", ","),
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", "|"),
    "BOM and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "title lines": "Scores for March\n\n" + CSV,
    "title padded by a spreadsheet": "Scores for March,,,\n,,,\n" + CSV,
    "blank rows": CSV.replace("\n1", "\n\n,,,\n1") + "\n\n",
    "other case and padding": HEADER.upper().replace(",", " , ") + "\n" + BODY.replace(",", ", "),
    "words for labels": CSV.replace("\n1,", "\nYes,").replace("\n0,", "\nNO,"),
    "all quoted": FRAME.write_csv(quote_style="always"),
}


@pytest.mark.parametrize("kind", SAVED)
def test_csv_as_people_save_it(engine, kind, tmp_path):
    (tmp_path / "a.csv").write_bytes(SAVED[kind].encode())
    (tmp_path / "a.CSV.gz").write_bytes(gzip.compress(SAVED[kind].encode()))
    for name in ("a.csv", "a.CSV.gz"):
        assert_frame_equal(results(tmp_path / name, engine), results(FRAME))


def test_csv_keeps_text_and_counts_holes(engine, tmp_path):
    rows = [
        "y,score,w,g,id",
        *["0,0,1,007,x"] * 30_000,
        "1,0.5,1,007,x",
        "1,NA,1,NA,x",
        "N/A,0.2,1,7,x",
        ",,,,#9",
    ]
    (tmp_path / "a.csv").write_text("\n".join(rows))
    found = results(tmp_path / "a.csv", engine, metrics="roc_auc").select("g", "estimate", "n", "dropped")
    assert found.rows() == [("007", 1, 30_001, 0), ("7", None, 0, 1), ("NA", None, 0, 1), (None, None, 0, 1)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b'y,score,w,g\n1,"0,5",1,a\n', "'score' must hold numbers, but holds '0,5'"),
        ("a.csv", b"y;score;w;g\n1;0,5;1.200;a\n0;0,2;3,5;a\n", "'w' must hold numbers"),
        ("a.csv", b"y;score;w;g\n1;0,5;1.200;a\n0;0,2;3;a\n", "'w' must hold numbers"),
        ("a.csv", b"y,score,score,w,g\n1,0.5,0.1,1,a\n", "two columns named 'score'"),
        ("a.csv", b"Y,y ,score,w,g\n1,0,0.1,1,a\n", "could mean any of"),
        ("a.csv", CSV.encode() + b"1,0,5,1,0\n", "more fields"),
        ("a.csv", b"y,score,w,g,unused\n1,0,5,1,0,x\n", "more fields"),
        ("a.csv", CSV.encode("utf-16-le"), "UTF-8"),
        ("a.csv", b"", "empty"),
        ("a.parquet", b"not parquet at all", "Cannot read"),
        ("a.doc", b"", "Cannot tell the format"),
        ("_delta_log", b"", "Cannot read"),
    ],
    ids=range(12),
)
def test_unreadable_files_name_the_cause(engine, name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(imb.InputError, match=message):
        results(tmp_path, engine)


def test_an_address_is_never_repeated():
    with pytest.raises(imb.InputError) as caught:
        results("postgresql://user:hunter2@localhost/db")
    assert "hunter2" not in str(caught.value)


NAMED = FRAME.with_columns(
    g=pl.col("g").replace_strict({0: "007", 4: "Köln", 8: "5 €", 12: "‰"}), score=pl.col("score") / 3
)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_other_encodings(encoding, ending, tmp_path):
    text = "Scores für März\n\n" + NAMED.write_csv(separator="\t")
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(text.replace("\n", ending).encode(encoding)))
    assert_frame_equal(results(tmp_path / "a.txt.gz"), results(NAMED))


def test_workbooks(tmp_path):
    def write(*sheets):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
            book.add_worksheet("Notes").write_row(0, 0, ["About the score"])
            for sheet in map(book.add_worksheet, sheets):
                for at, row in enumerate([["Exported in May"], [], [" Y", "Score", "w", "G"], *NAMED.rows()]):
                    sheet.write_row(at, 1, row)
        return tmp_path / "a.xlsx"

    assert_frame_equal(results(write("May")), results(NAMED), rel_tol=1e-14)
    with pytest.raises(imb.InputError, match="'May', 'June' could each be the table"):
        results(write("May", "June"))


def _of_march(tmp_path, spelling, where, days=28):
    at = pl.int_range(pl.len())
    day = pl.datetime(2026, 3, at % days + 1, 9)
    rows = samples.binormal(0, 280, 0.3).with_columns(day=day.dt.to_string(spelling))
    rows.write_csv(path := tmp_path / "rows.csv")
    return imb.evaluate(path, label="y", score="score", where=where, metrics="roc_auc", interval=None)[
        "n"
    ].item()


@pytest.mark.parametrize(
    "spelling",
    ["%F", "%Y/%m/%d", "%-m/%-d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%b %-d, %Y", "%d %B %Y", "%FT%T", "%D"],
)
def test_filters_compare_dates_as_dates(tmp_path, spelling):
    if spelling in {"%D", "%d %B %Y"}:
        with pytest.raises(imb.InputError, match=r"Cannot read .* in 'day' as a time"):
            _of_march(tmp_path, spelling, "day >= '2026-03-13'")
    else:
        assert _of_march(tmp_path, spelling, "day >= '2026-03-13'") == 160


def test_filters_guess_at_no_date(tmp_path):
    with pytest.raises(imb.InputError, match="day or the month first"):
        _of_march(tmp_path, "%d/%m/%Y", "day >= '2026-03-05'", days=10)
    with pytest.raises(imb.InputError, match="Cannot apply the filter"):
        _of_march(tmp_path, "%-m/%-d/%Y", "day >= '3/13/2026'")
    assert _of_march(tmp_path, "1.%-m.%d", "day = '1.3.10'") == 10
