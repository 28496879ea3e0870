"""Writes results in the chosen format, to standard output or whole to a file."""

import io
import sys
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from polars_imb.command_line import terminal
from polars_imb.command_line.arguments import Format, Output
from polars_imb.engines.sources.files import local_files
from polars_imb.errors import InputError, listed
from polars_imb.presentation import markdown
from polars_imb.saving import replace_file

_BY_ENDING: dict[str, Format] = {
    ".txt": "table", ".json": "json", ".csv": "csv", ".parquet": "parquet", ".md": "markdown",
}  # fmt: skip


def checked_format(output: Output, inputs: Sequence[str], default: Format = "table") -> Format:
    """Refuses, before any work is done, an output that cannot or must not be written."""
    path = output.output
    if path is None:
        if output.format == "parquet" and sys.stdout.isatty():
            raise InputError("Parquet is not for a terminal. Name a file with --output.")
        return output.format or default
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"--output must name a file in a folder that exists, not {str(path)!r}.")
    if path.exists() and any(map(path.samefile, local_files(inputs))):
        raise InputError(f"--output would overwrite the input {str(path)!r}. Name another file.")
    chosen = output.format or _BY_ENDING.get(path.suffix.lower())
    if chosen is None:
        raise InputError(f"Give --format, or end the output's name in one of {listed(_BY_ENDING)}.")
    return chosen


def write(results: pl.DataFrame, format: Format, path: Path | None, confidence: float) -> None:
    if path is None and format == "table":
        terminal.show_results(results, confidence)
        return
    content = _encoded(results, format, confidence)
    if path is None:
        sys.stdout.buffer.write(content)
        sys.stdout.flush()
    else:
        replace_file(path, content)


def _encoded(results: pl.DataFrame, format: Format, confidence: float) -> bytes:
    match format:
        case "parquet":
            results.write_parquet(binary := io.BytesIO())
            return binary.getvalue()
        case "json":
            # JSON has no infinity, and null means undefined. The largest double stands in.
            marked = results.with_columns(pl.selectors.float().clip(-sys.float_info.max, sys.float_info.max))
            return marked.write_json().encode() + b"\n"
        case "csv":
            return _inert(results).write_csv().encode()
        case "markdown":
            return markdown.results(results, confidence).encode()
        case "table":
            terminal.show_results(results, confidence, text := io.StringIO())
            return text.getvalue().encode()


def _inert(results: pl.DataFrame) -> pl.DataFrame:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""

    def inert(text: pl.Series) -> pl.Series:
        text = text.cast(pl.String)
        is_number = text.str.contains(r"^[-+]?[\d.,]+([eE][-+]?\d+)?$")
        return text.zip_with(is_number, text.str.replace(r"^(\s*[=+\-@]|[\t\r])", "'$1"))

    texts = results.select(pl.selectors.string(include_categorical=True) | pl.selectors.enum())
    safe = results.with_columns(map(inert, texts.get_columns()))
    return safe.rename(dict(zip(safe.columns, inert(pl.Series(safe.columns)), strict=True)))
