"""Brings text files and workbooks into the one form that Polars reads: delimited UTF-8."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

lazy import bs4
lazy import pyarrow as pa
lazy import python_calamine

from polars_imb.engines.sources.files import WORKBOOKS
from polars_imb.engines.sources.names import folded
from polars_imb.engines.sources.needs import Need
from polars_imb.errors import InputError, listed

TITLE_LINES = 100
_HEAD = 1 << 22  # bytes, in which a header must lie
_PIECE = 1 << 16


def as_utf8(path: Path, needs: Sequence[Need], *, head_only: bool) -> bytes | Path:
    """The file itself, if it has that form already."""
    if path.suffix.lower() in WORKBOOKS:
        return _sheet(path, needs)
    if not head_only and _is_utf8(path):
        return path
    with pa.input_stream(path) as stream:
        data: bytes = stream.read(_HEAD if head_only else None)
    text = bs4.UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text[:4]:
        raise InputError(
            f"{str(path)!r} is not text, or is UTF-16 without a byte order mark. Save it as UTF-8."
        )
    return (text if "\n" in text else text.replace("\r", "\n")).encode()


def _is_utf8(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    try:
        with path.open(encoding="utf-8", newline="") as file:
            head = file.read(_PIECE)
            while file.read(_PIECE):
                pass
    except UnicodeDecodeError:
        return False
    return "\n" in head.strip() and "\0" not in head


def _sheet(path: Path, needs: Sequence[Need]) -> bytes:
    """The one that names most of the wanted columns."""
    try:
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
                for name in book.sheet_names
            }
    except python_calamine.CalamineError as error:
        raise InputError(f"Cannot read the workbook {str(path)!r}: {error}") from None
    wanted = {folded(need.name) for need in needs}
    fits = {
        name: max(len(wanted & {folded(str(cell)) for cell in row}) for row in rows[:TITLE_LINES])
        for name, rows in sheets.items()
        if rows
    }
    best = [name for name, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1:
        raise InputError(
            f"In {str(path)!r}, the sheets {listed(best)} could each be the table. Save one on its own."
        )
    text = io.StringIO()
    # A workbook has no whole numbers.
    csv.writer(text).writerows(
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
        for name in best
        for row in sheets[name]
    )
    return text.getvalue().encode()
