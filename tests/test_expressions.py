"""The expressions are plain Polars."""

import io

import polars as pl
import pytest
import samples
from sklearn.metrics import average_precision_score, roc_auc_score
from ways import close

import polars_imb as imb

FRAME = samples.tied(4, rows=300).drop("g").with_columns(day=pl.int_range(pl.len()) // 30)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(
    "windows",
    [lambda f: f.group_by_dynamic("day", every="2i", period="4i"), lambda f: f.rolling("day", period="3i")],
)
def test_overlapping_windows(windows, weight):
    metrics = imb.roc_auc("y", "score", weight=weight), imb.average_precision("y", "score", weight=weight)
    for row in (
        windows(FRAME.lazy()).agg("y", "score", "w", *metrics).collect().unique("day").rows(named=True)
    ):
        arguments = {"y_true": row["y"], "y_score": row["score"], "sample_weight": weight and row["w"]}
        assert row["roc_auc"] == close(roc_auc_score(**arguments))
        assert row["average_precision"] == close(average_precision_score(**arguments))


def test_expressions_as_arguments():
    found = FRAME.select(imb.roc_auc(pl.col("y") == 0, -pl.col("score"), weight=pl.col("w") * 2)).item()
    assert found == close(roc_auc_score(FRAME["y"], FRAME["score"], sample_weight=FRAME["w"]))


def test_they_serialise_without_python():
    for metric in (
        imb.roc_auc("y", "score"),
        imb.f1("y", "score", best=True, weight="w"),
        imb.brier("y", "score"),
    ):
        assert "Anonymous" not in metric.meta.serialize(format="json")
        assert FRAME.select(pl.Expr.deserialize(io.BytesIO(metric.meta.serialize()))).equals(
            FRAME.select(metric)
        )


def test_no_rows_give_null():
    metrics = (
        imb.roc_auc("y", "score"),
        imb.ks("y", "score"),
        imb.tp("y", "score", threshold=0.5),
        imb.prevalence("y"),
    )
    assert FRAME.clear().select(metrics).rows() == [(None,) * 4]


def test_mistakes_are_refused():
    with pytest.raises(imb.InputError, match="one cut, not threshold and k"):
        imb.recall("y", "score", threshold=0.5, k=3)
    with pytest.raises(pl.exceptions.InvalidOperationError):
        FRAME.select(imb.roc_auc("y", pl.col("score").cast(pl.String)))
    with pytest.raises(pl.exceptions.InvalidOperationError, match="need a cut"):
        FRAME.select(imb.recall("y", "score"))


@pytest.mark.parametrize(
    "run",
    [
        lambda f, e: f.select(e).collect(),
        lambda f, e: f.group_by(pl.col("day") * 0).agg(e).collect(),
        lambda f, e: f.select(e.over(pl.col("day") * 0)).collect(),
        lambda f, e: f.rolling("day", period="99i").agg(e).collect(),
    ],
)
def test_labels_that_are_text_computed_or_constant(run):
    text = pl.when(pl.col("y") == 1).then(pl.lit(" Yes")).otherwise(pl.lit("no"))
    for metric, expected in (
        (imb.roc_auc(text, "score"), roc_auc_score(FRAME["y"], FRAME["score"])),
        (imb.precision(text, pl.lit("yes")), FRAME["y"].mean()),
        (imb.precision("y", pl.lit(1)), FRAME["y"].mean()),
    ):
        assert run(FRAME.lazy(), metric)[-1, -1] == close(expected)
