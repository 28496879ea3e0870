"""Job files: periods, late labels and gates, and the two examples."""

import datetime
import json
import re
import runpy
import shutil
from pathlib import Path

import duckdb
import polars as pl
import pytest
import samples
from sklearn.metrics import roc_auc_score
from ways import close

import polars_imb as imb
from polars_imb.command_line import main

EXAMPLES = Path(__file__).parents[1] / "docs/examples"
HEAD = """
name = "job"
history = "history.parquet"
[[evaluation]]
name = "main"
source = "scores.parquet"
label = "y"
score = ["score", "rival"]
metrics = "roc_auc"
replicates = 50
"""
TIME = '[evaluation.time]\ncolumn = "ts"\nzone = "America/New_York"\nlookback = 5\n'
LATE = '[evaluation.labels]\nsource = "labels.csv"\nkey = "id"\npositives_only = true\nmaturity_days = 2\n'
# Every ten minutes from 3 March, across the change to summer time on the 8th.
ROWS = (
    samples.binormal(0, 1500, 0.2)
    .with_row_index("id")
    .with_columns(
        ts=pl.datetime(2026, 3, 3, time_zone="UTC") + pl.duration(minutes=pl.col("id") * 10),
        g=pl.col("id") % 2,
    )
    .with_columns(day=pl.col("ts").dt.convert_time_zone("America/New_York").dt.day())
)


@pytest.fixture
def job(tmp_path):
    ROWS.write_parquet(tmp_path / "scores.parquet")

    def write(text, head=HEAD):
        (tmp_path / "job.toml").write_text(head + text)
        return tmp_path / "job.toml"

    return write


def estimates(result, **wanted):
    return result.results.filter(kind="estimate", model="score", **wanted)


def auc(rows):
    return close(roc_auc_score(rows["y"], rows["score"]))


def test_periods_follow_the_zone_and_totals_come_from_rows(job):
    found = estimates(imb.run(job(TIME), as_of="2026-03-11T03:00:00Z"))  # still the 10th in New York
    expected = [(None, auc(window := ROWS.filter(pl.col("day").is_between(5, 9))), window.height)]
    expected += [
        (datetime.date(2026, 3, day), auc(ROWS.filter(day=day)), 138 if day == 8 else 144)
        for day in range(5, 10)
    ]
    assert found["period", "estimate", "n"].rows() == expected


@pytest.mark.parametrize(
    "rows",
    [
        '''source = "w.duckdb"\nsql = "FROM preds WHERE date < '${as_of}'"''',
        '''source = "w.duckdb"\ntable = "preds"\nwhere = "date < '${as_of}'"''',
    ],
)
def test_a_backfill_of_a_database_reads_up_to_its_day(job, tmp_path, rows):
    dated = ROWS.select("y", "score", "rival", date=pl.col("ts").dt.date())
    with duckdb.connect(tmp_path / "w.duckdb") as connection:
        connection.from_arrow(dated.to_arrow()).create("preds")
    path = job("", HEAD.replace('source = "scores.parquet"', rows))
    found = pl.concat(estimates(imb.run(path, as_of=f"2026-03-0{day}")) for day in (4, 6))
    assert found["estimate"].to_list() == [auc(ROWS.head(144)), auc(ROWS.head(3 * 144))]
    assert found["settings_hash"].n_unique() == 1


def test_an_error_names_its_evaluation(job):
    with pytest.raises(imb.InputError, match="In the evaluation 'main': There is no column 'absent'"):
        imb.run(job('weight = "absent"'))


def test_weeks_begin_on_monday(job):
    found = estimates(imb.run(job(TIME + 'period = "week"'), as_of="2026-03-11"), scope="period")
    assert found["period", "n"].rows() == [(datetime.date(2026, 3, 2), ROWS.filter(pl.col("day") < 9).height)]


