"""One body for all four engines: every metric of every task, on untidy rows.

The other tests tie the Polars engine to published values, peers and brute force. These tie the rest to it.
"""

import shlex
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
import samples
from polars.testing import assert_frame_equal

import polars_imb as imb
from polars_imb.command_line import main
from polars_imb.metrics.registry import BY_TASK
from polars_imb.metrics.request import averages_of

P, Y, F = ({name: f"{prefix}_{name}" for name in "abcd"} for prefix in "pyf")
_PARAMETERS = {"fbeta": "beta=2", "top_k_accuracy": "k=2"}


def spellings(task):
    return [
        f"{name}({','.join(filter(None, [_PARAMETERS.get(name), average and f'average={average}']))})"
        for name, metric in BY_TASK[task].items()
        for average in (None, *averages_of(metric))
    ]


def untidy(frame, column):
    """With a null segment, a weight of 0, and a null and a NaN in a column."""
    row = pl.int_range(pl.len())
    missing = pl.when(row == 1).then(None).when(row == 2).then(np.nan).otherwise(column).alias(column)
    return frame.with_columns(missing, g=pl.col("g").replace(1, None), w=pl.col("w") * (row != 3))


def search():
    random, query = np.random.default_rng(0), np.arange(96) // 8
    grade, score = random.integers(-1, 4, 96), random.integers(4, size=96) / 4
    frame = pl.DataFrame({"query": query, "item": np.arange(96) * 7, "grade": grade, "score": score})
    return frame.with_columns(
        pl.col("grade").replace(-1, None), pl.col("score").replace(0, None), g=query % 2, w=query % 3 + 1
    )


FITTED = ("observed_expected", "calibration", "ece", "miscalibration", "discrimination", "uncertainty")
# Each formula at one cut, and each cut with one formula.
BINARY = [
    *samples.spellings(["threshold=0.7"]),
    *(f"f1@{cut}" for cut in samples.CUTS),
    "amount_recall(amount=amount)@7",
]
BINARY = [each for each in BINARY if not each.startswith(FITTED)]
TIED = untidy(samples.tied(1), "score").cast({"score": pl.Float32})
SEGMENTED = {"by": "g", "weight": "w"}
CASES = {
    "binary": (TIED, {"label": "y", "score": "score", "metrics": BINARY} | SEGMENTED),
    "regression": (
        TIED,
        {"label": "amount", "prediction": "score", "metrics": spellings("regression")} | SEGMENTED,
    ),
    "ranking": (search(), {"metrics": [f"{each}@3" for each in spellings("ranking")]} | SEGMENTED),
    "multiclass": (
        untidy(samples.multiclass(0, 60), "p_a"),
        {"label": "y", "score": P, "metrics": spellings("multiclass")} | SEGMENTED,
    ),
    "multilabel": (
        untidy(samples.multilabel(0, 60), "p_a"),
        {"label": Y, "score": P, "threshold": 0.5, "metrics": spellings("multilabel")} | SEGMENTED,
    ),
}
MORE = {
    "lower": (
        TIED,
        {
            "label": "y",
            "score": "score",
            "higher_is_positive": False,
            "metrics": ["recall@threshold=0.7", "f1@best"],
        },
    ),
    "predicted": (
        TIED.with_columns(
            y=pl.col("y").replace_strict({0: "it's", 1: "a\\${b}"}),
            guess=pl.when(pl.col("w") > 0.8).then(pl.lit(" A\\${B}")).otherwise(pl.lit("it's")),
        ),
        {"label": "y", "prediction": "guess", "positive": "a\\${b}"},
    ),
    "trec": (search(), {"task": "ranking", "convention": "trec"}),
    "classes": (samples.multiclass(1, 60), {"task": "multiclass", "label": "y", "prediction": "guess"}),
    "indicators": (samples.multilabel(1, 60), {"task": "multilabel", "label": Y, "prediction": F}),
}


def case(name):
    frame, options = (CASES | MORE)[name]
    return frame, options | ({"task": name} if name in CASES else {})


def assert_alike(found, expected):
    assert_frame_equal(found, expected, check_dtypes=False, rel_tol=1e-9, abs_tol=1e-12)


@pytest.fixture
def server(request):
    return request.getfixturevalue(request.param)


class Duck:
    dialect = "duckdb"

    def __init__(self, connection):
        self.connection = connection

    def store(self, frame, name="rows"):
        self.connection.register(name, frame.to_arrow())
        return imb.table(self.connection, name)

    def run(self, sql):
        return self.connection.sql(sql).pl()


@pytest.fixture
def duck():
    with duckdb.connect() as connection:
        yield Duck(connection)


def on(*servers, names):
    return [pytest.param(server, name, id=f"{server}-{name}") for server in servers for name in names]


@pytest.mark.parametrize(
    ("server", "name"),
    on("duck", "postgres", names=CASES | MORE) + on("spark", names=[*CASES, "predicted"]),
    indirect=["server"],
)
def test_estimates(server, name, request):
    frame, options = case(name)
    if (
        server.dialect == "spark"
        and name.startswith("multi")
        and not request.config.getoption("every_engine")
    ):
        options["metrics"] = options["metrics"][::9]  # Spark plans a query for each class and curve
    assert_alike(*(imb.evaluate(each, interval=None, **options) for each in (server.store(frame), frame)))


