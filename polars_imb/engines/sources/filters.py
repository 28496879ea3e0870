"""Keeps the rows that meet a condition: a Polars expression, or text in Polars' dialect of SQL."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager

lazy import polars as pl

from polars_imb.engines.sources.names import typed_keys
from polars_imb.engines.sources.needs import Need
from polars_imb.errors import InputError, first_line
lazy from polars_imb.engines.sources.times import read_times

_DAY_OR_MONTH = r"(\d\d?|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)[-/., ]+"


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
    named = {need.name: _typed(rows, need, where, untyped) for need in needs_of(where)}
    read = rows.select(*(pl.col(name).alias(hidden) for name, hidden in own.items()), **named)
    # Only a whole query knows the types, which tell it to read '2026-01-31' as a date.
    read = read.sql(f"SELECT * FROM self WHERE {where}") if isinstance(where, str) else read.filter(where)
    return read.select(pl.col(hidden).alias(name) for name, hidden in own.items())


def none_kept(where: str | pl.Expr, rows: int) -> InputError:
    return InputError(f"None of the {rows:,} rows meets the filter {str(where)!r}.")


def _typed(rows: pl.LazyFrame, need: Need, where: str | pl.Expr, untyped: Collection[str]) -> pl.Expr:
    if (column := need.alias) not in untyped or rows.collect_schema()[column] != pl.String:
        return pl.col(column)
    text = rows.select(pl.col(column).unique()).collect().to_series()
    dtype = typed_keys(text.to_frame(), untyped).dtypes[0]
    if dtype == pl.Date:
        return pl.col(column).str.to_date("%Y-%m-%d")
    if _holds_dates(text, where):
        times = read_times(text, need.name, None, "To filter by it, save it as in 2026-03-31.")
        return pl.col(column).replace_strict(text, times, return_dtype=times.dtype)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count() and text.str.contains(".", literal=True).any():
        dtype = pl.Float64()
    return pl.col(column).cast(dtype)


def _holds_dates(text: pl.Series, where: str | pl.Expr) -> bool:
    """As text, they would compare by their first digit. 1.2.10 is a version unless the filter has a date."""
    year = r"\d{2,4}" if re.search(r"\d{4}-\d\d-\d\d", str(where)) else r"\d{4}"
    date = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_DAY_OR_MONTH * 2}{year}"
    return bool(text.str.contains(rf"^\s*({date})([T ]\d.*)?\s*$").any())


@contextmanager
def naming_the_filter(where: object, fault: type[Exception]) -> Iterator[None]:
    try:
        yield
    except fault as error:
        raise InputError(f"Cannot apply the filter {str(where)!r}: {first_line(error)}") from None
