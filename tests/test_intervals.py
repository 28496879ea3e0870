"""The bootstrap behind `evaluate`."""

import os
import subprocess
import sys
from pathlib import Path
from statistics import NormalDist

import numpy as np
import polars as pl
import pytest
import samples
import scipy.stats
from polars.testing import assert_frame_equal

import polars_imb as imb
from polars_imb.metrics.registry import METRICS

PLAIN = {"label": "y", "score": "score"}
DESIGNS = {
    "rows": {},
    "weights": {"weight": "w"},
    "strata": {"strata": "half"},
    "clusters": {"cluster": "card"},
}


def designed(rows):
    place = pl.int_range(pl.len())
    return samples.binormal(1, rows, 0.05).with_columns(
        pl.col("score").round(2), half=place % 2, card=place // 2, g=place % 3, amount="w"
    )


def ends(frame, **options):
    return imb.evaluate(frame, **PLAIN | options).select("metric", "lower", "upper")


@pytest.mark.parametrize("interval", ["auto", "percentile", "bca"])
def test_every_metric_gets_an_interval_in_its_range(engine, interval):
    found = imb.evaluate(
        designed(1500), metrics=samples.spellings(), interval=interval, engine=engine, replicates=200, **PLAIN
    )
    found = found.drop_nulls("estimate").filter(
        ~pl.col("metric").is_in([name for name, each in METRICS.items() if each.no_interval])
    )
    assert found.height > 150
    assert found.select("lower", "upper", "method").null_count().row(0) == (0, 0, 0)
    assert (found["lower"] <= found["upper"]).all()
    if interval == "auto":
        assert found.select(
            ((pl.col("lower") <= pl.col("estimate")) & (pl.col("estimate") <= pl.col("upper"))).all()
        ).item()
        # A top cut fixes the flag rate by definition, and the best recall is always 1.
        assert (
            found.filter(pl.col("lower") == pl.col("upper"))["metric"]
            .is_in(
                [
                    "flag_rate@7",
                    "flag_rate@15%",
                    "recall@best",
                    "fn@best",
                    "fnr@best",
                    "amount_recall(amount=amount)@best",
                ]
            )
            .all()
        )


@pytest.mark.parametrize("design", DESIGNS)
def test_row_order_and_other_segments_change_nothing(engine, design):
    frame, options = designed(30_000), DESIGNS[design] | {"by": "g", "engine": engine, "replicates": 100}
    whole, shuffled = ends(frame, **options), frame.filter(g=2).sample(fraction=1, shuffle=True, seed=3)
    assert_frame_equal(ends(shuffled, **options), whole.tail(8), rel_tol=1e-9)
    assert not ends(shuffled, seed=1, **options).equals(whole.tail(8))


