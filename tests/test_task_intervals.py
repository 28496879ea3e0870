"""Intervals and comparison beyond two classes, against the plain bootstrap of rows and against SciPy."""

import numpy as np
import polars as pl
import pytest
import samples
from polars.testing import assert_frame_equal
from scipy import stats
from sklearn import metrics as sk

import polars_imb as imb

SCORES = {name: f"p_{name}" for name in "abcd"}
RIVAL = {name: f"r_{name}" for name in "abcd"}


def regression(rows):
    random = np.random.default_rng(0)
    y, noise = random.gamma(4, 5, rows), random.standard_normal((2, rows))
    columns = {
        "y": y,
        "p": y + 4 * noise[0],
        "q": y + 4 * noise[0] + noise[1],
        "w": random.uniform(0.2, 3, rows),
    }
    return pl.DataFrame(columns | {"g": np.arange(rows) % 2})


def ranking(queries):
    random, rows = np.random.default_rng(1), queries * 8
    grade, query = random.choice([0, 0, 0, 1, 2], rows), np.arange(rows) // 8
    score = grade + 2 * random.standard_normal(rows)
    return pl.DataFrame(
        {
            "query": query,
            "grade": grade,
            "score": score,
            "rival": score + random.standard_normal(rows),
            "g": query % 2,
        }
    )


def with_rival(frame):
    return frame.with_columns(
        (pl.col(SCORES[name]) * (1 + 0.3 * pl.col("w") * (name == "a"))).alias(RIVAL[name]) for name in SCORES
    )


TASKS = {
    "regression": (
        regression(400),
        {"label": "y", "weight": "w"},
        "prediction",
        ["p", "q"],
        ["mae", "r2", "wape", "median_absolute_error"],
    ),
    "ranking": (ranking(120), {}, "score", ["score", "rival"], ["ndcg@3", "mrr", "roc_auc"]),
    "multiclass": (
        with_rival(samples.multiclass(0, 400)),
        {"label": "y", "weight": "w"},
        "score",
        [SCORES, RIVAL],
        [
            "f1",
            "mcc",
            "recall(average=macro)",
            "top_k_accuracy@2",
            "roc_auc",
            "roc_auc(average=weighted)",
            "roc_auc(average=micro)",
        ],
    ),
    "multilabel": (
        with_rival(samples.multilabel(0, 400)),
        {"label": "tags", "threshold": 0.5},
        "score",
        [SCORES, RIVAL],
        ["f1(average=micro)", "f1(average=samples)", "hamming_loss", "average_precision(average=macro)"],
    ),
}
every_task = pytest.mark.parametrize("task", TASKS)


def run(call, task, frame=None, **more):
    own, options, keyword, models, metrics = TASKS[task]
    given = {
        keyword: models if call is imb.compare and "arm" not in more else models[0],
        "metrics": metrics,
        "replicates": 300,
    }
    return call(own if frame is None else frame, task=task, **options | given | more)


def plain_errors(frame, statistic, replicates=400):
    """Standard errors from resampled rows, which `statistic` gets as counts."""
    random = np.random.default_rng(9)
    return np.std(
        [
            statistic(counts)
            for counts in random.multinomial(len(frame), [1 / len(frame)] * len(frame), replicates)
        ],
        axis=0,
    )


def assert_widths(found, errors):
    np.testing.assert_allclose((found["upper"] - found["lower"]) / (2 * 1.96), errors, rtol=0.16)


@pytest.mark.parametrize("rows", [400, 9000], ids=["a block for each row", "dealt blocks"])
def test_regression_widths(engine, rows):
    frame = regression(rows)
    y, p, w = frame["y", "p", "w"].to_numpy().T

    def statistic(counts):
        mae, weight = np.average(abs(p - y), weights=counts * w), {"sample_weight": counts * w}
        median = np.quantile(abs(p - y), 0.5, weights=counts * w, method="inverted_cdf")
        return mae, sk.r2_score(y, p, **weight), mae / np.average(y, weights=counts * w), median

    assert_widths(
        run(imb.evaluate, "regression", frame, engine=engine, replicates=1000), plain_errors(frame, statistic)
    )


@pytest.mark.parametrize("rows", [500, 6000], ids=["a block for each row", "dealt blocks"])
def test_multiclass_widths(engine, rows):
    frame = samples.multiclass(0, rows)
    truth, scores = (
        np.equal.outer(frame["y"].to_numpy().astype(str), [*SCORES]),
        frame[[*SCORES.values()]].to_numpy(),
    )
    y, guess = truth.argmax(1), scores.argmax(1)

    def statistic(counts):
        weight = {"sample_weight": counts * frame["w"].to_numpy()}
        f1, auc = (
            sk.f1_score(y, guess, average=None, **weight),
            sk.roc_auc_score(truth, scores, average=None, **weight),
        )
        pooled = sk.roc_auc_score(truth, scores, average="micro", **weight)
        return *f1, f1.mean(), *auc, auc.mean(), pooled

    metrics = ["f1", "f1(average=macro)", "roc_auc", "roc_auc(average=macro)", "roc_auc(average=micro)"]
    found = run(imb.evaluate, "multiclass", frame, engine=engine, metrics=metrics, replicates=1000)
    np.testing.assert_allclose(
        (found["upper"] - found["lower"]) / 3.92,
        plain_errors(frame, statistic, 250 if rows < 1000 else 100),
        rtol=0.22,
    )


