"""The result's columns, order, counts and notes."""

import datetime

import polars as pl
import pytest
import samples
from polars.testing import assert_frame_equal

import polars_imb as imb

FRAME = pl.DataFrame(
    {
        "y": [1, 0, None, 0, 1, 1, 0],
        "a": [0.9, 0.2, 0.5, 0.4, None, 0.3, 0.1],
        "b": [3.0, 1.0, 2.0, 4.0, 5.0, 6.0, 0.0],
        "w": [2, 1, 1, 0, 1, 1, 1],
        "model": ["x", "x", "x", None, "z", None, None],
    }
)


def test_columns_and_types_are_stable(engine):
    for interval in (None, "auto"):
        found = imb.evaluate(FRAME, label="y", score="a", by="model", engine=engine, interval=interval)
        texts = dict.fromkeys(["by_model", "grouping", "model", "metric", "class"], pl.String)
        numbers = dict.fromkeys(["estimate", "lower", "upper"], pl.Float64) | {
            "method": pl.String,
            "threshold": pl.Float64,
        }
        counts = dict.fromkeys(["n", "positives", "dropped"], pl.Int64) | {
            "total_weight": pl.Float64,
            "note": pl.String,
        }
        assert list(found.schema.items()) == list((texts | numbers | counts).items())


def test_a_null_segment_is_not_the_total(engine):
    found = imb.evaluate(
        FRAME, label="y", score="a", weight="w", by=[[], ["model"]], metrics="roc_auc", engine=engine
    )
    assert found.select(
        "by_model", "grouping", "estimate", "n", "positives", "dropped", "total_weight", "note"
    ).rows() == [
        (None, "", 1.0, 5, 2, 2, 5.0, None),
        ("x", "model", 1.0, 2, 1, 1, 3.0, None),
        ("z", "model", None, 0, 0, 1, 0.0, "no usable rows"),
        (None, "model", 1.0, 3, 1, 0, 2.0, None),
    ]


def test_the_default_set_follows_the_input(engine):
    def spelled(**options):
        return imb.evaluate(FRAME, label="y", engine=engine, interval=None, **options)["metric"].to_list()

    ranked = ["prevalence", "average_precision", "roc_auc", "precision@1%", "recall@1%", "lift@1%"]
    decided = ["tp", "fp", "fn", "tn", "precision", "recall", "specificity", "f1", "balanced_accuracy", "mcc"]
    assert spelled(score=["a", "b"]) == [*ranked, "log_loss", "brier", *ranked]
    assert spelled(score="a", higher_is_positive=False) == ranked
    assert spelled(score="b", threshold=2) == spelled(score="b", prediction="y") == ranked + decided
    assert spelled(prediction="y") == ["prevalence", *decided]


def test_notes_say_why(engine):
    metrics = ["Brier", "precision@threshold=9", "recall@fpr=0", "cost(fp=99, fn=1)@best"]
    found = imb.evaluate(
        FRAME, label="y", positive=0, score="b", metrics=metrics, engine=engine, interval=None
    )
    assert found.select("metric", "estimate", "threshold", "note").rows() == [
        ("Brier", None, None, "scores outside [0, 1] are not probabilities"),
        ("precision@threshold=9", None, 9, "nothing is flagged"),
        ("recall@fpr=0", None, None, "no threshold meets fpr=0"),
        ("cost(fp=99, fn=1)@best", 0.5, float("inf"), "cut chosen on these rows"),
    ]


@pytest.mark.parametrize(
    "key",
    [
        pl.col("g") * 10**15 - 7,
        pl.col("g").cast(pl.UInt8) * 3,
        pl.col("g") > 1,
        pl.col("g") / 3,
        pl.col("g").cast(pl.Date),
        pl.col("g").cast(pl.Decimal(5, 2)),
        pl.lit(datetime.datetime(2026, 3, 29)).dt.replace_time_zone("Europe/Paris") + pl.duration(days="g"),
        pl.col("g").cast(pl.String).cast(pl.Categorical),
        pl.col("g").cast(pl.String).cast(pl.Enum(["3", "2", "1", "0"])),
    ],
    ids=range(9),
)
@pytest.mark.local
def test_crossed_keys_keep_their_types_and_order(engine, key):
    frame = samples.tied(3).with_columns(
        key=key, side=pl.when(pl.col("w") > 0.5).then(pl.col("w").cast(pl.String))
    )
    found = imb.evaluate(
        frame, label="y", by=["key", "side"], metrics="prevalence", engine=engine, replicates=20
    )
    expected = (
        frame.group_by("key", "side").agg(estimate=pl.col("y").mean()).sort("key", "side", nulls_last=True)
    )
    assert_frame_equal(found.select(expected.columns), expected)
