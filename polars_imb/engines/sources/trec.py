"""Reads TREC runs and qrels: fields split at any white space, with no header."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

lazy import polars as pl

from polars_imb.engines.sources.files import WORKBOOKS, format_of
from polars_imb.errors import InputError, listed


@dataclass(frozen=True)
class Form:
    fields: tuple[str, ...]
    value: str  # the field to read beside the query and the item


QRELS = Form(("query", "iteration", "item", "grade"), "grade")
RUN = Form(("query", "Q0", "item", "rank", "score"), "score")
RANKS = Form(RUN.fields, "rank")


def is_trec(source: Any, form: Form) -> bool:
    """These files have any name. One that may be a table is told by its first line: a header has no
    number."""
    if not isinstance(source, str | os.PathLike) or not (path := Path(source).expanduser()).is_file():
        return False
    if format_of(path) != "csv" or path.suffix.lower() in WORKBOOKS:
        return format_of(path) is None
    return _fields(_lines(path).head(1), form).drop_nulls().height > 0


def read_trec(
    source: Any, form: Form, names: tuple[str, str, str], *, head_only: bool = False
) -> pl.DataFrame:
    """The query, the item and the value, under these names."""
    path = Path(source).expanduser()
    rows = _fields(_lines(path).head(0) if head_only else _lines(path), form)
    if rows[form.value].has_nulls():
        wrong = _lines(path).collect().to_series().filter(rows[form.value].is_null())
        raise InputError(
            f"{str(path)!r} is read as a TREC file, whose lines hold {', '.join(form.fields)}. "
            f"These do not: {listed(wrong.head(6))}."
        )
    return rows.rename(dict(zip(rows.columns, names, strict=True)))


def _lines(path: Path) -> pl.LazyFrame:
    lines = pl.scan_lines(path, glob=False).select(pl.first().str.strip_prefix("\ufeff").str.strip_chars())
    return lines.filter((pl.first() != "") & ~pl.first().str.starts_with("#"))


def _fields(lines: pl.LazyFrame, form: Form) -> pl.DataFrame:
    spaced = pl.first().str.replace_all(r"[ \t]{2,}|\t", " ")
    fields = lines.select(spaced.str.splitn(" ", len(form.fields) + 1).alias("line")).unnest("line")
    named = fields.select(
        pl.nth(form.fields.index(name)).alias(name) for name in ("query", "item", form.value)
    )
    return named.cast({form.value: pl.Float64}, strict=False).collect()
