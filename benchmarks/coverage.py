"""How often default 95% intervals hold the truth. Prints the tables of docs/intervals.md.

Rows are drawn at random, so the number of positives varies. Scores are calibrated probabilities from two
normal classes, for which every metric's true value is an integral.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import polars as pl
from data import binormal, probability
from scipy.stats import norm

import polars_imb as imb

RATE, SEPARATION, THRESHOLD = 0.02, 1.8, 0.1
BATCH_ROWS = 5_000_000
REPLICATES = 500  # a quarter of the default, for time; the noise costs about 0.1 points of coverage


def truth(separation: float = SEPARATION) -> dict[str, float]:
    evidence = np.linspace(12, -9, 2_000_001)
    score, step = probability(evidence, RATE, separation), evidence[0] - evidence[1]
    pos, neg = RATE * norm.pdf(evidence - separation) * step, (1 - RATE) * norm.pdf(evidence) * step
    tp, fp = RATE * norm.sf(evidence - separation), (1 - RATE) * norm.sf(evidence)
    fn, tn, recall, precision = RATE - tp, 1 - RATE - fp, tp / RATE, tp / (tp + fp)
    f1, cost, at = 2 * tp / (tp + fp + RATE), fp + 20 * fn, np.argmax(score < THRESHOLD)
    mcc = (tp * tn - fp * fn)[at] / np.sqrt((tp + fp)[at] * (fn + tn)[at] * RATE * (1 - RATE))
    return {
        "roc_auc": norm.cdf(separation / np.sqrt(2)),
        "average_precision": pos @ precision / RATE,
        "recall": recall[at],
        "precision": precision[at],
        "f1": f1[at],
        "mcc": mcc,
        "cost(fp=1,fn=20)": cost[at],
        "log_loss": -(pos @ np.log(score) + neg @ np.log1p(-np.minimum(score, 1 - 1e-16))),
        "brier": pos @ (1 - score) ** 2 + neg @ score**2,
        "precision@1%": precision[np.argmax(tp + fp >= 0.01)],
        "recall@fpr=0.01": recall[fp <= 0.01 * (1 - RATE)].max(),
        "recall@precision=0.5": recall[precision >= 0.5].max(),
        "recall@precision=0.9": recall[precision >= 0.9].max(),
        "precision@recall=0.8": precision[recall >= 0.8].max(),
        "f1@best": f1.max(),
        "cost(fp=1,fn=20)@best": cost.min(),
    }


def tables(positives: int, trials: int, clustered: bool = False) -> Iterator[pl.DataFrame]:
    """Many trials in each table, as segments."""
    rows, random = round(positives / RATE), np.random.default_rng([positives, clustered])
    for first in range(0, trials, step := max(BATCH_ROWS // rows, 1)):
        size = rows * min(step, trials - first)
        frame = _clustered(random, size) if clustered else binormal(random, size, RATE, SEPARATION)
        yield frame.with_columns(trial=first + pl.int_range(size) // rows)


def _clustered(random: np.random.Generator, rows: int) -> pl.DataFrame:
    """20 rows a cluster, which share half the variance of both their outcome and their score."""
    shared = np.repeat(random.standard_normal((2, rows // 20)), 20, axis=1)
    risk, noise = (shared + random.standard_normal((2, rows))) / np.sqrt(2)
    label = risk > norm.isf(RATE)
    score = probability(noise + SEPARATION * label, RATE, SEPARATION)
    return pl.DataFrame({"y": label, "score": score, "card": np.arange(rows) // 20})


def coverage(positives: int, trials: int, clustered: bool = False, **options: object) -> dict[str, float]:
    """Among the trials that gave an estimate."""
    true = truth()
    options = {"label": "y", "score": "score", "by": "trial", "threshold": THRESHOLD} | options
    found = pl.concat(
        imb.evaluate(frame, metrics=list(true), replicates=REPLICATES, **options)
        for frame in tables(positives, trials, clustered)
    )
    held = pl.col("metric").replace_strict(true).is_between("lower", "upper").fill_null(False)
    return dict(found.drop_nulls("estimate").group_by("metric").agg(held=held.mean()).rows())


def rejections(positives: int, trials: int) -> dict[str, float]:
    options = {"label": "y", "score": ["score", "rival"], "by": "trial", "threshold": THRESHOLD}
    found = pl.concat(
        imb.compare(frame, metrics=list(truth()), replicates=REPLICATES, **options)
        for frame in tables(positives, trials)
    )
    return dict(found.group_by("metric").agg((pl.col("p_value") < 0.05).mean()).rows())


def show(title: str, columns: dict[str, dict[str, float]]) -> None:
    print(f"\n| {title} | {' | '.join(columns)} |\n| --- |{' ---: |' * len(columns)}")
    for metric in truth():
        cells = (f"{each[metric]:.1%}" if metric in each else "" for each in columns.values())
        print(f"| `{metric}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    show("Expected positives", {f"{size:,}": coverage(size, trials) for size in (10, 34, 200, 5000)})
    show(
        "200 expected positives",
        {
            "`percentile`": coverage(200, trials, interval="percentile"),
            "Clustered rows": coverage(200, trials, clustered=True),
            "The same with `cluster`": coverage(200, trials, clustered=True, cluster="card"),
        },
    )
    show("Rejected at 5%, by expected positives", {f"{size}": rejections(size, trials) for size in (34, 200)})
