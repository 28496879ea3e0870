"""Finds the columns that a user named."""

from collections.abc import Sequence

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
