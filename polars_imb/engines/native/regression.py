"""Expressions for regression."""

lazy import polars as pl

from polars_imb.engines.native import binary
from polars_imb.engines.native.inputs import Column, as_expr, is_present, request_of, weighted
from polars_imb.engines.native.lists import ColumnPlan, ListPlan, field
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
        only = pl.when(usable).then
        columns = {
            "weight": only(1.0 if mass is None else mass),
            "actual": only(actual),
            "predicted": predicted,
        }
        plan = ListPlan()
        found = request.apply(Errors(plan, *map(field, columns)))
        if plan.steps("row"):  # rows that need their segment's totals cannot stream
            rows = pl.struct(each.alias(key) for key, each in columns.items())
            found = plan.finished(found, rows.implode())
        else:
            plan = ColumnPlan()
            found = plan.finished(request.apply(Errors(plan, *columns.values())))
    return (found + check).alias(name)
