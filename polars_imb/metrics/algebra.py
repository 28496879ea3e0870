"""The operations that formulas use beyond Python's operators, for each kind of value.

A value is a Polars expression, a piece of SQL, a NumPy array or a plain number. Undefined is null in
the first two and NaN in the others.
"""

from collections.abc import Callable, Sequence
from typing import Any

lazy import numpy as np
lazy import polars as pl

from polars_imb.metrics.dialects import Dialect, dialect
from polars_imb.metrics.sql_value import Sql, spelled

type Value = Any


def operation(
    sql: str | Callable[[Dialect], str],
    polars: Callable[..., Value],
    numpy: Callable[..., Value] | None = None,
    *,
    is_flag: bool = False,
) -> Callable[..., Value]:
    def apply(*values: Value) -> Value:
        if any(isinstance(value, Sql) for value in values):
            return spelled(sql if isinstance(sql, str) else sql(dialect.get()), *values, is_flag=is_flag)
        if numpy is None or any(isinstance(value, pl.Expr) for value in values):
            return polars(*(value if isinstance(value, pl.Expr) else pl.lit(value) for value in values))
        return numpy(*values)

    return apply


_choice = operation(
    "CASE WHEN {} THEN {} ELSE {} END",
    lambda condition, then, otherwise: pl.when(condition).then(then).otherwise(otherwise),
    lambda condition, then, otherwise: np.where(condition, then, otherwise),
)
only_if = operation(
    "CASE WHEN {} THEN {} END",
    lambda condition, then: pl.when(condition).then(then),
    lambda condition, then: np.where(condition, then, np.nan),
)
nonzero = operation("nullif({}, 0)", lambda x: pl.when(x != 0).then(x), lambda x: np.where(x != 0, x, np.nan))
is_defined = operation("({} IS NOT NULL)", lambda x: x.is_not_null(), lambda x: ~np.isnan(x), is_flag=True)
coalesce = operation(
    "coalesce({}, {})", lambda x, other: x.fill_null(other), lambda x, other: np.where(np.isnan(x), other, x)
)
# SQL's least and greatest skip nulls: give these two defined values only.
at_most = operation(
    "least({}, {})", lambda x, cap: x.clip(upper_bound=cap), lambda x, cap: np.minimum(x, cap)
)
at_least = operation(
    "greatest({}, {})", lambda x, floor: x.clip(lower_bound=floor), lambda x, floor: np.maximum(x, floor)
)
_double = operation(
    "CAST({} AS {dialect.double})", lambda x: x.cast(pl.Float64), lambda x: np.asarray(x, np.float64)
)
absolute = operation("abs({})", lambda x: x.abs(), lambda x: np.abs(x))
sqrt = operation("sqrt({})", lambda x: x.sqrt(), lambda x: np.sqrt(x))
log = operation("ln({})", lambda x: x.log(), lambda x: np.log(x))
exp = operation(lambda sql: sql.exp, lambda x: x.exp(), lambda x: np.exp(x))
power = operation(lambda sql: sql.power, lambda x, y: x.pow(y), lambda x, y: np.power(x, y))
floor = operation(lambda sql: sql.floor, lambda x: x.floor(), lambda x: np.floor(x))
equals = operation("({} = {})", lambda x, y: x == y, lambda x, y: x == y, is_flag=True)
text = operation("CAST({} AS {dialect.text})", lambda x: x.cast(pl.String))
without_nan = operation(lambda sql: sql.without_nan, lambda x: x.fill_nan(None), lambda x: x)


def double(value: Value) -> Value:
    if isinstance(value, Sql) and value.is_flag:
        return spelled(dialect.get().flag_as_double, value)
    return _double(value)


def is_missing(number: Value) -> Value:
    """Null or NaN."""
    return equals(is_defined(without_nan(number)), False)


def where(condition: Value, then: Value, otherwise: Value) -> Value:
    if isinstance(condition, bool):
        return then if condition else otherwise
    return _choice(condition, then, otherwise)


def combined(values: Sequence[Value], pair: Callable[[Value, Value], Value]) -> Value:
    """In pairs, since engines refuse an expression that is a thousand operators deep."""
    if len(values) == 1:
        return values[0]
    half = len(values) // 2
    return pair(combined(values[:half], pair), combined(values[half:], pair))


def ratio(numerator: Value, denominator: Value) -> Value:
    """Division that is undefined, not infinite, at zero."""
    if type(denominator) is float and denominator:
        return numerator / denominator
    return numerator / nonzero(denominator)


def clip(value: Value, low: Value, high: Value) -> Value:
    return at_most(at_least(value, low), high)
