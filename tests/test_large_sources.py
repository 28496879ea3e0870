"""DuckDB files, Delta Lake, URLs, and files that count as too large for memory."""

import duckdb
import numpy as np
import polars as pl
import pytest
import samples
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import polars_imb as imb
from polars_imb import extras
from polars_imb.command_line import main
from polars_imb.engines.databases import duck
from polars_imb.engines.sources import opening
from polars_imb.engines.spilled import parted, runs

FRAME = samples.tied(0)
PLAIN = {"label": "y", "score": "score"}


def auc(source, **options):
    return imb.evaluate(source, metrics="roc_auc", interval=None, **PLAIN | options)["estimate"].item()


def peer(frame):
    return pytest.approx(roc_auc_score(frame["y"], frame["score"]))


@pytest.fixture
def _little_memory(monkeypatch):
    monkeypatch.setattr(opening, "MOST_IN_MEMORY", 1000)
    monkeypatch.setattr(parted, "_PART", 900)
    monkeypatch.setattr(runs, "_RUN", 700)
    monkeypatch.setattr(runs, "_STRIDE", 16)
    monkeypatch.setattr(runs, "_RANGE", 800)


@pytest.mark.usefixtures("_little_memory")
@pytest.mark.parametrize(
    "score",
    [
        pl.col("score"),
        pl.col("score").round(2).cast(pl.Float32),
        (pl.col("score") - 0.01).round(1) / (pl.col("w") > 0.1),
    ],
    ids=["distinct", "tied", "infinite and NaN"],
)
def test_streamed_files_give_the_same_table(tmp_path, monkeypatch, score):
    frame = samples.binormal(0, 5000, 0.05).with_columns(score=score)
    frame.write_parquet(path := tmp_path / "rows.parquet")
    options = PLAIN | {
        "metrics": [f"f1@{cut}" for cut in samples.CUTS] + ["roc_auc", "average_precision", "ks", "brier"],
        "replicates": 200,
    }
    expected = imb.evaluate(frame, **options)
    monkeypatch.setattr(opening, "InMemoryEngine", None)
    assert_frame_equal(imb.evaluate(path, **options), expected, rel_tol=1e-9)


SCORED = PLAIN | {"replicates": 50}
PARTED = {
    "default set": (imb.evaluate, SCORED),
    "weights and cuts": (imb.evaluate, SCORED | {"weight": "w", "metrics": ["f1@best", "recall@1%"]}),
    "closed forms": (imb.evaluate, SCORED | {"interval": "analytic"}),
    "prevalence": (imb.evaluate, SCORED | {"prevalence": 0.01, "metrics": "average_precision"}),
    "calibration": (imb.evaluate, SCORED | {"metrics": ["ece", "calibration_slope", "miscalibration"]}),
    "clusters": (imb.compare, SCORED | {"score": ["score", "w"], "cluster": "card", "metrics": "roc_auc"}),
    "regression": (
        imb.evaluate,
        {"task": "regression", "label": "w", "prediction": "score", "replicates": 50},
    ),
    "classes": (
        imb.evaluate,
        {"task": "multiclass", "label": "y", "prediction": "flag", "interval": "analytic"},
    ),
    "curve": (lambda rows, **options: imb.curve(rows, "pr", **options), PLAIN),
}


