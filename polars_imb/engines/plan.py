"""Records the named steps that formulas take, for Polars or SQL to carry out."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal

lazy import polars as pl

from polars_imb.metrics.algebra import Value
from polars_imb.metrics.sql_value import Sql
from polars_imb.metrics.statistics import Aggregate

type Level = Literal["row", "reduce", "result"]
type How = Aggregate | Literal["ties", "running"]


@dataclass(frozen=True)
class Step:
    name: str
    hint: str
    level: Level
    how: How | None
    value: Value


class Plan:
    """A `Table` that computes nothing. `refer` turns a step into a value for later steps."""

    def __init__(self, refer: Callable[[Step], Value], columns: Iterable[str] = ()) -> None:
        self._refer = refer
        self._names = set(columns)
        self._steps: list[Step] = []

    def steps(self, level: Level) -> list[Step]:
        return [step for step in self._steps if step.level == level]

    def column(self, name: str, value: Value) -> Value:
        return self._add(name, "row", None, value)

    def beside(self, name: str, how: Aggregate, value: Value) -> Value:
        return self._add(name, "row", how, value)

    def among_ties(self, name: str, value: Value) -> Value:
        return self._add(name, "row", "ties", value)

    def running(self, name: str, value: Value) -> Value:
        return self._add(name, "row", "running", value)

    def reduce(self, name: str, how: Aggregate, value: Value) -> Value:
        return self._add(name, "reduce", how, value)

    def result(self, name: str, value: Value) -> Value:
        return self._add(name, "result", None, value)

    def _add(self, hint: str, level: Level, how: How | None, value: Value) -> Value:
        for step in self._steps:
            if (step.hint, step.level, step.how) == (hint, level, how) and _same(step.value, value):
                return self._refer(step)
        names = (hint if number == 1 else f"{hint}_{number}" for number in count(1))
        name = next(name for name in names if name not in self._names)
        self._names.add(name)
        self._steps.append(Step(name, hint, level, how, value))
        return self._refer(self._steps[-1])


def polars_value(step: Step, within: Sequence[pl.Expr], tie: pl.Expr | None = None) -> pl.Expr:
    """`within` tells the segments apart, and `tie` the ties within one. Without it, no rows tie."""
    value: pl.Expr = step.value
    if step.how == "ties":
        return (value if tie is None else value.sum().over(*within, tie)).alias(step.name)
    if step.how is not None:
        value = value.cum_sum() if step.how == "running" else getattr(value, step.how)()
        value = value.over(within) if within else value
    return value.alias(step.name)


def _same(left: Value, right: Value) -> bool:
    return bool(left.text == right.text if isinstance(left, Sql) else left.meta.eq(right))
