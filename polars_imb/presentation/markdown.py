"""Markdown in which users' text stays text."""

import re
from collections.abc import Mapping, Sequence

import polars as pl

from polars_imb.presentation import cells


def escaped(text: str) -> str:
    # An underscore inside a word is plain already. The colon and "www." would start links.
    return re.sub(r"([\\`*\[\]<>|&~$:!#]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.)", r"\\\1", text)


def table(lines: Sequence[Mapping[str, str]]) -> str:
    """Without the columns that are empty throughout."""
    headings = [name for first in lines[:1] for name in first if any(line[name] for line in lines)]
    rows = [[escaped(line[name]) for name in headings] for line in lines]
    return "".join(
        f"| {' | '.join(row)} |\n"
        for row in [[*map(escaped, headings)], ["---"] * len(headings), *rows]
        if row
    )


def results(found: pl.DataFrame, confidence: float) -> str:
    return table([line.flat() for line in cells.lines_of(found, confidence)])
