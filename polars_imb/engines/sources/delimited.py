"""Reads a CSV file as people save it. Every field is read as text, so nothing rests on a sample of rows."""

import csv
import io
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

lazy import polars as pl

from polars_imb.engines.sources.decoding import TITLE_LINES, as_utf8
from polars_imb.engines.sources.names import folded, positions
from polars_imb.engines.sources.needs import Need
from polars_imb.errors import InputError, listed

_SEPARATORS = ",;\t|"
_MISSING = ["", "na", "n/a", "#n/a", "null", "none", "nan", "\\n"]


def read_delimited(
    path: Path, needs: Sequence[Need], partitions: Sequence[pl.Expr], *, head_only: bool
) -> pl.DataFrame:
    text, separator = read_text(path, needs, head_only=head_only)
    table = text.with_columns(partitions)
    columns = table.collect_schema().names()
    chosen = positions(needs, columns)
    needs = [need for need in needs if need.alias in chosen]
    for column in (columns[at] for at in chosen.values()):
        if f"{column}_duplicated_0" in columns:
            raise InputError(f"{str(path)!r} has two columns named {column!r}. Rename one.")
    rows = table.select(**{alias: pl.nth(at) for alias, at in chosen.items()}).collect()
    numbers = [rows[need.alias] for need in needs if need.kind == "number"]
    decimal_comma = separator == ";" and any(
        column.str.contains(",", literal=True).any() for column in numbers
    )
    return pl.DataFrame([_typed(rows[need.alias], need, decimal_comma) for need in needs])


def read_text(path: Path, needs: Sequence[Need], *, head_only: bool) -> tuple[pl.LazyFrame, str]:
    """Every column as it is written, and the separator."""
    data = as_utf8(path, needs, head_only=head_only)
    if isinstance(data, bytes) and (not data or data.isspace()):
        raise InputError(f"{str(path)!r} is empty.")
    title_lines, separator = _header(data, needs)
    text = pl.scan_csv(data, separator=separator, skip_lines=title_lines, infer_schema=False, glob=False)
    # Looking at every column also makes Polars refuse a row with too many fields, which it would else cut.
    return text.clear() if head_only else text.filter(_is_filled()), separator


def _header(data: bytes | Path, needs: Sequence[Need]) -> tuple[int, str]:
    """The header is the first line to name the most wanted columns. That also tells its separator."""
    wanted = {folded(need.name) for need in needs}
    with data.open("rb") if isinstance(data, Path) else io.BytesIO(data) as file:
        lines = [line.decode("utf-8-sig") for line in islice(file, TITLE_LINES)]

    def fit(choice: tuple[int, str]) -> tuple[int, int, int]:
        line = lines[choice[0]].replace("\r", "")[: csv.field_size_limit()]
        fields = next(csv.reader([line], delimiter=choice[1]))
        # With no name to look for, a title is told by having fewer fields.
        return len(wanted & set(map(folded, fields))) if wanted else len(fields), -choice[0], len(fields)

    return max(((number, separator) for number in range(len(lines)) for separator in _SEPARATORS), key=fit)


def _is_filled() -> pl.Expr:
    # The first character nearly always settles it, and Polars then skips the other branch.
    begins_plainly = pl.first().is_between(pl.lit("!"), pl.lit("~"))
    return pl.when(begins_plainly).then(True).otherwise(pl.any_horizontal(pl.all().str.strip_chars() != ""))


def _typed(text: pl.Series, need: Need, decimal_comma: bool) -> pl.Series:
    if need.kind == "key":
        return text.str.strip_chars().replace("", None)
    if need.kind != "number":
        missing = _missing(text.unique())
        if need.kind == "class":  # among many classes, "none" is usually one of them
            missing = missing.filter(missing.str.strip_chars().str.to_lowercase() != "none")
        return text.set(text.is_in(missing.implode()), None) if len(missing) else text
    # Beside decimal commas a point may mark thousands, so it becomes a comma, which is refused.
    spelled = text.str.replace_many([",", "."], [".", ","]) if decimal_comma else text
    numbers = spelled.to_frame().lazy().cast(pl.Float64, strict=False).collect().to_series()  # on every core
    if numbers.null_count() > text.null_count():
        numbers = spelled.str.strip_chars().cast(pl.Float64, strict=False)
        unread = text.filter(numbers.is_null()).drop_nulls().unique(maintain_order=True)
        unread = unread.filter(~unread.is_in(_missing(unread).implode()))
        if len(unread):
            raise InputError(
                f"Column {need.name!r} must hold numbers, but holds {listed(unread.head(6))}. Write them as "
                "1234.5, or as 1234,5 throughout a file that is separated by semicolons."
            )
    return numbers


def _missing(values: pl.Series) -> pl.Series:
    return values.filter(values.str.strip_chars().str.to_lowercase().is_in(_MISSING))
