"""Operations on classes, which are numbered from 0, and on sets of them. These have no NumPy form."""

import json
from collections.abc import Callable, Sequence

lazy import numpy as np
lazy import polars as pl
lazy import pyarrow as pa

from polars_imb.metrics.algebra import Value, double, operation
from polars_imb.metrics.dialects import dialect
from polars_imb.metrics.sql_value import Sql, literal, spelled

intersection = operation(lambda sql: sql.intersection, lambda x, y: x.list.set_intersection(y))
contains = operation(lambda sql: sql.contains, lambda x, member: x.list.contains(member))
_size = operation(lambda sql: sql.size, lambda x: x.list.len())


def size(members: Value) -> Value:
    return double(_size(members))


def set_of(flags: Sequence[Value]) -> Value:
    """The positions of the true flags."""
    if isinstance(flags[0], Sql):
        members = ", ".join(f"CASE WHEN {flag} THEN {number} END" for number, flag in enumerate(flags))
        return spelled(dialect.get().without_nulls, Sql(dialect.get().listed.format(members)))
    return pl.map_batches([flag.fill_null(False) for flag in flags], _true_positions, pl.List(pl.Int32))


def _true_positions(flags: Sequence[pl.Series]) -> pl.Series:
    # Polars' own way to a list goes through every flag several times, though few are true.
    rows = [flag.arg_true().to_numpy().astype(np.int64) for flag in flags]
    pairs = np.sort(np.concatenate([row << 32 | number for number, row in enumerate(rows)]))
    ends = np.bincount((pairs >> 32) + 1, minlength=len(flags[0]) + 1).cumsum()
    return pl.Series(pa.LargeListArray.from_arrays(ends, pairs.astype(np.int32)))


def of_members(values: Value, change: Callable[[Value], Value]) -> Value:
    """The set of a list's changed members. Nulls and repeats are left out."""
    if isinstance(values, Sql):
        return spelled(dialect.get().set_of, values, change(Sql("imb_member")))
    return values.list.eval(change(pl.element())).list.drop_nulls().list.unique(maintain_order=True)


def looked_up(value: Value, stored: pl.Series, numbers: Sequence[int]) -> Value:
    """The number that stands for each stored value. `stored` leaves out only missing values."""
    if not isinstance(value, Sql):
        if stored.dtype.is_integer() and stored.to_list() == list(numbers):
            return value.cast(pl.Int32)
        return value.replace_strict(stored, numbers, default=None, return_dtype=pl.Int32)
    texts = [str(literal(str(each))) for each in stored]
    if not texts:
        return Sql("CAST(NULL AS INTEGER)")
    # CASE tries every class in turn.
    if (sql := dialect.get()).position and (stored.dtype == pl.String or stored.dtype.is_integer()):
        positions = literal(json.dumps({str(each): at for at, each in enumerate(stored)}, ensure_ascii=False))
        position = sql.position.format(value=value, texts=", ".join(texts), positions=positions)
        listed = sql.listed.format(", ".join(map(str, numbers)))
        return Sql(sql.element.format(f"({listed})", f"CAST({position} AS INTEGER)"))
    branches = (f"WHEN {text} THEN {number}" for text, number in zip(texts, numbers, strict=True))
    return Sql(f"CASE {value} {' '.join(branches)} END")


def highest(values: Sequence[Value]) -> Value:
    if isinstance(values[0], Sql):
        return Sql(f"greatest({', '.join(map(str, values))})")
    return pl.max_horizontal(values)


def fingerprint(values: Sequence[Value]) -> Value:
    """A number that orders rows by their values alone."""
    if isinstance(values[0], Sql):
        return Sql(dialect.get().hash.format(", ".join(map(str, values))))
    return pl.struct(value.alias(str(number)) for number, value in enumerate(values)).hash()
