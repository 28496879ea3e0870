"""Metrics of the errors of a regression."""

import math
from dataclasses import dataclass
from functools import partial

from polars_imb.metrics import cuts
from polars_imb.metrics.algebra import (
    Value,
    absolute,
    clip,
    coalesce,
    double,
    is_defined,
    only_if,
    ratio,
    sqrt,
    where,
    without_nan,
)
from polars_imb.metrics.cuts import Cut
from polars_imb.metrics.registry import NON_NEGATIVE, UNBOUNDED, metric
from polars_imb.metrics.statistics import Tally, Weighted, rest

_INFINITE = "infinite values"
_NEAR_ZERO = 0.1  # of the mean absolute actual
# Where half of the weight is reached, and just beyond. They differ when the middle lies between two rows.
MIDDLE = (Cut("fraction", 0.5), cuts.just_past(Cut("fraction", 0.5)))

_metric = partial(metric, "errors", task="regression", undefined=_INFINITE)


@dataclass(frozen=True)
class Errors(Weighted):
    actual: Value
    predicted: Value

    @property
    def error(self) -> Value:
        return self.predicted - self.actual

    def mean_beside(self, name: str, value: Value) -> Value:
        total = self.table.beside(f"{name}_total", "sum", self.weight * value)
        return total / self.table.beside("all_mass", "sum", self.weight)


@_metric("lower", NON_NEGATIVE, analytic="t")
def mae(e: Errors) -> Value:
    """The mean absolute error."""
    return e.mean("absolute_error", absolute(e.error))


@_metric("lower", NON_NEGATIVE, analytic="t")
def mse(e: Errors) -> Value:
    """The mean squared error."""
    return e.mean("squared_error", e.error * e.error)


@_metric("lower", NON_NEGATIVE)
def rmse(e: Errors) -> Value:
    """The root of the mean squared error."""
    return sqrt(mse(e))


@_metric("higher", (-math.inf, 1.0), undefined="the actuals are constant, or some values are infinite")
def r2(e: Errors) -> Value:
    """One minus the mean squared error over the variance of the actuals."""
    # Clipped, so that rounding cannot give a constant any deviations.
    ends = e.table.beside("least_actual", "min", e.actual), e.table.beside("most_actual", "max", e.actual)
    deviation = e.table.column("deviation", e.actual - clip(e.mean_beside("actual", e.actual), *ends))
    shift = e.mean("deviation", deviation)  # zero, except in a replicate
    return 1 - ratio(mse(e), rest(e.mean("squared_deviation", deviation * deviation), shift * shift))


@_metric(None, UNBOUNDED, analytic="t")
def bias(e: Errors) -> Value:
    """The mean of prediction minus actual. Above zero, the model predicts too much."""
    return e.mean("error", e.error)


def error_size(actual: Value, predicted: Value) -> Value:
    """Undefined only where a value is missing. Infinity is infinitely far from anything, itself included."""
    actual, predicted = without_nan(double(actual)), without_nan(double(predicted))
    size = coalesce(without_nan(absolute(predicted - actual)), math.inf)
    return only_if(is_defined(actual) & is_defined(predicted), size)


@metric("error_sizes", "lower", NON_NEGATIVE, task="regression", undefined=_INFINITE)
def median_absolute_error(t: Tally) -> Value:
    """The median of the absolute errors."""
    upper, lower = (cuts.at_top(t, cut).threshold for cut in MIDDLE)
    return only_if(upper < math.inf, (upper + lower) / 2)


@_metric("lower", NON_NEGATIVE, no_interval="a resample cannot exceed the largest value")
def max_error(e: Errors) -> Value:
    """The largest absolute error. It has no interval, since no resample can exceed it."""
    return only_if(mae(e) >= 0, e.table.reduce("largest_error", "max", absolute(e.error)))


@_metric("lower", NON_NEGATIVE, analytic="t", undefined="an actual is zero, or infinite: see wape")
def mape(e: Errors) -> Value:
    """The mean of absolute error over absolute actual, as a fraction."""
    return e.mean("relative_error", absolute(ratio(e.error, e.actual)))


def mape_near_zero(e: Errors) -> Value:
    """The share of MAPE that comes from actuals near zero."""
    size = absolute(e.actual)
    small = size < _NEAR_ZERO * e.mean_beside("size", size)
    return ratio(e.mean("error_near_zero", where(small, absolute(ratio(e.error, e.actual)), 0.0)), mape(e))


@_metric("lower", (0.0, 2.0), analytic="t")
def smape(e: Errors) -> Value:
    """The mean of absolute error over the mean size of actual and prediction. Two zeros count as no error."""
    size = absolute(e.actual) + absolute(e.predicted)
    return e.mean("symmetric_error", where(size > 0, 2 * absolute(e.error) / size, 0.0))


@_metric("lower", NON_NEGATIVE, undefined="every actual is zero, or some values are infinite")
def wape(e: Errors) -> Value:
    """The sum of absolute errors over the sum of absolute actuals."""
    return ratio(mae(e), e.mean("absolute_actual", absolute(e.actual)))


@_metric("lower", NON_NEGATIVE, analytic="t")
def pinball_loss(e: Errors, *, alpha: Value = 0.5) -> Value:
    """The mean loss of a forecast of the quantile `alpha`."""
    return e.mean("pinball", where(e.error > 0, e.error - e.error * alpha, -e.error * alpha))
