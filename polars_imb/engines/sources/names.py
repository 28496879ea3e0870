"""Finds the columns that a user named, and the types of those that a file left as text."""

from collections.abc import Collection, Sequence

lazy import polars as pl

from polars_imb.engines.sources.needs import Need
from polars_imb.errors import InputError, listed, nearest


def positions(needs: Sequence[Need], columns: Sequence[str]) -> dict[str, int]:
    """By alias."""
    present = set(map(folded, columns))
    return {
        need.alias: _position(need.name, columns)
        for need in needs
        if not need.optional or folded(need.name) in present
    }


def _position(name: str, columns: Sequence[str]) -> int:
    """The exact name if there is one; otherwise the one that differs only in case or outer spaces."""
    for matches in (lambda other: other == name, lambda other: folded(other) == folded(name)):
        found = [at for at, column in enumerate(columns) if matches(column)]
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(f"{name!r} could mean any of the columns {listed(columns[at] for at in found)}.")
    raise InputError(f"There is no column {name!r}. {nearest(name, columns)}")


def folded(name: str) -> str:
    return name.strip().casefold()


def typed_keys(keys: pl.DataFrame, untyped: Collection[str]) -> pl.DataFrame:
    """Text from a file without types becomes whole numbers or dates where that loses nothing: 007 stays."""
    for text in keys.get_columns():
        if text.name in untyped and text.dtype == pl.String:
            for typed in (text.cast(pl.Int64, strict=False), text.str.to_date("%Y-%m-%d", strict=False)):
                if typed.cast(pl.String).equals(text):
                    keys = keys.with_columns(typed)
                    break
    return keys
