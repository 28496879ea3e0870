"""Reads TREC runs and qrels: fields split at any white space, with no header."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

lazy import polars as pl

from polars_imb.engines.sources.files import format_of
from polars_imb.errors import InputError, listed


@dataclass(frozen=True)
class Form:
    fields: tuple[str, ...]
    value: str  # the field to read beside the query and the item

    @property
    def pattern(self) -> str:
        wanted = {"query", "item", self.value}
        fields = ("([^ \t]+)" if name in wanted else "[^ \t]+" for name in self.fields)
        return "^\ufeff?[ \t]*" + "[ \t]+".join(fields)


QRELS = Form(("query", "iteration", "item", "grade"), "grade")
RUN = Form(("query", "Q0", "item", "rank", "score"), "score")
RANKS = Form(RUN.fields, "rank")


def is_trec(source: Any, form: Form) -> bool:
    """These files have any name. One that may be a table is told by its first line: a header has no
    number."""
    if not isinstance(source, str | os.PathLike) or not (path := Path(source).expanduser()).is_file():
        return False
    if format_of(path) != "csv":
        return format_of(path) is None
    first = _lines(path).head(1).collect().to_series()
    fields = re.match(form.pattern, first.item()) if len(first) else None
    return fields is not None and pl.Series([fields[3]]).cast(pl.Float64, strict=False).is_not_null().item()


def read_trec(source: Any, form: Form, names: tuple[str, str, str]) -> pl.DataFrame:
    """The query, the item and the value, under these names."""
    path, value = Path(source).expanduser(), pl.col("value").str.strip_chars_end("\r")
    fields = pl.first().str.extract_groups(form.pattern).struct.rename_fields(["query", "item", "value"])
    rows = (
        _lines(path)
        .select(fields.struct.unnest())
        .with_columns(value.cast(pl.Float64, strict=False))
        .collect()
    )
    if rows["value"].has_nulls():
        wrong = _lines(path).collect().to_series().filter(rows["value"].is_null())
        raise InputError(
            f"{str(path)!r} is read as a TREC file, whose lines hold {', '.join(form.fields)}. "
            f"These do not: {listed(wrong.head(6))}."
        )
    return rows.rename(dict(zip(rows.columns, names, strict=True)))


def _lines(path: Path) -> pl.LazyFrame:
    line = pl.first().str.strip_chars_start(" \t\r\ufeff")
    return pl.scan_lines(path, glob=False).filter((line != "") & ~line.str.starts_with("#"))
