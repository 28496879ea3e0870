"""Each metric against scikit-learn, SciPy or its definition, on tables with heavy ties."""

import brute_force
import numpy as np
import polars as pl
import pytest
import samples
import scipy.stats
from sklearn import metrics as sk
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from ways import check, close, offering

import polars_imb as imb
from polars_imb.metrics.registry import METRICS


def _flags(function, **keywords):
    return lambda y, s, w: function(y, s >= 0.5, sample_weight=w, **keywords)


def _scores(function, **keywords):
    return lambda y, s, w: function(y, s, sample_weight=w, **keywords)


def _cell(row, column):
    return lambda y, s, w: sk.confusion_matrix(y, s >= 0.5, sample_weight=w)[row, column]


def _ks(y, s, w):
    repeats = np.round(w * 10).astype(int)
    return scipy.stats.ks_2samp(
        *(np.repeat(s[y == side], repeats[y == side]) for side in (0, 1)), method="asymp"
    )[0]


def _logistic(y, s, w):
    x = np.log(np.maximum(s, 1e-15) / np.maximum(1 - s, 1e-15))
    return LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-13).fit(
        x[:, None], y, sample_weight=w
    )


def _recalibrated(y, s, w):
    return sk.brier_score_loss(y, IsotonicRegression().fit_transform(s, y, sample_weight=w), sample_weight=w)


_recall, _specificity = _flags(sk.recall_score), _flags(sk.recall_score, pos_label=0)
# One case for each metric: its spelling, and an outside answer from (labels, scores, weights).
CASES = {
    "roc_auc": _scores(sk.roc_auc_score),
    "roc_auc(max_fpr=0.13)": _scores(sk.roc_auc_score, max_fpr=0.13),
    "gini": lambda *rows: 2 * _scores(sk.roc_auc_score)(*rows) - 1,
    "average_precision": _scores(sk.average_precision_score),
    "ks": _ks,
    "prevalence": lambda y, s, w: np.average(y, weights=w),
    "log_loss(eps=2.220446049250313e-16)": _scores(sk.log_loss),
    "brier": _scores(sk.brier_score_loss),
    "mean(score)": lambda y, s, w: np.average(s, weights=w),
    "tp@threshold=0.5": _cell(1, 1),
    "fp@threshold=0.5": _cell(0, 1),
    "fn@threshold=0.5": _cell(1, 0),
    "tn@threshold=0.5": _cell(0, 0),
    "accuracy@threshold=0.5": _flags(sk.accuracy_score),
    "precision@threshold=0.5": _flags(sk.precision_score),
    "recall@threshold=0.5": _recall,
    "specificity@threshold=0.5": _specificity,
    "fpr@threshold=0.5": lambda *rows: 1 - _specificity(*rows),
    "fnr@threshold=0.5": lambda *rows: 1 - _recall(*rows),
    "npv@threshold=0.5": _flags(sk.precision_score, pos_label=0),
    "f1@threshold=0.5": _flags(sk.f1_score),
    "fbeta(beta=2)@threshold=0.5": _flags(sk.fbeta_score, beta=2),
    "balanced_accuracy@threshold=0.5": _flags(sk.balanced_accuracy_score),
    "total_cost(fp=score,fn=9,tp=1)@threshold=0.5": lambda y, s, w: (
        w @ np.where(s >= 0.5, np.where(y, 1, s), 9 * y)
    ),
    "amount_recall(amount=score)@threshold=0.5": lambda y, s, w: _recall(y, s, w * s),
    "observed_expected": lambda y, s, w: (w @ y) / (w @ s),
    "calibration_intercept": lambda *rows: _logistic(*rows).intercept_[0],
    "calibration_slope": lambda *rows: _logistic(*rows).coef_[0, 0],
    "ece(bins=5,strategy=uniform)": lambda y, s, w: (
        abs(np.bincount(np.digitize(s, [0.2, 0.4, 0.6, 0.8]), w * (y - s))).sum() / w.sum()
    ),
    "miscalibration": lambda y, s, w: _scores(sk.brier_score_loss)(y, s, w) - _recalibrated(y, s, w),
    "discrimination": lambda y, s, w: _recalibrated(y, s * 0, w) - _recalibrated(y, s, w),
    "uncertainty": lambda y, s, w: _recalibrated(y, s * 0, w),
    "diagnostic_odds_ratio@threshold=0.5": lambda *rows: np.divide(
        *_flags(sk.class_likelihood_ratios)(*rows)
    ),
    "jaccard@threshold=0.5": _flags(sk.jaccard_score),
    "mcc@threshold=0.5": _flags(sk.matthews_corrcoef),
    "g_mean@threshold=0.5": lambda *rows: scipy.stats.gmean([_recall(*rows), _specificity(*rows)]),
    "kappa@threshold=0.5": _flags(sk.cohen_kappa_score),
    "youden_j@threshold=0.5": _flags(sk.balanced_accuracy_score, adjusted=True),
    "lift@threshold=0.5": lambda y, s, w: _flags(sk.precision_score)(y, s, w) / np.average(y, weights=w),
    "flag_rate@threshold=0.5": lambda y, s, w: np.average(s >= 0.5, weights=w),
    "cost(fp=2,fn=9)@threshold=0.5": lambda y, s, w: np.average(
        np.where(y, 9 * (s < 0.5), 2 * (s >= 0.5)), weights=w
    ),
}