@pytest.mark.usefixtures("_little_memory")
@pytest.mark.parametrize("case", PARTED)
def test_segments_of_large_files_give_the_same_table(tmp_path, monkeypatch, case):
    at = pl.int_range(pl.len())
    shop = pl.when(at % 11 > 0).then(pl.format("shop {}", (at % 11).clip(2, 8)))
    frame = samples.binormal(0, 5000, 0.2).with_columns(shop=shop, card=at // 30, flag=at % 2 == 0)
    # The last part has no usable row.
    frame = frame.with_columns(pl.when(pl.col("shop").is_not_null()).then(pl.col("score", "flag")))
    frame.write_parquet(path := tmp_path / "rows.parquet")
    function, options = PARTED[case]
    expected = function(frame, by="shop", **options)
    monkeypatch.setattr(opening, "InMemoryEngine", None)
    assert_frame_equal(function(path, by="shop", **options), expected, rel_tol=1e-7)


@pytest.mark.parametrize("seed", range(5))
def test_order_statistics_of_runs(seed, monkeypatch):
    monkeypatch.setattr(runs, "_STRIDE", 7)
    random = np.random.default_rng(seed)
    scores = random.choice([-np.inf, np.inf, *random.random(10**seed)], 300)
    sets = [runs.Runs(), runs.Runs()]
    for at, part in enumerate(np.split(scores.copy(), [1, 1, 90, 200])):
        sets[at % 2].add(part)
        sets[at % 2].finished()
    assert runs.scores_at(sets, np.arange(300)).tolist() == sorted(scores)


@pytest.mark.usefixtures("_little_memory")
@pytest.mark.parametrize("where", ["w > 0.1", "w > 5 AND part = 1"])
def test_large_files_are_filtered_as_small_ones(tmp_path, where):
    frame = samples.binormal(1, 5000, 0.1).with_columns(part=pl.int_range(pl.len()) % 2)
    frame.write_parquet(tmp_path, partition_by="part")
    options = PLAIN | {"by": "part", "weight": "w", "where": where, "interval": None}
    assert_frame_equal(imb.evaluate(tmp_path, **options), imb.evaluate(frame, **options), rel_tol=1e-9)


def test_a_duckdb_file_is_only_read(tmp_path, capsys):
    with duckdb.connect(path := tmp_path / "cards.duckdb") as connection:
        connection.register("frame", FRAME.to_arrow())
        connection.execute(
            """CREATE TABLE "my rows" AS SELECT *, if(g = 0, 'a', 'A') COLLATE nocase AS shop FROM frame"""
        )
    stored = path.read_bytes()
    assert auc(imb.table(path, "main.my rows"), memory_limit="200MB") == peer(FRAME)
    assert imb.evaluate(imb.table(path, "my rows"), **PLAIN, by="shop", metrics="roc_auc", replicates=20)[
        "shop"
    ].to_list() == ["A", "a"]
    assert auc(imb.query(path, 'FROM "my rows" WHERE g = 0;')) == peer(FRAME.filter(g=0))
    for more, cause in [
        ([], "is a database"),
        (["--table=absent"], "does not exist"),
        (["--sql", 'DELETE FROM "my rows"'], "Cannot read"),
        (["--table=my rows", "--memory-limit=much"], "Cannot open DuckDB"),
        (["--table=my rows", f"--output={path}", "--format=csv"], "overwrite the input"),
    ]:
        assert main(["evaluate", str(path), "--label=y", "--score=score", *more]) == 2
        assert cause in capsys.readouterr().err
    assert (path.read_bytes(), [*tmp_path.iterdir()]) == (stored, [path])


def test_our_connections_install_nothing_and_spill_elsewhere():
    with duck.connected("100MiB") as (connection, folder):
        names = ("autoinstall_known_extensions", "memory_limit", "temp_directory")
        settings = [connection.execute("SELECT current_setting(?)", [name]).fetchone()[0] for name in names]
        assert settings == [False, "100.0 MiB", str(folder)]
    assert not folder.exists()


def test_durations_name_segments_and_are_no_scores():
    rows, options = duckdb.from_arrow(FRAME.to_arrow()), {"label": "y", "by": "age", "metrics": "roc_auc"}
    rows = rows.project("*, to_days(g) AS age").filter("g = 1")
    assert imb.evaluate(rows, score="score", **options)["age", "estimate"].rows() == [
        ("1 day", peer(FRAME.filter(g=1)))
    ]
    with pytest.raises(imb.InputError, match="must hold numbers"):
        imb.evaluate(rows, score="age", **options)
    frame = FRAME.with_columns(age=pl.duration(days="g"))
    found = imb.evaluate(frame, score="score", engine="duckdb", interval=None, **options)
    assert found["age"].equals(frame["age"].unique().sort())


def test_too_little_memory_names_the_option():
    with pytest.raises(MemoryError, match="higher memory_limit"):
        auc(samples.binormal(0, 100_000, 0.1), engine="duckdb", memory_limit="1MB")


def test_delta_lake_leaves_out_deleted_rows(tmp_path, engine, monkeypatch):
    FRAME.write_delta(tmp_path)
    FRAME.head(40).write_delta(tmp_path, mode="overwrite")
    assert auc(tmp_path, engine=engine) == auc(tmp_path.as_uri(), engine=engine) == peer(FRAME.head(40))
    with pytest.raises(imb.InputError, match="include deleted rows"):
        auc(tmp_path / "**/*.parquet")
    monkeypatch.setattr(extras, "is_installed", lambda _: False)
    with pytest.raises(imb.InputError, match=r"\[delta\].* pip install 'deltalake>=[\d.]+'$"):
        auc(tmp_path)


def test_urls_pass_to_polars(tmp_path):
    FRAME.write_parquet(tmp_path / "rows.parquet")
    assert auc(f"{tmp_path.as_uri()}/*.parquet") == peer(FRAME)
    with pytest.raises(imb.InputError) as caught:
        auc(f"{tmp_path.as_uri()}/absent.parquet?signature=hunter2")
    assert "hunter2" not in str(caught.value)
