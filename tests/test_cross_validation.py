"""Folds, weights, undersampling, and evaluation across folds."""

import numpy as np
import polars as pl
import pytest
import samples
from sklearn.metrics import roc_auc_score
from sklearn.utils.class_weight import compute_sample_weight
from ways import close

import polars_imb as imb
from polars_imb.command_line import main

FRAME = samples.binormal(0, 1003, 0.04).with_row_index("id").with_columns(card=pl.col("id") // 3)


def widest_gap(frame, *within):
    counts = frame.group_by(*within, "fold").len()
    return counts.group_by(*within, one=pl.lit(1)).agg(gap=pl.max("len") - pl.min("len"))["gap"].max()


def test_folds_share_out_every_class_evenly():
    found = imb.stratified_folds(FRAME.lazy(), label="y", folds=7, repeats=2, seed=3)
    assert found.drop("repeat", "fold").equals(pl.concat([FRAME] * 2))
    assert (found["fold"].n_unique(), widest_gap(found, "repeat", "y"), widest_gap(found, "repeat")) == (
        7,
        1,
        1,
    )
    first, second = (part["fold"] for part in found.partition_by("repeat"))
    assert (first == second).mean() == pytest.approx(1 / 7, abs=0.05)
    assert imb.stratified_folds(FRAME, label="y", folds=7, seed=3)["fold"].equals(first)


def test_clusters_stay_whole():
    found = imb.stratified_folds(FRAME, label="y", cluster="card")
    assert found.group_by("card").agg(pl.n_unique("fold"))["fold"].max() == 1
    assert widest_gap(found.filter("y")) <= 2
    assert widest_gap(found) <= 6


def test_balanced_weights_are_scikit_learns():
    frame = samples.multiclass(0, 200)
    np.testing.assert_allclose(
        frame.select(imb.class_weights("y")).to_series(), compute_sample_weight("balanced", frame["y"])
    )
    untidy = pl.DataFrame({"y": ["a", " A", "b", None]})
    assert untidy.select(imb.class_weights("y")).to_series().to_list() == [0.75, 0.75, 1.5, None]


@pytest.mark.parametrize("by", [None, "g"])
def test_undersampling_returns_the_weights_that_undo_it(by):
    frame = FRAME.with_columns(g=pl.col("id") % 3)
    found, keys = imb.undersample(frame, label="y", ratio=2, by=by), ["y", by or "y"][: 1 + bool(by)]
    assert found.filter("y").drop("weight").equals(frame.filter("y"))
    assert found.filter(y=False).height == pytest.approx(2 * frame["y"].sum(), abs=1)
    assert found.group_by(keys).agg(pl.sum("weight")).sort(keys)["weight"].to_list() == close(
        frame.group_by(keys).len().sort(keys)["len"].to_list()
    )
    scaled = imb.undersample(frame, label="y", ratio=2, by=by, weight="w")
    np.testing.assert_allclose(scaled["w"], found["w"] * found["weight"])


def test_folds_are_pooled_within_a_repeat(engine):
    frame = imb.stratified_folds(FRAME, label="y", repeats=2).with_columns(
        pl.col("score") + 0.01 * pl.col("fold") * pl.col("repeat")
    )
    found = imb.evaluate(
        frame, label="y", score="score", metrics="roc_auc", fold="fold", repeat="repeat", engine=engine
    )
    expected = []
    for repeat, part in enumerate(frame.partition_by("repeat")):
        each = [roc_auc_score(fold["y"], fold["score"]) for fold in part.partition_by("fold")]
        expected.append(
            (
                repeat,
                *close([roc_auc_score(part["y"], part["score"]), np.mean(each), np.std(each, ddof=1)]),
                5,
            )
        )
    assert found["repeat", "estimate", "fold_mean", "fold_std", "folds"].rows() == expected


def test_nothing_is_overwritten():
    for call, frame, options, cause in [
        (imb.stratified_folds, FRAME.with_columns(fold=1), {}, "would be lost"),
        (imb.stratified_folds, FRAME, {"folds": 2000}, "from 2 to 1,003"),
        (imb.undersample, FRAME.with_columns(weight=1), {}, "would be lost"),
        (imb.undersample, FRAME.filter("y"), {}, "two classes"),
        (imb.undersample, FRAME, {"ratio": 0.5}, "at least 1"),
    ]:
        with pytest.raises(imb.InputError, match=cause):
            call(frame, label="y", **options)


def test_the_command_keeps_every_value_as_it_was_written(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("Exported in May\nid;Y;x\n007;1;-1.50\n008;0;2\n\n009;1;3\n010;0;4\n")
    assert main(["folds", str(tmp_path / "a.csv"), "--label=y", "--folds=2"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.rpartition(",")[0] for line in lines] == [
        "id,Y,x",
        "007,1,-1.50",
        "008,0,2",
        "009,1,3",
        "010,0,4",
    ]