@pytest.mark.parametrize(
    ("spelling", "more", "cause"),
    [
        ("%Y-%m-%dT%H:%M:%SZ", "", None),
        ("%d.%m.%Y %H:%M", 'stored_zone = "UTC"', None),
        ("%m/%d/%Y %H:%M", 'stored_zone = "UTC"', None),  # the 13th tells which comes first
        ("%y%j %H%M", 'stored_zone = "UTC"\nformat = "%y%j %H%M"', None),
        ("%Y-%m-%d %H:%M", "", "name no zone"),
        ("%d.%m.%y %H:%M", "", "Give the key format"),
        ("03/04/2026", "", "the day or the month first"),
    ],
)
def test_times_as_text(job, tmp_path, spelling, more, cause):
    ROWS.with_columns(pl.col("ts").dt.strftime(spelling)).write_csv(tmp_path / "scores.csv")
    path = job(TIME + more, HEAD.replace("scores.parquet", "scores.csv"))
    if cause:
        with pytest.raises(imb.InputError, match=cause):
            imb.run(path, as_of="2026-03-10")
    else:
        assert estimates(imb.run(path, as_of="2026-03-10"))["estimate"][0] == auc(
            ROWS.filter(pl.col("day").is_between(5, 9))
        )


def test_late_labels(job, tmp_path):
    ROWS.drop("y").write_parquet(tmp_path / "scores.parquet")
    slow = (pl.col("id") % 7 == 0) * 30
    charged = ROWS.filter("y").select("id", known=pl.col("ts") + pl.duration(days=1 + slow))
    pl.concat([charged, charged]).write_csv(tmp_path / "labels.csv")
    result = imb.run(job(TIME + LATE + 'time = "known"'), as_of="2026-03-10")
    mature = ROWS.filter(pl.col("day").is_between(5, 7)).with_columns(pl.col("y") & (slow == 0))
    assert estimates(result, scope="window")["estimate", "n", "rows_read", "rows_dropped"].rows() == [
        (auc(mature), 432, 714, 282)
    ]
    assert "282 in 2 periods that still wait for labels" in result.summary
    pl.DataFrame({"id": ["T5"]}).write_csv(tmp_path / "labels.csv")
    with pytest.raises(imb.InputError, match="None of the 1 labels matches"):
        imb.run(job(TIME + LATE), as_of="2026-03-10")


def test_a_quiet_window_is_no_error_but_listed_negatives_are(job, tmp_path):
    ROWS.filter("y", day=3).select("id", "y").write_csv(tmp_path / "labels.csv")
    assert estimates(imb.run(job(TIME + LATE), as_of="2026-03-10"))["positives"].sum() == 0
    ROWS.select("id", "y").write_csv(tmp_path / "labels.csv")
    with pytest.raises(imb.InputError, match="holds others too"):
        imb.run(job(TIME + LATE), as_of="2026-03-10")


def test_a_period_without_rows_does_not_pass_or_erase_its_history(job, tmp_path):
    path = job(TIME + '[[evaluation.gate]]\nmetric = "roc_auc"\nby = "period"\nat_least = 0.5')
    assert imb.run(path, as_of="2026-03-09").status == "pass"
    ROWS.filter(pl.col("day") != 6).write_parquet(tmp_path / "scores.parquet")
    result = imb.run(path, as_of="2026-03-10")
    assert (result.status, "Periods with no rows" in result.summary) == ("too little data", True)
    assert (
        pl.read_parquet(tmp_path / "history.parquet")
        .filter(kind="estimate", period=datetime.date(2026, 3, 6))
        .height
        == 2
    )


def test_a_gate_holds_for_every_repeat(job):
    result = imb.run(job('repeat = "g"\n[[evaluation.gate]]\nmetric = "roc_auc"\nat_least = 0.99'))
    assert result.gates["status"].to_list() == ["fail"] * 4


def test_a_table_of_both_classes(job, tmp_path):
    path, labels = (
        job('[evaluation.labels]\nsource = "labels.csv"\nkey = "id"'),
        ROWS.head(900).select("id", "y"),
    )
    pl.concat([labels, labels.cast({"y": pl.Int8})], how="vertical_relaxed").write_csv(
        tmp_path / "labels.csv"
    )
    assert estimates(imb.run(path))["estimate", "n", "dropped"].row(0) == (auc(ROWS.head(900)), 900, 600)
    pl.concat([labels, labels.head(1).with_columns(~pl.col("y"))]).write_csv(tmp_path / "labels.csv")
    with pytest.raises(imb.InputError, match="labels conflict"):
        imb.run(path)


