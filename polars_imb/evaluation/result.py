"""Lays findings out as the long result table."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

lazy import numpy as np
lazy import polars as pl
lazy from numpy.typing import NDArray

from polars_imb.intervals.methods import NAMES, Interval
from polars_imb.metrics.arrays import Floats

# Texts, each with the segments that it applies to.
type Phrases = list[tuple[NDArray[np.bool], str]]
# One metric of one model, by result column: a text for all segments, phrases, or an array by segment.
type Finding = Mapping[str, str | Phrases | NDArray[Any] | pl.Series | None]


def interval_columns(interval: Interval | None, estimate: Floats) -> Finding:
    if interval is None:
        return {"lower": estimate * np.nan, "upper": estimate * np.nan, "method": None}
    known = ~np.isnan(estimate + interval.lower)
    lower, upper, method = (
        np.where(known, each, np.nan) for each in (interval.lower, interval.upper, interval.method)
    )
    return {
        "lower": lower,
        "upper": upper,
        "method": [(method == code, name) for code, name in enumerate(NAMES)],
    }


def typed_keys(keys: pl.DataFrame, untyped: Collection[str]) -> pl.DataFrame:
    """Text from a file without types becomes whole numbers or dates where that loses nothing: 007 stays."""
    for text in keys.get_columns():
        if text.name in untyped and text.dtype == pl.String:
            for typed in (text.cast(pl.Int64, strict=False), text.str.to_date("%Y-%m-%d", strict=False)):
                if typed.cast(pl.String).equals(text):
                    keys = keys.with_columns(typed)
                    break
    return keys


def lay_out(
    keys: pl.DataFrame,
    grouping: Sequence[str],
    findings: Sequence[Finding],
    columns: Sequence[str],
    segments: NDArray[np.int64],
) -> pl.DataFrame:
    """A row for each of `segments`, in that order, and within it for each finding."""
    each = np.repeat(segments, len(findings))
    stacked = each + np.tile(np.arange(len(findings)), len(segments)) * max(keys.height, 1)
    table = {
        f"by:{name}": column.gather(each) for name, column in zip(grouping, keys.get_columns(), strict=False)
    }
    table["grouping"] = pl.repeat(",".join(grouping), len(each), eager=True)
    for name in columns:
        table[name] = _column([finding.get(name) for finding in findings], max(keys.height, 1), stacked)
    return pl.DataFrame(table)


def joined(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The groupings' tables as one, with the `by` columns first under the user's names."""
    table = tables[0] if len(tables) == 1 else pl.concat(tables, how="diagonal")
    own = [name for name in table.columns if not name.startswith("by:")]
    keys = {name: name.removeprefix("by:") for name in table.columns if name not in own}
    for column, name in keys.items():
        while name in own or (name != column.removeprefix("by:") and name in keys.values()):
            name = f"by_{name}"
        keys[column] = name
    return pl.DataFrame(
        {name: table[column] for column, name in (keys | {name: name for name in own}).items()}
    )


def order_of(keys: pl.DataFrame, untyped: Collection[str]) -> NDArray[np.int64]:
    """Engines sort keys, but only as text if the file had no types."""
    if not set(keys.columns) & set(untyped):
        return np.arange(max(keys.height, 1))
    return keys.select(pl.arg_sort_by(keys.columns, nulls_last=True)).to_series().to_numpy().astype(np.int64)


def _column(values: Sequence[Any], segments: int, order: NDArray[np.int64]) -> pl.Series:
    if isinstance(values[0], np.ndarray):
        return pl.Series(np.concatenate(values)[order], nan_to_null=True)
    if isinstance(values[0], pl.Series):
        return pl.Series(pl.concat(values)).gather(order)
    texts: list[str | None] = []
    codes = []
    for value in values:
        phrases = [(where, text) for where, text in value if where.any()] if isinstance(value, list) else []
        mixture = np.zeros(segments, np.int64)
        for bit, (where, _) in enumerate(phrases):
            mixture[where] += 1 << bit
        codes.append(mixture + len(texts))
        if not isinstance(value, list):
            texts.append(value)
            continue
        for chosen in range(1 << len(phrases)):
            texts.append(
                "; ".join(text for bit, (_, text) in enumerate(phrases) if chosen >> bit & 1) or None
            )
    return pl.Series(texts, dtype=pl.String).gather(np.concatenate(codes)[order])
