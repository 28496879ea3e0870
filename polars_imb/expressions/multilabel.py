"""Multilabel metrics. Generated from the registry by `python -m polars_imb.generate`."""

lazy import polars as pl

lazy from polars_imb.engines.labels import Label
lazy from polars_imb.engines.native.classes import ByClass, expression
lazy from polars_imb.engines.native.inputs import Column

__all__ = [
    "average_precision",
    "f1",
    "fbeta",
    "hamming_loss",
    "jaccard",
    "precision",
    "recall",
    "roc_auc",
    "specificity",
    "subset_accuracy",
]


def precision(
    label: Column | ByClass,
    prediction: Column | ByClass,
    *,
    average: str | None = None,
    positive: Label | None = None,
    threshold: float | None = None,
    weight: Column | None = None,
) -> pl.Expr:
    """The share of flagged rows that are positive.

    Give an `average`, or one class as `positive`. The averages are macro, micro, weighted, samples.
    """
    return expression("multilabel", "precision", **locals())


def recall(
    label: Column | ByClass,
    prediction: Column | ByClass,
    *,
    average: str | None = None,
    positive: Label | None = None,
    threshold: float | None = None,
    weight: Column | None = None,
) -> pl.Expr:
    """The share of positives that are flagged.

    Give an `average`, or one class as `positive`. The averages are macro, micro, weighted, samples.
    """
    return expression("multilabel", "recall", **locals())


def specificity(
    label: Column | ByClass,
    prediction: Column | ByClass,
    *,
    average: str | None = None,
    positive: Label | None = None,
    threshold: float | None = None,
    weight: Column | None = None,
) -> pl.Expr:
    """The share of negatives that are not flagged.

    Give an `average`, or one class as `positive`. The averages are macro, micro, weighted, samples.
    """
    return expression("multilabel", "specificity", **locals())


def f1(
    label: Column | ByClass,
    prediction: Column | ByClass,
    *,
    average: str | None = None,
    positive: Label | None = None,
    threshold: float | None = None,
    weight: Column | None = None,
) -> pl.Expr:
    """The harmonic mean of precision and recall.

    Give an `average`, or one class as `positive`. The averages are macro, micro, weighted, samples.
    """
    return expression("multilabel", "f1", **locals())


def fbeta(
    label: Column | ByClass,
    prediction: Column | ByClass,
    *,
    beta: float,
    average: str | None = None,
    positive: Label | None = None,
    threshold: float | None = None,
    weight: Column | None = None,
) -> pl.Expr:
    """Like F1, with recall counting `beta` times as much as precision.

    Give an `average`, or one class as `positive`. The averages are macro, micro, weighted, samples.
    """
    return expression("multilabel", "fbeta", **locals())


def jaccard(
    label: Column | ByClass,
    prediction: Column | ByClass,
    *,
    average: str | None = None,
    positive: Label | None = None,
    threshold: float | None = None,
    weight: Column | None = None,
) -> pl.Expr:
    """Of the rows that are positive or flagged, the share that are both.

    Give an `average`, or one class as `positive`. The averages are macro, micro, weighted, samples.
    """
    return expression("multilabel", "jaccard", **locals())


def roc_auc(
    label: Column | ByClass,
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
    return expression("multilabel", "roc_auc", **locals())


def average_precision(
    label: Column | ByClass,
    score: ByClass,
    *,
    average: str | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> pl.Expr:
    """The mean, over positives, of the precision at their score. Chance gives the prevalence.

    Give an `average`, or one class as `positive`. The averages are macro, micro, weighted.
    """
    return expression("multilabel", "average_precision", **locals())


def hamming_loss(
    label: Column | ByClass,
    prediction: Column | ByClass,
    *,
    labels: float = 0.0,
    threshold: float | None = None,
    weight: Column | None = None,
) -> pl.Expr:
    """The share of pairs of a row and a label that are decided wrongly. `labels` is how many labels
    there are; by default, as many as occur.
    """
    return expression("multilabel", "hamming_loss", **locals())


def subset_accuracy(
    label: Column | ByClass,
    prediction: Column | ByClass,
    *,
    threshold: float | None = None,
    weight: Column | None = None,
) -> pl.Expr:
    """The share of rows whose labels are all decided rightly."""
    return expression("multilabel", "subset_accuracy", **locals())
