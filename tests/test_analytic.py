"""Closed-form intervals against pROC and SciPy."""

import numpy as np
import polars as pl
import pytest
import samples
import scipy.stats
import shared

import polars_imb as imb

Z = scipy.stats.norm.ppf(0.975)
ANALYTIC = {"label": "outcome", "positive": "Poor", "metrics": "roc_auc", "interval": "analytic"}


@pytest.fixture(params=["polars", "duckdb", "macros"])
def delong(request, sql):
    """One or two score columns to (estimate or difference, lower, upper, p)."""

    def in_python(table, *scores):
        options = ANALYTIC | {"score": scores, "engine": request.param}
        if len(scores) == 1:
            return (*imb.evaluate(table, **options).select("estimate", "lower", "upper").row(0), None)
        return imb.compare(table, **options).select("difference", "lower", "upper", "p_value").row(0)

    def in_sql(table, *scores):
        name = "delong_interval" if len(scores) == 1 else "delong_test"
        query = f"FROM imb.{name}('t', outcome, {', '.join(scores)}, positive := 'Poor')"
        return sql.register("t", table).sql(query).fetchall()[0][:4]

    return in_sql if request.param == "macros" else in_python


def test_procs_published_values(delong):
    def variance(*scores):
        _, lower, upper, _ = delong(table, *scores)
        return ((upper - lower) / 2 / Z) ** 2

    def unpaired():
        arms = pl.concat(
            table.select("outcome", score=pl.col(name).cast(float), arm=pl.lit(name)) for name in (a, b)
        )
        return imb.compare(arms, score="score", arm="arm", baseline=b, **ANALYTIC)["p_value"].item()

    computed = {
        "variance": lambda: variance(a),
        "covariance": lambda: (variance(a) + variance(b) - variance(b, a)) / 2,
        "ci_low": lambda: delong(table, a)[1],
        "ci_high": lambda: delong(table, a)[2],
        "paired_z": lambda: delong(table, b, a)[0] / np.sqrt(variance(b, a)),
        "paired_p": lambda: delong(table, b, a)[3],
        "paired_diff_ci_low": lambda: delong(table, b, a)[1],
        "paired_diff_ci_high": lambda: delong(table, b, a)[2],
        "unpaired_statistic": lambda: delong(table, b, a)[0] / np.sqrt(variance(a) + variance(b)),
        "unpaired_p": unpaired,
    }
    entries = [
        entry for entry in shared.entries("reference/expected.json") if entry["metric"].startswith("delong")
    ]
    assert len(entries) == 28
    for entry in entries:
        table, a, b = (
            shared.reference_table(entry),
            entry["columns"]["score"],
            entry["columns"].get("score_b"),
        )
        found = computed[entry["metric"].removeprefix("delong_")]()
        assert found == pytest.approx(entry["value"], abs=max(entry["abs_tol"], 1e-10)), entry


def test_wilson_and_t_match_scipy(engine, sql):
    frame = samples.binormal(1, 150, 0.2).with_columns(far=pl.col("w") + 1e9, seven=7)
    y, score = frame["y"].to_numpy(), frame["score"].to_numpy()
    caught = int((score[y] >= 0.3).sum())
    wilson = scipy.stats.binomtest(caught, int(y.sum())).proportion_ci(0.9, "wilson")
    losses = (score - y) ** 2, np.where(y, 5 * (score < 0.3), score >= 0.3)
    brier, cost = (scipy.stats.ttest_1samp(loss, 0).confidence_interval(0.9) for loss in losses)
    metrics = [
        "recall@threshold=0.3",
        "brier",
        "cost(fp=1,fn=5)@threshold=0.3",
        "mean(far)",
        "f1@threshold=0.3",
        "recall@9",
    ]
    options = {"label": "y", "score": "score", "weight": "seven", "confidence": 0.9, "engine": engine}
    found = imb.evaluate(frame, metrics=metrics, interval="analytic", **options)
    assert np.array(found.select("lower", "upper")[:3]) == pytest.approx(np.array([wilson, brier, cost]))
    near = scipy.stats.ttest_1samp(frame["w"], 0).confidence_interval(0.9)
    assert (found["upper"] - found["lower"])[3] == pytest.approx(near.high - near.low, rel=1e-5)
    assert found["method"].to_list() == ["wilson", "t", "t", "t", None, None]

    sql.register("t", frame)
    for query, expected in {
        f"(SELECT unnest(imb.wilson_interval({caught}, {y.sum()}, confidence := 0.9)))": wilson,
        "imb.wilson_interval('t', CASE WHEN y THEN score >= 0.3 END, confidence := 0.9)": wilson,
        "imb.t_interval('t', pow(score - CAST(y AS INTEGER), 2), weight := seven, confidence := 0.9)": brier,
    }.items():
        assert sql.sql(f"SELECT lower, upper FROM {query}").fetchall()[0] == pytest.approx(expected)


def test_weighted_delong_matches_the_bootstrap(engine):
    frame, options = (
        samples.binormal(3, 4000, 0.3),
        {"label": "y", "score": "score", "weight": "w", "metrics": "gini"},
    )
    analytic = imb.evaluate(frame, interval="analytic", engine=engine, **options)
    resampled = imb.evaluate(frame, interval="percentile", replicates=5000, **options)
    widths = [(each["upper"] - each["lower"]).item() for each in (analytic, resampled)]
    assert widths[0] == pytest.approx(widths[1], rel=0.05)