def test_ranking_resamples_queries(engine):
    frame, options = ranking(300), {"metrics": "ndcg@3", "engine": engine, "replicates": 4000}
    old, new = (
        run(imb.evaluate, "ranking", frame, score=name, by="query", **options)["estimate"].to_numpy()
        for name in ("score", "rival")
    )
    assert_widths(run(imb.evaluate, "ranking", frame, **options), stats.sem(old))
    assert_widths(run(imb.compare, "ranking", frame, **options), stats.sem(new - old))
    found = run(imb.compare, "ranking", frame, interval="analytic", **options)
    assert found["p_value"].item() == pytest.approx(stats.ttest_rel(new, old).pvalue)


def test_closed_forms(engine):
    frame = samples.multiclass(0, 300)
    options = {"weight": None, "interval": "analytic", "engine": engine}
    found = run(imb.evaluate, "multiclass", frame, metrics=["precision", "accuracy", "mcc"], **options)
    flagged = [frame.filter(guess=name) for name in SCORES]
    ends = [
        stats.binomtest((f["y"] == f["guess"]).sum(), f.height).proportion_ci(method="wilson")
        for f in (*flagged, frame)
    ]
    assert found["lower", "upper"].rows() == [*(pytest.approx(tuple(each)) for each in ends), (None, None)]
    frame = regression(50)
    found = run(imb.evaluate, "regression", frame, metrics="bias", **options)
    assert found["lower", "upper"].row(0) == pytest.approx(
        tuple(stats.ttest_1samp(frame["p"] - frame["y"], 0).confidence_interval())
    )


@every_task
def test_intervals_ignore_row_order_and_other_segments(engine, task):
    frame = TASKS[task][0]
    both = run(imb.evaluate, task, frame.sample(fraction=1, shuffle=True, seed=1), by="g", engine=engine)
    assert_frame_equal(
        both.filter(g=1), run(imb.evaluate, task, frame.filter(g=1), by="g", engine=engine), rel_tol=1e-7
    )
    assert (
        both.select((pl.col("lower") < pl.col("estimate")) & (pl.col("estimate") < pl.col("upper")))
        .to_series()
        .all(ignore_nulls=False)
    )


@every_task
@pytest.mark.parametrize(
    "more", [{}, {"interval": "bca"}, {"interval": "percentile", "arm": "g"}, {"arm": "g"}], ids=str
)
def test_comparison_brackets_the_difference(task, more):
    found = run(imb.compare, task, **more)
    inside = pl.col("difference").is_between(pl.col("lower") - 0.01, pl.col("upper") + 0.01)
    assert found.select(inside & pl.col("verdict").is_not_null()).to_series().all(ignore_nulls=False), found


@every_task
def test_copies_in_a_cluster_count_once(engine, task):
    frame = (
        TASKS[task][0].with_row_index("id").with_columns(id=pl.col("query" if task == "ranking" else "id"))
    )
    copies = pl.concat(
        frame.with_columns(pl.selectors.by_name("query", require_all=False) + 1000 * n) for n in range(4)
    )
    options = {"metrics": TASKS[task][4][:3], "engine": engine, "replicates": 1000}
    once = run(imb.evaluate, task, frame, **options)
    assert_widths(
        run(imb.evaluate, task, copies, cluster="id", **options), (once["upper"] - once["lower"]) / 3.92
    )


def test_a_perfect_result_still_has_width():
    frame = pl.DataFrame({"y": ["a"] * 3 + ["b"] * 20, "grade": 1, "score": 0.5}).with_row_index("query")
    metrics = ["recall", "accuracy", "f1(average=macro)"]
    found = imb.evaluate(frame, task="multiclass", label="y", prediction="y", metrics=metrics)
    wilson = [size / (size + 1.959964**2) for size in (3, 20, 23)]
    assert found["lower"][:3].to_list() == pytest.approx(wilson)
    assert found["lower"][3] < 0.9
    assert imb.evaluate(frame, task="ranking", metrics="mrr")["lower"].item() == pytest.approx(wilson[2])
    found = imb.evaluate(
        frame, task="regression", label="grade", prediction="grade", metrics=["mae", "max_error"]
    )
    assert found["lower"].is_null().all()
    assert found["note"].str.starts_with("no interval").all()
