"""Carries out a plan inside a list of structs, which computes each step once, in any context."""

lazy import polars as pl

from polars_imb.engines.plan import Plan, Step, polars_value
from polars_imb.metrics.algebra import Value
from polars_imb.metrics.statistics import Aggregate


def field(name: str) -> pl.Expr:
    return pl.element().struct.field(name)


def _refer(step: Step) -> pl.Expr:
    return field(step.name) if step.level == "row" else pl.field(step.name)


class ListPlan(Plan):
    def __init__(self) -> None:
        super().__init__(_refer)

    def beside(self, name: str, how: Aggregate, value: Value) -> Value:
        return getattr(value, how)()  # cheaper than a field that repeats it

    def finished(self, estimate: pl.Expr, rows: pl.Expr | None = None) -> pl.Expr:
        """`rows` is the list. Without it, the plan's sums read the frame's own columns."""
        found = pl.struct(polars_value(step, []) for step in self.steps("reduce"))
        if rows is not None:
            for step in self.steps("row"):
                rows = rows.list.eval(pl.element().struct.with_fields(polars_value(step, [], field("above"))))
            found = rows.list.agg(found)
        for step in self.steps("result"):
            found = found.struct.with_fields(step.value.alias(step.name))
        return found.struct.with_fields(estimate=estimate).struct.field("estimate")


class ColumnPlan(ListPlan):
    """For sums of the frame's own columns, which stream. Formulas read `pl.field`s of the struct `rows`.

    An eager query shares no subexpression, but a struct's fields are computed once for each sum.
    """

    def __init__(self, rows: pl.Expr | None = None) -> None:
        super().__init__()
        self._rows = rows

    def column(self, name: str, value: Value) -> Value:
        return value

    def reduce(self, name: str, how: Aggregate, value: Value) -> Value:
        if self._rows is not None:
            value = self._rows.struct.with_fields(term=value).struct.field("term")
        return super().reduce(name, how, value)
