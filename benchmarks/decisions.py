"""Curves, thresholds, calibration and folds."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import polars_ds
from binary import RARE, table
from harness import Case, rapidstats, timed
from sklearn import metrics as sk
from sklearn.calibration import _sigmoid_calibration, calibration_curve
from sklearn.isotonic import IsotonicRegression
from sklearn.model_selection import StratifiedKFold
from timing import best_of

import polars_imb as imb

PLAIN = {"label": "y", "score": "score"}
PROBES = pl.DataFrame({"score": np.linspace(0.001, 0.9, 20)})


def checked(call, summary):
    """Times the call alone, and sums up its answer afterwards."""

    def run():
        seconds, answer = best_of(call)
        return seconds, summary(answer)

    return run


def cases() -> Iterator[Case]:
    frame = table(*RARE)
    y, score = frame["y"].to_numpy(), frame["score"].to_numpy()

    def curve(kind, *names):
        return lambda: imb.curve(frame, kind, **PLAIN)[names].sum().row(0)

    pr, roc = curve("pr", "precision", "recall"), curve("roc", "recall", "fpr")
    theirs = checked(
        lambda: sk.precision_recall_curve(y, score), lambda found: [each[:-1].sum() for each in found[:2]]
    )
    yield Case("full PR curve", "scikit-learn", 3, pr, theirs)
    yield Case("full PR curve", "rapidstats", 2, pr, rapidstats("sweep", RARE, metrics=["precision", "tpr"]))
    theirs = checked(
        lambda: sk.roc_curve(y, score, drop_intermediate=False),
        lambda found: [found[1].sum(), found[0].sum()],
    )
    yield Case("full ROC curve", "scikit-learn", 3, roc, theirs)
    theirs = checked(
        lambda: frame.select(polars_ds.query_tpr_fpr("y", "score").struct.unnest()),
        lambda found: found["tpr", "fpr"].sum().row(0),
    )
    yield Case("full ROC curve", "polars-ds", 2, roc, theirs)
    yield Case(
        "best threshold by cost",
        "rapidstats' sweep",
        2,
        lambda: imb.choose_threshold(frame, "cost(fp=50,fn=5000)@best", interval=None, **PLAIN)["estimate"],
        rapidstats("cheapest", RARE, fp=50, fn=5000),
    )
    yield Case(
        "reliability table",
        "scikit-learn",
        3,
        lambda: imb.reliability(frame, **PLAIN)["observed"],
        timed(lambda: calibration_curve(y, score, n_bins=10, strategy="quantile")[0]),
    )

    def fitted(method):
        return lambda: PROBES.select(imb.calibrate(frame, method=method, **PLAIN).expr("score")).to_series()

    theirs = checked(
        lambda: _sigmoid_calibration(score, y),
        lambda line: 1 / (1 + np.exp(line[0] * PROBES["score"] + line[1])),
    )
    yield Case("Platt fit", "scikit-learn", 3, fitted("platt"), theirs, 1e-4)
    theirs = timed(lambda: IsotonicRegression().fit(score, y).predict(PROBES["score"]))
    yield Case("isotonic fit", "scikit-learn", 3, fitted("isotonic"), theirs)
    yield Case(
        "5 stratified folds",
        "`StratifiedKFold`",
        2,
        lambda: [(imb.stratified_folds(frame, label="y")["fold"] == 0).sum()],
        timed(
            lambda: [
                len(test) for _, test in StratifiedKFold(5, shuffle=True, random_state=0).split(score, y)
            ][:1]
        ),
    )
