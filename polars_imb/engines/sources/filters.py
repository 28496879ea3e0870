"""Keeps the rows that meet a condition: a Polars expression, or text in Polars' dialect of SQL."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

lazy import polars as pl

from polars_imb.engines.sources.names import typed_keys
from polars_imb.engines.sources.needs import Need
from polars_imb.errors import InputError


def needs_of(where: str | pl.Expr) -> list[Need]:
    with naming_the_filter(where, pl.exceptions.PolarsError):
        names = (pl.sql_expr(where) if isinstance(where, str) else where).meta.root_names()
    return [Need(name, "key", f"where{number}") for number, name in enumerate(dict.fromkeys(names))]


def filtered(frame: pl.DataFrame, where: str | pl.Expr, untyped: Collection[str]) -> pl.DataFrame:
    names = {need.alias: need.name for need in needs_of(where)}
    read = typed_keys(frame.select(*names), untyped)
    for text in (each for each in read if each.name in untyped and each.dtype == pl.String):
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.null_count() == text.null_count() and text.str.contains(".", literal=True).any():
            read = read.with_columns(numbers)
    read = read.rename(names)
    with naming_the_filter(where, pl.exceptions.PolarsError):
        # Only a whole query knows the types, which tell it to read '2026-01-31' as a date.
        kept = read.sql(f"SELECT {where} FROM self") if isinstance(where, str) else read.select(where)
        rows = frame.filter(kept.to_series())
    if rows.is_empty() and frame.height:
        raise InputError(f"None of the {frame.height:,} rows meets the filter {str(where)!r}.")
    return rows


@contextmanager
def naming_the_filter(where: object, fault: type[Exception]) -> Iterator[None]:
    try:
        yield
    except fault as error:
        raise InputError(f"Cannot apply the filter {str(where)!r}: {str(error).partition('\n')[0]}") from None
