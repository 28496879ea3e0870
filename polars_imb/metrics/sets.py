"""Operations on classes, which are numbered from 0, and on sets of them. These have no NumPy form."""

from collections.abc import Callable, Sequence

lazy import polars as pl

from polars_imb.metrics.algebra import Value, operation
from polars_imb.metrics.sql_value import Sql, literal

intersection = operation("list_intersect({}, {})", lambda x, y: x.list.set_intersection(y))
contains = operation("list_contains({}, {})", lambda x, member: x.list.contains(member))
size = operation("CAST(len({}) AS DOUBLE)", lambda x: x.list.len().cast(pl.Float64))


def set_of(flags: Sequence[Value]) -> Value:
    """The positions of the true flags."""
    if isinstance(flags[0], Sql):
        members = ", ".join(f"CASE WHEN {flag} THEN {number} END" for number, flag in enumerate(flags))
        return Sql(f"list_filter([{members}], lambda imb_class: imb_class IS NOT NULL)")
    positions = (pl.when(flag).then(pl.lit(number, pl.Int32)) for number, flag in enumerate(flags))
    return pl.concat_arr(positions).arr.to_list().list.drop_nulls()


def of_members(values: Value, change: Callable[[Value], Value]) -> Value:
    """The set of a list's changed members. Nulls and repeats are left out."""
    if isinstance(values, Sql):
        return Sql(f"list_distinct(list_transform({values}, lambda imb_member: {change(Sql('imb_member'))}))")
    return values.list.eval(change(pl.element())).list.drop_nulls().list.unique(maintain_order=True)


def looked_up(value: Value, stored: pl.Series, numbers: Sequence[int]) -> Value:
    """The number that stands for each stored value. Null for any other."""
    if not isinstance(value, Sql):
        return value.replace_strict(stored, numbers, default=None, return_dtype=pl.Int32)
    texts = [str(literal(str(each))) for each in stored]
    if not texts:
        return Sql("CAST(NULL AS INTEGER)")
    if stored.dtype == pl.String or stored.dtype.is_integer():
        # An ENUM is looked up by hash, where CASE would try thousands of classes in turn.
        position = f"enum_code(TRY_CAST(CAST({value} AS VARCHAR) AS ENUM({', '.join(texts)})))"
        return Sql(f"{list(numbers)}[CAST({position} AS INTEGER) + 1]")
    branches = (f"WHEN {text} THEN {number}" for text, number in zip(texts, numbers, strict=True))
    return Sql(f"CASE {value} {' '.join(branches)} END")


def highest(values: Sequence[Value]) -> Value:
    if isinstance(values[0], Sql):
        return Sql(f"greatest({', '.join(map(str, values))})")
    return pl.max_horizontal(values)


def fingerprint(values: Sequence[Value]) -> Value:
    """A number that orders rows by their values alone."""
    if isinstance(values[0], Sql):
        return Sql(f"hash({', '.join(map(str, values))})")
    return pl.struct(value.alias(str(number)) for number, value in enumerate(values)).hash()
