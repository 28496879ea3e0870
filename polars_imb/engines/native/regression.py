"""Expressions for regression."""

lazy import polars as pl

from polars_imb.engines.native import binary
from polars_imb.engines.native.inputs import Column, as_expr, is_present, request_of, weighted
from polars_imb.engines.native.lists import ColumnPlan
from polars_imb.metrics.regression import Errors, error_size


def expression(
    name: str, label: Column, prediction: Column, *, weight: Column | None, **options: object
) -> pl.Expr:
    request = request_of("regression", name, options)
    actual, predicted = (as_expr(column).cast(pl.Float64) for column in (label, prediction))
    mass, usable, check = weighted(weight, is_present(actual) & is_present(predicted))
    if request.reads_tally:
        found = binary.estimate(request, usable, usable, error_size(actual, predicted), mass)
    else:
        plan, only = ColumnPlan(), pl.when(usable).then
        found = plan.finished(
            request.apply(Errors(plan, only(1.0 if mass is None else mass), only(actual), predicted))
        )
    return (found + check).alias(name)