@pytest.mark.parametrize(
    ("gate", "code"),
    [
        ('metric = "roc_auc"\nat_least = 0.88', 0),
        ('metric = "roc_auc"\nat_least = 0.88\non = "lower"\nby = "g"', 1),
        ('metric = "brier"\nat_most = 0.05', 1),
        ('metric = "roc_auc"\nat_least = 0.5\nby = "g"\nmin_positives = 200', 3),
        ('metric = "roc_auc"\nat_least = 0.5\nmin_rows = 1501', 3),
        ('metric = "precision@threshold=2"\nat_least = 0', 3),
        ('metric = "flag_rate@10%"\non = "upper"\nat_most = 1', 3),
        ('metric = "roc_auc"\nagainst = "baseline"\non = "lower"\nat_least = -0.02', 0),
        ('metric = "roc_auc"\nagainst = "baseline"\non = "lower"\nat_least = 0.02', 1),
        ('metric = "roc_auc"\nagainst = "earlier"\nat_least = -1', 3),
        ('metric = "roc_auc"\nat_least = 0.5\nmodel = "other"', 2),
    ],
)
def test_gates_set_the_exit_code(job, gate, code, capsys):
    assert main(["run", str(job(f"[[evaluation.gate]]\n{gate}"))]) == code
    out, log = capsys.readouterr()
    assert code == 2 or ({0: "passed", 1: "failed", 3: "too little data"}[code] in out.splitlines()[0])
    assert code == 2 or all(
        re.match(r"\d{4}-\d\d-\d\dT[\d:]+Z (INFO|WARNING) ", line) for line in log.splitlines()
    )


def test_a_gate_on_the_change_from_earlier_runs(job, tmp_path):
    path = job(
        '[[evaluation.gate]]\nmetric = "roc_auc"\nmodel = "score"\nagainst = "earlier"\nat_least = -0.05'
    )
    assert [imb.run(path, as_of=f"2026-03-0{day}").status for day in (1, 1, 2)] == ["too little data"] * 2 + [
        "pass"
    ]
    ROWS.with_columns(score="w").write_parquet(tmp_path / "scores.parquet")
    change = roc_auc_score(ROWS["y"], ROWS["w"]) - roc_auc_score(ROWS["y"], ROWS["score"])
    assert imb.run(path, as_of="2026-03-03").gates["value", "status"].rows() == [(close(change), "fail")]


def test_an_ab_test(job, tmp_path):
    ROWS.with_columns(arm=pl.format("arm {}", "g"), sales=pl.col("score") + 0.1 * pl.col("g")).write_parquet(
        tmp_path / "ab.parquet"
    )
    head = 'name = "ab"\nreport = "ab.html"\n[[evaluation]]\nname = "ab"\n'
    head += 'source = "ab.parquet"\narm = "arm"\nmetrics = "mean(sales)"\n'
    gate = '[[evaluation.gate]]\nmetric = "mean({})"\nagainst = "baseline"\non = "lower"\nat_least = {}\n'
    result = imb.run(job(gate.format("sales", 0) + gate.format("rival", -0.001), head))
    assert result.gates["model", "status"].rows() == [("arm 1", "pass"), ("arm 1", "fail")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('wieght = "w"', r"evaluation\[1\]: there is no key 'wieght'. Did you mean 'weight'"),
        ('seed = "7"', r"evaluation\[1\].seed: Input should be a valid integer"),
        ('weight = "nothing"', "no column 'nothing'"),
        ('weight = "ts"', "'ts' must hold numbers"),
        ('where = "nothing > 1"', "no column 'nothing'"),
        (TIME.replace("New_York", "NewYork"), "no time zone"),
        (TIME.replace('"ts"', '"g"'), "must hold dates or times"),
        (TIME + LATE.replace("= 2", "= 9"), "no day of the lookback is mature"),
        ('[[evaluation.gate]]\nmetric = "roc_auk"\nat_least = 0', "Did you mean 'roc_auc'"),
        ('[[evaluation.gate]]\nmetric = "roc_auc"', r"gate\[1\]: a gate needs at_least"),
        ("= 3", "Cannot read the job"),
    ],
)
def test_the_check_names_each_fault(job, tmp_path, text, cause):
    (tmp_path / "labels.csv").write_text("id\n1\n")
    with pytest.raises(imb.InputError, match=cause):
        imb.run(job(text), check=True)