def test_every_metric_has_an_outside_answer():
    assert {spelling.partition("@")[0].partition("(")[0] for spelling in CASES} == METRICS.keys()


@pytest.mark.parametrize(("weight", "by"), [(None, None), (None, "g"), ("w", "g")])
def test_outside_answers(way, weight, by):
    frame = samples.tied(1, rows=400).filter(pl.col("g") < 2)
    parts = [
        (
            part["y"].to_numpy(),
            part["score"].to_numpy(),
            part["w"].to_numpy() if weight else np.ones(part.height),
        )
        for part in (frame.sort(by).partition_by(by) if by else [frame])
    ]
    options = {"label": "y", "score": "score", "weight": weight, "by": by}
    check(
        way, ((frame, name, options, close([peer(*part) for part in parts])) for name, peer in CASES.items())
    )


def _by_definition(frame, weight, name, cut):
    parts = frame.sort("g").partition_by("g")
    found = [brute_force.at_cut(part.select("y", "score", w=weight or 1).rows(), name, cut) for part in parts]
    return [None if value is None else float(value) for value, _ in found], [
        threshold for _, threshold in found
    ]


@pytest.mark.parametrize("seed", range(6))
def test_cuts_and_their_thresholds_match_brute_force(engine, seed):
    frame, weight = samples.tied(seed, levels=[4, 10, 1000][seed // 2]), [None, "w"][seed % 2]
    cuts = [*samples.CUTS, "1000", "100%", "1", "precision=1", "recall=1", "fpr=0", "precision=0"]
    asked = [(name, cut) for name in brute_force.FORMULAS for cut in cuts]
    options = {
        "label": "y",
        "score": "score",
        "weight": weight,
        "by": "g",
        "engine": engine,
        "interval": None,
    }
    found = imb.evaluate(frame, metrics=[f"{name}@{cut}" for name, cut in asked], **options)
    for name, cut in asked:
        rows = found.filter(metric=f"{name}@{cut}")
        estimates, thresholds = _by_definition(frame, weight, name, cut)
        assert rows["estimate"].to_list() == close(estimates), (name, cut)
        assert rows["threshold"].to_list() == thresholds, (name, cut)
        assert rows.filter(pl.col("estimate").is_null())["note"].null_count() == 0


@pytest.mark.parametrize("weight", [None, "w"])
def test_every_cut_through_every_way(way, weight):
    frame = samples.tied(11)
    options = {"label": "y", "score": "score", "weight": weight, "by": "g"}
    asked = [(name, cut) for name in ("npv", "mcc", "cost(fp=1,fn=7)") for cut in [*samples.CUTS, "100%"]]
    check(
        way, ((frame, f"{n}@{c}", options, close(_by_definition(frame, weight, n, c)[0])) for n, c in asked)
    )


def test_a_fraction_on_a_rounding_edge_reports_the_right_threshold(engine):
    frame = pl.DataFrame({"y": [1] + [0] * 99, "score": range(100, 0, -1)})
    found = imb.evaluate(frame, label="y", score="score", metrics=["fp@7%", "fp@29%"], engine=engine)
    assert found.select("estimate", "threshold").rows() == [(close(6), 94), (close(28), 72)]


@offering("command", "expression-over")
def test_more_than_2_to_the_24_rows_of_float32(way):
    rows, every = 2**24 + 2**20, 1000
    place = pl.int_range(rows)
    frame = pl.select(
        y=place % every == 0, score=((place % every == 0) | (place % 4 == 1)).cast(pl.Float32) / 2
    )
    positives, tied = -(-rows // every), rows // 4
    negatives = rows - positives
    options = {"label": "y", "score": "score"}
    check(
        way,
        [
            (frame, "roc_auc", options, close([1 - tied / 2 / negatives])),
            (frame, "tn@threshold=0.75", options, [negatives]),
            (frame, "brier", options, close([(positives + tied) / 4 / rows])),
        ],
    )
