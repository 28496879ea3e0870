"""The operations that formulas use beyond Python's operators, for each kind of value.

A value is a Polars expression, a piece of SQL, a NumPy array or a plain number. Undefined is null in
the first two and NaN in the others.
"""

from collections.abc import Callable
from typing import Any

lazy import numpy as np
lazy import polars as pl

from polars_imb.metrics.sql_value import Sql, literal

type Value = Any


def _operation(sql: str, polars: Callable[..., Value], numpy: Callable[..., Value]) -> Callable[..., Value]:
    def apply(*values: Value) -> Value:
        if any(isinstance(value, Sql) for value in values):
            return Sql(sql.format(*map(literal, values)))
        if any(isinstance(value, pl.Expr) for value in values):
            return polars(*(value if isinstance(value, pl.Expr) else pl.lit(value) for value in values))
        return numpy(*values)

    return apply


where = _operation(
    "CASE WHEN {} THEN {} ELSE {} END",
    lambda condition, then, otherwise: pl.when(condition).then(then).otherwise(otherwise),
    lambda condition, then, otherwise: np.where(condition, then, otherwise),
)
only_if = _operation(
    "CASE WHEN {} THEN {} END",
    lambda condition, then: pl.when(condition).then(then),
    lambda condition, then: np.where(condition, then, np.nan),
)
nonzero = _operation(
    "nullif({}, 0)", lambda x: pl.when(x != 0).then(x), lambda x: np.where(x != 0, x, np.nan)
)
is_defined = _operation("({} IS NOT NULL)", lambda x: x.is_not_null(), lambda x: ~np.isnan(x))
coalesce = _operation(
    "coalesce({}, {})", lambda x, other: x.fill_null(other), lambda x, other: np.where(np.isnan(x), other, x)
)
# SQL's least and greatest skip nulls: give these two defined values only.
at_most = _operation(
    "least({}, {})", lambda x, cap: x.clip(upper_bound=cap), lambda x, cap: np.minimum(x, cap)
)
at_least = _operation(
    "greatest({}, {})", lambda x, floor: x.clip(lower_bound=floor), lambda x, floor: np.maximum(x, floor)
)
double = _operation("CAST({} AS DOUBLE)", lambda x: x.cast(pl.Float64), lambda x: np.asarray(x, np.float64))
absolute = _operation("abs({})", lambda x: x.abs(), lambda x: np.abs(x))
sqrt = _operation("sqrt({})", lambda x: x.sqrt(), lambda x: np.sqrt(x))
log = _operation("ln({})", lambda x: x.log(), lambda x: np.log(x))


def ratio(numerator: Value, denominator: Value) -> Value:
    """Division that is undefined, not infinite, at zero."""
    return numerator / nonzero(denominator)


def clip(value: Value, low: Value, high: Value) -> Value:
    return at_most(at_least(value, low), high)