def test_the_check_reads_no_row_and_writes_nothing(job, tmp_path):
    (tmp_path / "scores.csv").write_text("y,score,rival,ts\nmaybe,high,,never\n")
    assert (
        imb.run(
            job(TIME.replace("America/New_York", "UTC"), HEAD.replace("scores.parquet", "scores.csv")),
            check=True,
        ).status
        == "pass"
    )
    assert not (tmp_path / "history.parquet").exists()


def test_outputs_never_replace_inputs(job):
    with pytest.raises(imb.InputError, match="an input"):
        imb.run(job("", HEAD.replace("history.parquet", "scores.parquet")))


def test_values_from_the_environment_stay_secret(job, tmp_path, monkeypatch, capsys):
    path = job("", HEAD.replace("scores.parquet", "${FOLDER}/scores.parquet"))
    assert main(["run", str(path)]) == 2
    monkeypatch.setenv("FOLDER", "hunter2")
    assert main(["run", str(path)]) == 2
    (tmp_path / "hunter2").mkdir()
    ROWS.write_parquet(tmp_path / "hunter2/scores.parquet")
    assert main(["run", str(path)]) == 0
    said = "".join(capsys.readouterr()) + pl.read_parquet(tmp_path / "history.parquet").write_json()
    assert "variable FOLDER" in said
    assert "${FOLDER}/scores.parquet" in said
    assert "hunter2" not in said


def test_the_starter_runs_and_is_never_overwritten(tmp_path):
    (tmp_path / "data").mkdir()
    ROWS.rename({"rival": 'odd "name"\nsource = 1'}).write_parquet(tmp_path / "data/a.parquet")
    arguments = ["init", str(tmp_path / "data/a.parquet"), str(tmp_path / "job.toml")]
    assert [main(arguments), main(arguments)] == [0, 2]
    assert estimates(imb.run(tmp_path / "job.toml"), metric="roc_auc")["estimate"].item() == auc(ROWS)


def example(name, folder):
    (folder / "data").mkdir()
    return runpy.run_path(EXAMPLES / "make_data.py"), Path(shutil.copy(EXAMPLES / name, folder))


def test_the_fraud_example(tmp_path):
    make, path = example("fraud.toml", tmp_path)
    make["payments"](tmp_path / "data", 150_000)
    path.write_text(path.read_text().replace("replicates = 500", "replicates = 30"))
    assert main(["run", str(path), "--as-of=2026-04-01"]) == 0
    rows = pl.read_parquet(tmp_path / "data/scores").filter(
        pl.col("ts")
        .dt.convert_time_zone("Europe/Berlin")
        .dt.date()
        .is_between(datetime.date(2026, 2, 16), datetime.date(2026, 3, 17))
    )
    stored = duckdb.connect().read_parquet(str(tmp_path / "out/history.parquet"))
    found = stored.filter(
        "kind = 'estimate' AND metric = 'roc_auc' AND model = 'champion' AND segment->>'country' = "
        "'DE' AND grouping = 'country'"
    )
    rows = rows.filter(country="DE")
    assert found.select("estimate").fetchall() == [
        (close(roc_auc_score(rows["weight"] == 1, rows["champion"])),)
    ]
    assert all(
        word in (tmp_path / "out/fraud.html").read_text()
        for word in ("2 of 2 gates passed", "Trends", "Cost by threshold")
    )


def test_the_search_example(tmp_path):
    make, path = example("search.toml", tmp_path)
    make["search"](tmp_path / "data")
    assert imb.run(path, check=True).results.is_empty()
    result = imb.run(path)
    assert result.gates["status"].to_list() == ["pass", "pass"]
    assert {json.loads(each).get("locale") for each in result.results["segment"]} == {None, "de", "en", "fr"}
    assert (tmp_path / "out/search.md").read_text() == result.summary
