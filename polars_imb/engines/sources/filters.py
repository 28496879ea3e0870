"""Keeps the rows that meet a condition: a Polars expression, or text in Polars' dialect of SQL."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

lazy import polars as pl

from polars_imb.engines.sources.names import typed_keys
from polars_imb.engines.sources.needs import Need
from polars_imb.errors import InputError, first_line


def needs_of(where: str | pl.Expr | None) -> list[Need]:
    if where is None:
        return []
    with naming_the_filter(where, pl.exceptions.PolarsError):
        names = (pl.sql_expr(where) if isinstance(where, str) else where).meta.root_names()
    return [Need(name, "key", f"where{number}") for number, name in enumerate(dict.fromkeys(names))]


def filtered(frame: pl.DataFrame, where: str | pl.Expr, untyped: Collection[str]) -> pl.DataFrame:
    with naming_the_filter(where, pl.exceptions.PolarsError):
        rows = kept(frame.lazy(), where, untyped).collect()
    if rows.is_empty() and frame.height:
        raise none_kept(where, frame.height)
    return rows


def kept(rows: pl.LazyFrame, where: str | pl.Expr, untyped: Collection[str]) -> pl.LazyFrame:
    """`rows` has the columns of `needs_of`."""
    own = {name: f"\0{name}" for name in rows.collect_schema()}  # out of the way of the user's names
    named = {need.name: _typed(rows, need.alias, untyped) for need in needs_of(where)}
    read = rows.select(*(pl.col(name).alias(hidden) for name, hidden in own.items()), **named)
    # Only a whole query knows the types, which tell it to read '2026-01-31' as a date.
    read = read.sql(f"SELECT * FROM self WHERE {where}") if isinstance(where, str) else read.filter(where)
    return read.select(pl.col(hidden).alias(name) for name, hidden in own.items())


def none_kept(where: str | pl.Expr, rows: int) -> InputError:
    return InputError(f"None of the {rows:,} rows meets the filter {str(where)!r}.")


def _typed(rows: pl.LazyFrame, column: str, untyped: Collection[str]) -> pl.Expr:
    if column not in untyped or rows.collect_schema()[column] != pl.String:
        return pl.col(column)
    text = rows.select(pl.col(column).unique()).collect().to_series()
    dtype, numbers = typed_keys(text.to_frame(), untyped).dtypes[0], text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count() and text.str.contains(".", literal=True).any():
        dtype = pl.Float64()
    return pl.col(column).str.to_date("%Y-%m-%d") if dtype == pl.Date else pl.col(column).cast(dtype)


@contextmanager
def naming_the_filter(where: object, fault: type[Exception]) -> Iterator[None]:
    try:
        yield
    except fault as error:
        raise InputError(f"Cannot apply the filter {str(where)!r}: {first_line(error)}") from None
