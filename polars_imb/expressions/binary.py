"""Binary metrics. Generated from the registry by `python -m polars_imb.generate`."""

lazy import polars as pl

lazy from polars_imb.engines.labels import Label
lazy from polars_imb.engines.native.binary import expression
lazy from polars_imb.engines.native.inputs import Column

__all__ = [
    "accuracy",
    "amount_recall",
    "average_precision",
    "balanced_accuracy",
    "brier",
    "cost",
    "diagnostic_odds_ratio",
    "f1",
    "fbeta",
    "flag_rate",
    "fn",
    "fnr",
    "fp",
    "fpr",
    "g_mean",
    "gini",
    "jaccard",
    "kappa",
    "ks",
    "lift",
    "log_loss",
    "mcc",
    "npv",
    "precision",
    "prevalence",
    "recall",
    "roc_auc",
    "specificity",
    "tn",
    "total_cost",
    "tp",
    "youden_j",
]


def roc_auc(
    label: Column,
    score: Column,
    *,
    max_fpr: float = 1.0,
    raw: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """The chance that a positive outscores a negative; a tie counts half. With `max_fpr`, the area up
    to that false positive rate, standardised so that chance is 0.5, unless `raw`.
    """
    return expression("roc_auc", **locals())


def gini(
    label: Column,
    score: Column,
    *,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """Twice the ROC-AUC, minus one."""
    return expression("gini", **locals())


def average_precision(
    label: Column,
    score: Column,
    *,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """The mean, over positives, of the precision at their score. Chance gives the prevalence."""
    return expression("average_precision", **locals())


def ks(
    label: Column,
    score: Column,
    *,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """Kolmogorov-Smirnov: the widest gap between the two classes' score distributions."""
    return expression("ks", **locals())


def prevalence(
    label: Column,
    *,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """The share of rows that are positive."""
    return expression("prevalence", **locals())


def log_loss(
    label: Column,
    score: Column,
    *,
    eps: float = 1e-15,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """The mean of -ln(the probability given to the true class), which is clipped to [`eps`, 1 -
    `eps`].
    """
    return expression("log_loss", **locals())


def brier(
    label: Column,
    score: Column,
    *,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """The mean squared distance between the probability and the outcome."""
    return expression("brier", **locals())


def tp(
    label: Column,
    score: Column,
    *,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """True positives: the weight of flagged positives.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("tp", **locals())


def fp(
    label: Column,
    score: Column,
    *,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """False positives: the weight of flagged negatives.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("fp", **locals())


def fn(
    label: Column,
    score: Column,
    *,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """False negatives: the weight of missed positives.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("fn", **locals())


def tn(
    label: Column,
    score: Column,
    *,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """True negatives: the weight of negatives that are not flagged.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("tn", **locals())


def accuracy(
    label: Column,
    score: Column,
    *,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """The share of rows decided rightly. With rare positives, flagging nothing scores high.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("accuracy", **locals())


def precision(
    label: Column,
    score: Column,
    *,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """The share of flagged rows that are positive.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("precision", **locals())


def recall(
    label: Column,
    score: Column,
    *,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """The share of positives that are flagged.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("recall", **locals())


def specificity(
    label: Column,
    score: Column,
    *,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """The share of negatives that are not flagged.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("specificity", **locals())


def fpr(
    label: Column,
    score: Column,
    *,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """False positive rate: the share of negatives that are flagged.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("fpr", **locals())


def fnr(
    label: Column,
    score: Column,
    *,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """False negative rate: the share of positives that are missed.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("fnr", **locals())


def npv(
    label: Column,
    score: Column,
    *,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """Negative predictive value: the share of unflagged rows that are negative.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("npv", **locals())


def f1(
    label: Column,
    score: Column,
    *,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """The harmonic mean of precision and recall.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("f1", **locals())


def fbeta(
    label: Column,
    score: Column,
    *,
    beta: float,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """Like F1, with recall counting `beta` times as much as precision.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("fbeta", **locals())


def jaccard(
    label: Column,
    score: Column,
    *,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """Of the rows that are positive or flagged, the share that are both.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("jaccard", **locals())


def balanced_accuracy(
    label: Column,
    score: Column,
    *,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """The mean of recall and specificity.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("balanced_accuracy", **locals())


def mcc(
    label: Column,
    score: Column,
    *,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """Matthews' correlation between flags and labels.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("mcc", **locals())


def g_mean(
    label: Column,
    score: Column,
    *,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """The geometric mean of recall and specificity.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("g_mean", **locals())


def kappa(
    label: Column,
    score: Column,
    *,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """Cohen's kappa: agreement between flags and labels beyond chance.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("kappa", **locals())


def youden_j(
    label: Column,
    score: Column,
    *,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """Youden's J: recall minus the false positive rate.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("youden_j", **locals())


def lift(
    label: Column,
    score: Column,
    *,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """Precision as a multiple of prevalence.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("lift", **locals())


def diagnostic_odds_ratio(
    label: Column,
    score: Column,
    *,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """The odds that a positive is flagged, over the odds that a negative is.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("diagnostic_odds_ratio", **locals())


def flag_rate(
    label: Column,
    score: Column,
    *,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """The share of rows that are flagged.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("flag_rate", **locals())


def cost(
    label: Column,
    score: Column,
    *,
    fp: float | Column,
    fn: float | Column,
    tp: float | Column = 0.0,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """The mean cost of a row, when a false positive costs `fp`, a false negative `fn` and a true
    positive `tp`. Each is a number, or a column.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("cost", **locals())


def total_cost(
    label: Column,
    score: Column,
    *,
    fp: float | Column,
    fn: float | Column,
    tp: float | Column = 0.0,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """The cost of all rows together.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("total_cost", **locals())


def amount_recall(
    label: Column,
    score: Column,
    *,
    amount: Column,
    threshold: float | None = None,
    k: float | None = None,
    fraction: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    fpr: float | None = None,
    best: bool = False,
    weight: Column | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """The share of the positives' `amount` that is flagged.

    Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a
    cap on `fpr`, or `best`. Without a cut, `score` holds hard predictions.
    """
    return expression("amount_recall", **locals())
