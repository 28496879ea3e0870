"""Metrics that are the weighted mean of a value for each row."""

from polars_imb.metrics.algebra import Value, clip, double, log, where
from polars_imb.metrics.registry import NON_NEGATIVE, UNBOUNDED, metric

NOT_PROBABILITIES = "scores outside [0, 1] are not probabilities"


@metric("row", None, analytic="wilson")
def prevalence(positive: Value, score: Value) -> Value:
    """The share of rows that are positive."""
    return double(positive)


@metric("row", "lower", NON_NEGATIVE, undefined=NOT_PROBABILITIES, analytic="t", needs="probability")
def log_loss(positive: Value, score: Value, *, eps: Value = 1e-15) -> Value:
    """The mean of -ln(the probability given to the true class), which is clipped to [`eps`, 1 - `eps`]."""
    return surprise(where(positive, double(score), 1 - double(score)), eps)


def surprise(probability: Value, eps: Value) -> Value:
    return -log(clip(probability, eps, 1 - double(eps)))


@metric("row", "lower", undefined=NOT_PROBABILITIES, analytic="t", needs="probability")
def brier(positive: Value, score: Value) -> Value:
    """The mean squared distance between the probability and the outcome."""
    error = double(score) - double(positive)
    return error * error


@metric("row", None, UNBOUNDED, undefined="infinite values", analytic="t", needs="column")
def mean(positive: Value, score: Value, *, column: str) -> Value:
    """The weighted mean of any numeric column, such as `mean(revenue)`."""
    return double(score)