@pytest.mark.parametrize(
    ("server", "name"),
    on("duck", "postgres", names=CASES | MORE) + on("spark", names=["lower", "classes"]),
    indirect=["server"],
)
def test_standalone_queries(server, name):
    frame, options = case(name)
    server.store(frame, f"{name}_rows")
    found = server.run(imb.to_sql(f"{name}_rows", dialect=server.dialect, **options))
    assert_alike(found, imb.evaluate(frame, interval=None, **options).select(found.columns))


@pytest.mark.parametrize("server", ["duck", "postgres", "spark"], indirect=True)
def test_standalone_queries_refuse_bad_labels(server):
    server.store(pl.DataFrame({"y": [0, 1, 2], "score": [0.1, 0.2, 0.3]}), "three_labels")
    sql = imb.to_sql(
        "three_labels",
        dialect=server.dialect,
        label="y",
        score="score",
        metrics="brier",
    )
    with pytest.raises(Exception, match="y must"):
        server.run(sql)


@pytest.mark.parametrize("server", ["duck", "postgres", "spark"], indirect=True)
def test_unweighted_intervals_have_the_same_bins(server):
    """There are enough rows for ranges of scores, and a third of them tie."""
    frame = samples.binormal(2, 3000, 0.05).select("y", pl.col("score").clip(pl.col("score").quantile(0.3)))
    options = {"label": "y", "score": "score", "metrics": ["roc_auc", "recall@5%", "recall@fpr=0.1", "brier"]}
    found, expected = (
        imb.evaluate(each, replicates=4000, **options) for each in (server.store(frame), frame)
    )
    assert_alike(found.drop("lower", "upper"), expected.drop("lower", "upper"))
    assert (
        (found["lower", "upper"] - expected["lower", "upper"]) / (expected["upper"] - expected["lower"])
    ).to_numpy() == pytest.approx(0, abs=0.06)


@pytest.mark.parametrize("server", ["duck", "postgres", "spark"], indirect=True)
def test_dealt_intervals_agree_though_rows_repeat(server):
    frame = samples.binormal(3, 12_000, 0.1).select("y", pl.col("score", "rival") > 0.2, g=pl.col("w") > 1)
    options = {"label": "y", "prediction": ["score", "rival"], "metrics": "fpr", "strata": "g"}
    found, expected = (
        imb.compare(each, **options).row(0, named=True) for each in (server.store(frame), frame)
    )
    assert found["difference"] == pytest.approx(expected["difference"])
    assert found["upper"] - found["lower"] == pytest.approx(expected["upper"] - expected["lower"], rel=0.12)


@pytest.mark.parametrize("server", ["duck", "postgres", "spark"], indirect=True)
def test_delong_and_curves(server):
    stored, options = server.store(TIED), {"label": "y", "score": "score", "weight": "w"}
    assert_alike(
        *(imb.evaluate(each, metrics="roc_auc", interval="analytic", **options) for each in (stored, TIED))
    )
    assert_alike(*(imb.curve(each, kind="pr", points=5, **options) for each in (stored, TIED)))


@pytest.mark.parametrize("server", ["duck", "postgres", "spark"], indirect=True)
def test_lists_of_labels(server):
    frame = samples.multilabel(2, 40).with_columns(pl.when(pl.col("w") > 0.5).then("tags"))
    options = {
        "task": "multilabel",
        "label": "tags",
        "prediction": "guesses",
        "interval": None,
        "metrics": "f1",
    }
    assert_alike(*(imb.evaluate(each, **options) for each in (server.store(frame), frame)))


@pytest.mark.parametrize("server", ["duck", "postgres", "spark"], indirect=True)
def test_names_stay_names_and_extreme_numbers_raise_nothing(server):
    names = ['select "a.b"', "Order `by`", "it's {x} %s"]
    frame = pl.DataFrame(
        dict(zip(names, ([1, 0, 0, 1], [1e-200, 1e-200, 0.0, 1.0], ["a", "A", "a ", "a"]), strict=True))
    )
    options = dict(
        zip(("label", "score", "by"), names, strict=True),
        metrics=["brier", "log_loss", "precision@threshold=2"],
        interval=None,
    )
    assert_alike(*(imb.evaluate(each, **options) for each in (server.store(frame), frame)))


@pytest.mark.parametrize(
    ("server", "name"), on("duck", "postgres", "spark", names=["preds", "search"]), indirect=["server"]
)
def test_worked_examples(server, name, capsys):
    example = (Path(__file__).parents[1] / f"sql/examples/{server.dialect}_{name}.sql").read_text()
    command, _, query = example.partition("\n")
    arguments = shlex.split(command)[2:]
    assert main(arguments) == 0
    assert capsys.readouterr().out == query
    frame = TIED.rename({"g": "country"}) if name == "preds" else search()
    server.store(frame, name)
    options = (
        {"label": "y", "score": "score", "weight": "w", "by": "country"}
        if name == "preds"
        else {"task": "ranking"}
    )
    metrics = [each.removeprefix("--metric=") for each in arguments if each.startswith("--metric=")]
    found = server.run(example)
    assert_alike(found, imb.evaluate(frame, metrics=metrics, interval=None, **options).select(found.columns))
