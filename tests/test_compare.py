"""Models against a baseline, and arms against a control."""

import numpy as np
import polars as pl
import pytest
import samples
import scipy.stats
from sklearn.metrics import roc_auc_score
from ways import close

import polars_imb as imb

FRAME = samples.binormal(1, 6000, 0.1).with_columns(
    noise=pl.col("w") / (1 + pl.col("w")), twin="score", g=pl.int_range(pl.len()) % 3
)


def test_verdicts_respect_the_direction(engine):
    metrics = ["roc_auc", "brier", "flag_rate@threshold=0.4"]
    found = imb.compare(
        FRAME, label="y", score=["noise", "score", "twin"], baseline="score", metrics=metrics, engine=engine
    )
    assert found.select("model", "baseline").unique(maintain_order=True).rows() == [
        ("noise", "score"),
        ("twin", "score"),
    ]
    assert found["verdict"].to_list() == ["worse", "worse", "higher", *["inconclusive"] * 3]
    assert np.sign(found["difference"]).to_list() == [-1, 1, 1, 0, 0, 0]
    assert found["p_value"].to_list()[3:] == [1, 1, 1]
    assert (found["lower"] < found["upper"]).all()


def test_models_are_paired_on_the_rows_that_both_scored(engine):
    place = pl.int_range(pl.len())
    frame = FRAME.with_columns(pl.when(place >= 100).then("score"), pl.when(place < 5800).then("rival"))
    found = imb.compare(frame, label="y", score=["score", "rival", "noise"], metrics="roc_auc", engine=engine)
    both = frame.drop_nulls()
    assert found.select("n", "dropped").rows() == [(5700, 300), (5900, 100)]
    assert found["difference"][0] == close(
        roc_auc_score(both["y"], both["rival"]) - roc_auc_score(both["y"], both["score"])
    )


def test_holm_adjusts_within_each_metric(engine):
    found = imb.compare(
        FRAME, label="y", score=["score", "rival"], by=[[], ["g"]], engine=engine, replicates=200
    )
    assert "prevalence" not in found["metric"]
    for rows in found.partition_by("metric"):
        p = rows["p_value"].to_numpy()
        by_definition = [
            min(1, max((len(p) - (p < other).sum()) * other for other in p if other <= own)) for own in p
        ]
        assert rows["p_adjusted"].to_list() == close(by_definition)


def test_paired_means_match_the_paired_t_test(engine):
    y, a, b = (FRAME[name].to_numpy() for name in ("y", "score", "rival"))
    metrics = ["brier", "recall@threshold=0.3", "precision@threshold=0.3"]
    options = {"label": "y", "score": ["score", "rival"], "metrics": metrics, "engine": engine}
    peers = (
        scipy.stats.ttest_rel((b - y) ** 2, (a - y) ** 2),
        scipy.stats.ttest_rel(1 * (b[y] >= 0.3), 1 * (a[y] >= 0.3)),
    )
    assert imb.compare(FRAME, interval="analytic", **options)["p_value"].to_list() == close(
        [*(each.pvalue for each in peers), None]
    )
    assert imb.compare(FRAME, **options)["p_value"][0] == pytest.approx(peers[0].pvalue, abs=0.02)


@pytest.mark.parametrize("interval", ["auto", "percentile", "bca", "analytic"])
def test_arms_match_welchs_test(engine, interval):
    random = np.random.default_rng(5)
    spend = {
        "control": random.normal(10, 2, 900),
        "b": random.normal(10.5, 4, 600),
        "c": random.normal(10, 1, 300),
    }
    frame = pl.concat(pl.DataFrame({"arm": arm, "spend": values}) for arm, values in spend.items())
    found = imb.compare(
        frame, arm="arm", baseline="control", metrics="mean(spend)", interval=interval, engine=engine
    )
    assert found.select("model", "baseline", "n", "baseline_n").rows() == [
        ("b", "control", 600, 900),
        ("c", "control", 300, 900),
    ]
    for row in found.rows(named=True):
        peer = scipy.stats.ttest_ind(spend[row["model"]], spend["control"], equal_var=False)
        slack = 1e-9 if interval == "analytic" else 0.025
        assert (row["lower"], row["upper"]) == pytest.approx(peer.confidence_interval(), abs=slack)
        assert row["p_value"] == pytest.approx(peer.pvalue, abs=slack)


@pytest.mark.parametrize("interval", ["auto", "analytic"])
def test_a_segment_without_the_baseline_arm(engine, interval):
    frame = FRAME.with_columns(side=pl.col("w") > 1).filter(pl.col("side") | (pl.col("g") > 0))
    found = imb.compare(
        frame,
        label="y",
        score="score",
        arm="g",
        by="side",
        metrics="roc_auc",
        engine=engine,
        interval=interval,
    )
    assert found.select("side", "model", pl.col("p_value").is_null(), "note").rows() == [
        (False, "1", True, "undefined for the baseline arm"),
        (False, "2", True, "undefined for the baseline arm"),
        (True, "1", False, None),
        (True, "2", False, None),
    ]


def test_tiny_samples_prove_nothing(engine):
    frame = pl.DataFrame({"y": [1, 1, 0, 0], "a": [0.9, 0.8, 0.2, 0.1], "b": 0.5})
    for interval in ("auto", "percentile", "analytic"):
        found = imb.compare(
            frame, label="y", score=["b", "a"], metrics="roc_auc", engine=engine, interval=interval
        )
        assert found["verdict"].item() in {"inconclusive", None}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": "score"}, "nothing to compare"),
        ({"score": ["score", "rival"], "baseline": "x"}, "one of the models"),
        ({"score": "score", "arm": "g", "baseline": 7}, "one of the arms 0, 1, 2"),
        ({"score": "score", "arm": "g", "by": "g"}, "cannot be in by"),
        ({"score": ["score", "rival"], "metrics": "mean(w)"}, "between arms"),
    ],
)
def test_mistakes_name_the_cause(options, message):
    with pytest.raises(imb.InputError, match=message):
        imb.compare(FRAME, label="y", **options)
