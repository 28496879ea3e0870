"""Lays findings out as the long result table."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

lazy import numpy as np
lazy import polars as pl
lazy from numpy.typing import NDArray

from polars_imb.engines.sources.names import typed_keys
from polars_imb.intervals.methods import NAMES, Interval
from polars_imb.metrics.arrays import Floats

# Texts, each with the segments that it applies to.
type Phrases = list[tuple[NDArray[np.bool], str]]
# One metric of one model, by result column. Arrays broadcast to the shape of `estimate`: lines x segments.
type Finding = Mapping[str, Any]

_COUNTS = ("n", "baseline_n", "positives", "baseline_positives", "dropped")


@dataclass(frozen=True)
class Texts:
    choices: Sequence[str | None]
    chosen: NDArray[np.int64]

    @classmethod
    def by_line(cls, texts: Sequence[str] | None) -> Texts | None:
        return None if texts is None else cls(texts, np.arange(len(texts))[:, None])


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


def in_order(
    keys: pl.DataFrame,
    untyped: frozenset[str],
    grouping: Sequence[str],
    findings: Mapping[tuple[int, int], Finding],
    columns: Sequence[str],
) -> pl.DataFrame:
    """Every segment's findings, which are keyed by the places of their model and their metric."""
    keys = typed_keys(keys, untyped)
    return lay_out(
        keys, grouping, [findings[key] for key in sorted(findings)], columns, order_of(keys, untyped)
    )


def lay_out(
    keys: pl.DataFrame,
    grouping: Sequence[str],
    findings: Sequence[Finding],
    columns: Sequence[str],
    segments: NDArray[np.int64],
) -> pl.DataFrame:
    """A row for each of `segments`, in that order, and within it for each line of each finding."""
    shapes = [np.shape(finding["estimate"]) for finding in findings]
    lines = sum(height for height, _ in shapes)
    each = np.repeat(segments, lines)
    stacked = each + np.tile(np.arange(lines), len(segments)) * max(keys.height, 1)
    table = pl.DataFrame(
        {name: _column([one.get(name) for one in findings], shapes, stacked) for name in columns}
    )
    for name in (name for name in _COUNTS if name in table and table[name].dtype != pl.Int64):
        table = table.cast({name: pl.Int64})
    return with_keys(keys[each] if keys.width else keys, grouping, table)


def with_keys(keys: pl.DataFrame, grouping: Sequence[str], table: pl.DataFrame) -> pl.DataFrame:
    named = [column.rename(f"by:{name}") for name, column in zip(grouping, keys.get_columns(), strict=False)]
    grouped = pl.Series("grouping", [",".join(grouping)]).new_from_index(0, table.height)
    return pl.DataFrame([*named, grouped, *table.get_columns()])


def joined(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The groupings' tables as one, with the `by` columns first under the user's names."""
    table = tables[0] if len(tables) == 1 else pl.concat(tables, how="diagonal")
    own = [name for name in table.columns if not name.startswith("by:")]
    keys = {name: name.removeprefix("by:") for name in table.columns if name not in own}
    for column, name in keys.items():
        while name in own or (name != column.removeprefix("by:") and name in keys.values()):
            name = f"by_{name}"
        keys[column] = name
    return table[[*keys, *own]].rename(keys) if keys else table


def order_of(keys: pl.DataFrame, untyped: Collection[str]) -> NDArray[np.int64]:
    """Engines sort keys, but only as text if the file had no types."""
    if not set(keys.columns) & set(untyped):
        return np.arange(max(keys.height, 1))
    return keys.select(pl.arg_sort_by(keys.columns, nulls_last=True)).to_series().to_numpy().astype(np.int64)


def _column(values: Sequence[Any], shapes: Sequence[tuple[int, ...]], order: NDArray[np.int64]) -> pl.Series:
    def stacked(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
        whole, line = np.empty((sum(shape[0] for shape in shapes), shapes[0][1]), np.result_type(*arrays)), 0
        for array, (height, _) in zip(arrays, shapes, strict=True):
            whole[line : (line := line + height)] = array
        return whole.take(order)

    if isinstance(values[0], np.ndarray):
        return pl.Series(stacked(values), nan_to_null=True)
    texts: list[str | None] = []
    codes = []
    for own in map(_as_texts, values):
        codes.append(own.chosen + len(texts))
        texts += own.choices
    return pl.Series(texts, dtype=pl.String)[stacked(codes)]


def _as_texts(value: str | Phrases | Texts | None) -> Texts:
    if not isinstance(value, list):
        return value if isinstance(value, Texts) else Texts([value], np.zeros(1, np.int64))
    phrases = [(where, text) for where, text in value if where.any()]
    mixture = sum((where * (1 << bit) for bit, (where, _) in enumerate(phrases)), np.zeros(1, np.int64))
    mixed = (
        "; ".join(text for bit, (_, text) in enumerate(phrases) if chosen >> bit & 1) or None
        for chosen in range(1 << len(phrases))
    )
    return Texts([*mixed], mixture)