def test_the_thread_count_changes_nothing():
    program = (
        "import polars_imb as imb, samples; "
        "print(imb.evaluate(samples.binormal(1, 600_000, 0.05), label='y', "
        "score='score', weight='w', replicates=50)['lower'].round(10).to_list())"
    )
    printed = {
        subprocess.check_output(
            [sys.executable, "-c", program], cwd=Path(__file__).parent, env=os.environ | threads
        )
        for threads in ({"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}, {"POLARS_MAX_THREADS": "4"})
    }
    assert len(printed) == 1


def test_twin_segments_draw_independently(engine):
    twins = pl.concat([designed(500).with_columns(g=g) for g in (0, 1)])
    found = imb.evaluate(twins, by="g", metrics="roc_auc", engine=engine, **PLAIN)
    assert (found["estimate"].n_unique(), found["lower"].n_unique()) == (1, 2)


@pytest.mark.local  # Spark deals rows by a hash that includes the weight
def test_scaling_the_weights_changes_no_interval_of_a_rate(engine):
    frame, options = designed(2000), {"weight": "w", "engine": engine}
    scaled = ends(frame.with_columns(pl.col("w") * 1000), **options)
    assert_frame_equal(scaled, ends(frame, **options), rel_tol=1e-8)


def test_naming_the_label_in_strata_fixes_the_class_counts(engine):
    frame, options = designed(20_000), {"metrics": "precision@threshold=0.1", "engine": engine}
    free, fixed = (
        ends(frame, strata=strata, **options).select(pl.col("upper") - pl.col("lower")).item()
        for strata in (None, "y")
    )
    # The delta method's variance of the logit of precision, with and without the class counts' share.
    tp, fp = (frame.filter(pl.col("score") >= 0.1, y=side).height for side in (True, False))
    without = 1 / frame["y"].sum() + 1 / (~frame["y"]).sum()
    assert fixed / free == pytest.approx(np.sqrt(1 - without / (1 / tp + 1 / fp)), rel=0.06)


@pytest.mark.parametrize("weight", [None, "w"])
def test_where_resampling_cannot_vary_the_interval_is_wilsons(engine, weight):
    frame = pl.DataFrame({"y": [1] * 3 + [0] * 900, "score": [0.9] * 3 + [0.1] * 900, "w": 7.0})
    metrics = ["recall@threshold=0.5", "precision@threshold=0.5", "roc_auc", "specificity@threshold=0.5"]
    found = imb.evaluate(frame, metrics=metrics, weight=weight, engine=engine, **PLAIN)
    lowest = [scipy.stats.binomtest(n, n).proportion_ci(method="wilson").low for n in (3, 3, 3, 900)]
    assert found["lower"].to_list() == pytest.approx(lowest)
    assert found.select("upper", "method").unique().rows() == [(1, "score")]
    assert (
        "zero width" in imb.evaluate(frame, metrics="roc_auc", interval="percentile", **PLAIN)["note"].item()
    )


def test_one_positive_gives_a_wide_auc_and_a_narrow_specificity(engine):
    frame = pl.DataFrame({"y": np.arange(2000) == 1500, "score": np.arange(2000)})
    auc, specificity = (
        ends(frame, metrics=["roc_auc", "specificity@threshold=1000"], engine=engine).drop("metric").rows()
    )
    assert auc[0] < 0.2 < 0.9 < auc[1]
    assert specificity == pytest.approx((0.478, 0.522), abs=0.003)


def test_many_small_strata_keep_their_variance(engine):
    values = np.random.default_rng(0).standard_normal((900, 2))
    frame = pl.DataFrame({"x": values.ravel(), "pair": np.repeat(np.arange(900), 2)})
    found = imb.evaluate(frame, metrics="mean(x)", strata="pair", engine=engine)
    error = np.sqrt((values.var(axis=1, ddof=1) / 2).sum()) / 900
    assert (found["upper"] - found["lower"]).item() == pytest.approx(
        2 * NormalDist().inv_cdf(0.975) * error, rel=0.06
    )


def test_bca_matches_scipy(engine):
    x = np.random.default_rng(2).lognormal(0, 1.3, 60)
    peer = scipy.stats.bootstrap([x], np.mean, n_resamples=100_000, rng=0)
    found = imb.evaluate(
        pl.DataFrame({"x": x}), metrics="mean(x)", interval="bca", replicates=100_000, engine=engine
    )
    assert found.select("lower", "upper").row(0) == pytest.approx(
        peer.confidence_interval, abs=0.08 * peer.standard_error
    )


def test_very_many_segments(engine):
    frame = samples.binormal(0, 90_000, 0.2).with_columns(g=pl.int_range(pl.len()) % 3000)
    found = imb.evaluate(frame, by="g", engine=engine, **PLAIN).drop_nulls("estimate")
    assert set(found.filter(metric="roc_auc")["method"]) == {"delong_logit", "wilson"}
    assert (found["lower"] < found["upper"]).all()
    assert found.filter(metric="average_precision")["note"].str.contains("too many segments").all()
    with pytest.raises(imb.InputError, match="Use fewer of either"):
        imb.evaluate(frame, by="g", interval="percentile", replicates=20_000, engine=engine, **PLAIN)
    with pytest.raises(imb.InputError, match="use cluster"):
        imb.evaluate(frame, strata="g", engine=engine, **PLAIN)


def test_a_precision_floor_admits_that_a_short_run_of_positives_may_be_luck(engine):
    # Wilson's lower limit for 12 of 12 is 0.76, so no threshold surely has a precision of 0.9.
    labels = [1] * 12 + [0, 0, 0, 1] * 100
    frame = pl.DataFrame({"y": labels, "score": -np.arange(len(labels))})
    found = imb.evaluate(frame, metrics="recall@precision=0.9", engine=engine, **PLAIN).row(0, named=True)
    assert (found["estimate"], found["lower"], found["method"]) == (12 / 112, 0, "score")
