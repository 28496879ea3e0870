"""Multiclass metrics. Generated from the registry by `python -m polars_imb.generate`."""

lazy import polars as pl

lazy from polars_imb.engines.labels import Label
lazy from polars_imb.engines.native.classes import ByClass, expression
lazy from polars_imb.engines.native.inputs import Column

__all__ = [
    "accuracy",
    "average_precision",
    "balanced_accuracy",
    "brier",
    "f1",
    "fbeta",
    "g_mean",
    "jaccard",
    "kappa",
    "log_loss",
    "mcc",
    "precision",
    "recall",
    "roc_auc",
    "specificity",
    "top_k_accuracy",
]


def precision(
    label: Column,
    prediction: Column | ByClass,
    *,
    average: str | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> pl.Expr:
    """The share of flagged rows that are positive.

    Give an `average`, or one class as `positive`. The averages are macro, micro, weighted.
    """
    return expression("multiclass", "precision", **locals())


def recall(
    label: Column,
    prediction: Column | ByClass,
    *,
    average: str | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> pl.Expr:
    """The share of positives that are flagged.

    Give an `average`, or one class as `positive`. The averages are macro, micro, weighted.
    """
    return expression("multiclass", "recall", **locals())


def specificity(
    label: Column,
    prediction: Column | ByClass,
    *,
    average: str | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> pl.Expr:
    """The share of negatives that are not flagged.

    Give an `average`, or one class as `positive`. The averages are macro, micro, weighted.
    """
    return expression("multiclass", "specificity", **locals())


def f1(
    label: Column,
    prediction: Column | ByClass,
    *,
    average: str | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> pl.Expr:
    """The harmonic mean of precision and recall.

    Give an `average`, or one class as `positive`. The averages are macro, micro, weighted.
    """
    return expression("multiclass", "f1", **locals())


def fbeta(
    label: Column,
    prediction: Column | ByClass,
    *,
    beta: float,
    average: str | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> pl.Expr:
    """Like F1, with recall counting `beta` times as much as precision.

    Give an `average`, or one class as `positive`. The averages are macro, micro, weighted.
    """
    return expression("multiclass", "fbeta", **locals())


def jaccard(
    label: Column,
    prediction: Column | ByClass,
    *,
    average: str | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> pl.Expr:
    """Of the rows that are positive or flagged, the share that are both.

    Give an `average`, or one class as `positive`. The averages are macro, micro, weighted.
    """
    return expression("multiclass", "jaccard", **locals())


def roc_auc(
    label: Column,
    score: ByClass,
    *,
    max_fpr: float = 1.0,
    raw: bool = False,
    average: str | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> pl.Expr:
    """The chance that a positive outscores a negative; a tie counts half. With `max_fpr`, the area up
    to that false positive rate, standardised so that chance is 0.5, unless `raw`.

    Give an `average`, or one class as `positive`. The averages are macro, micro, weighted.
    """
    return expression("multiclass", "roc_auc", **locals())


def average_precision(
    label: Column,
    score: ByClass,
    *,
    average: str | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> pl.Expr:
    """The mean, over positives, of the precision at their score. Chance gives the prevalence.

    Give an `average`, or one class as `positive`. The averages are macro, micro, weighted.
    """
    return expression("multiclass", "average_precision", **locals())


def accuracy(
    label: Column,
    prediction: Column | ByClass,
    *,
    weight: Column | None = None,
) -> pl.Expr:
    """The share of rows whose class is predicted."""
    return expression("multiclass", "accuracy", **locals())


def balanced_accuracy(
    label: Column,
    prediction: Column | ByClass,
    *,
    weight: Column | None = None,
) -> pl.Expr:
    """The mean recall of the classes that occur."""
    return expression("multiclass", "balanced_accuracy", **locals())


def g_mean(
    label: Column,
    prediction: Column | ByClass,
    *,
    weight: Column | None = None,
) -> pl.Expr:
    """The geometric mean of the recalls of the classes that occur."""
    return expression("multiclass", "g_mean", **locals())


def mcc(
    label: Column,
    prediction: Column | ByClass,
    *,
    weight: Column | None = None,
) -> pl.Expr:
    """Matthews' correlation between predictions and labels."""
    return expression("multiclass", "mcc", **locals())


def kappa(
    label: Column,
    prediction: Column | ByClass,
    *,
    weight: Column | None = None,
) -> pl.Expr:
    """Cohen's kappa: agreement between predictions and labels beyond chance."""
    return expression("multiclass", "kappa", **locals())


def top_k_accuracy(
    label: Column,
    score: ByClass,
    *,
    k: int,
    weight: Column | None = None,
) -> pl.Expr:
    """The share of rows whose class is among the `k` with the highest scores."""
    return expression("multiclass", "top_k_accuracy", **locals())


def log_loss(
    label: Column,
    score: ByClass,
    *,
    eps: float = 1e-15,
    weight: Column | None = None,
) -> pl.Expr:
    """The mean of -ln(the probability given to the true class), which is clipped to [`eps`, 1 -
    `eps`].
    """
    return expression("multiclass", "log_loss", **locals())


def brier(
    label: Column,
    score: ByClass,
    *,
    weight: Column | None = None,
) -> pl.Expr:
    """The mean, over rows, of the sum of squared distances between probabilities and outcomes."""
    return expression("multiclass", "brier", **locals())
