"""Regression metrics. Generated from the registry by `python -m polars_imb.generate`."""

lazy import polars as pl

lazy from polars_imb.engines.native.inputs import Column
lazy from polars_imb.engines.native.regression import expression

__all__ = [
    "bias",
    "mae",
    "mape",
    "max_error",
    "median_absolute_error",
    "mse",
    "pinball_loss",
    "r2",
    "rmse",
    "smape",
    "wape",
]


def mae(
    label: Column,
    prediction: Column,
    *,
    weight: Column | None = None,
) -> pl.Expr:
    """The mean absolute error."""
    return expression("mae", **locals())


def mse(
    label: Column,
    prediction: Column,
    *,
    weight: Column | None = None,
) -> pl.Expr:
    """The mean squared error."""
    return expression("mse", **locals())


def rmse(
    label: Column,
    prediction: Column,
    *,
    weight: Column | None = None,
) -> pl.Expr:
    """The root of the mean squared error."""
    return expression("rmse", **locals())


def r2(
    label: Column,
    prediction: Column,
    *,
    weight: Column | None = None,
) -> pl.Expr:
    """One minus the mean squared error over the variance of the actuals."""
    return expression("r2", **locals())


def bias(
    label: Column,
    prediction: Column,
    *,
    weight: Column | None = None,
) -> pl.Expr:
    """The mean of prediction minus actual. Above zero, the model predicts too much."""
    return expression("bias", **locals())


def median_absolute_error(
    label: Column,
    prediction: Column,
    *,
    weight: Column | None = None,
) -> pl.Expr:
    """The median of the absolute errors."""
    return expression("median_absolute_error", **locals())


def max_error(
    label: Column,
    prediction: Column,
    *,
    weight: Column | None = None,
) -> pl.Expr:
    """The largest absolute error. It has no interval, since no resample can exceed it."""
    return expression("max_error", **locals())


def mape(
    label: Column,
    prediction: Column,
    *,
    weight: Column | None = None,
) -> pl.Expr:
    """The mean of absolute error over absolute actual, as a fraction."""
    return expression("mape", **locals())


def smape(
    label: Column,
    prediction: Column,
    *,
    weight: Column | None = None,
) -> pl.Expr:
    """The mean of absolute error over the mean size of actual and prediction. Two zeros count as no
    error.
    """
    return expression("smape", **locals())


def wape(
    label: Column,
    prediction: Column,
    *,
    weight: Column | None = None,
) -> pl.Expr:
    """The sum of absolute errors over the sum of absolute actuals."""
    return expression("wape", **locals())


def pinball_loss(
    label: Column,
    prediction: Column,
    *,
    alpha: float = 0.5,
    weight: Column | None = None,
) -> pl.Expr:
    """The mean loss of a forecast of the quantile `alpha`."""
    return expression("pinball_loss", **locals())
