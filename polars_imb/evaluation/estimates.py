"""What a task finds for some of the metrics, and how their intervals are then made."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

lazy import numpy as np
lazy import polars as pl
lazy from numpy.typing import NDArray

from polars_imb.engines.protocol import Reading, View
from polars_imb.evaluation.result import Phrases
from polars_imb.evaluation.study import Asked
from polars_imb.intervals.analytic import ClosedForms
from polars_imb.intervals.methods import Interval
from polars_imb.intervals.replicates import Lines, Replicates
from polars_imb.intervals.resampled import Resampler
from polars_imb.intervals.settings import Settings
from polars_imb.metrics.arrays import Floats
from polars_imb.metrics.variances import Spread

# For each segment, the position of the segment that it is set against. None compares models, or nothing.
type Baselines = NDArray[np.int64] | None
type Intervals = Callable[[Baselines], Sequence[Interval | None]]


@dataclass(frozen=True)
class Estimate:
    """One metric. It has a line for each of `classes`, or else one. Arrays end in lines x segments."""

    asked: Asked
    values: Floats  # by model
    counts: Mapping[str, NDArray[Any]]
    notes: Phrases
    threshold: Floats | None = None  # of the first model
    classes: Sequence[str] | None = None


@dataclass(frozen=True)
class Estimates:
    keys: pl.DataFrame
    each: Sequence[Estimate]
    intervals: Intervals | None  # None if none are wanted


@dataclass(frozen=True)
class Evaluator:
    """An opened source. `estimates` takes the positions of one or two models, and a grouping."""

    estimates: Callable[[Sequence[int], Sequence[str]], Iterable[Estimates]]
    untyped: frozenset[str]


def counts_of(view: View, reading: Reading) -> dict[str, NDArray[Any]]:
    counts = {column.name: column.to_numpy() for column in view.counts}
    return counts if reading.label else counts | {"positives": counts["n"] * np.nan}


def why_missing(asked: Asked, values: Floats, view: View, explained: Any = False) -> Phrases:
    empty = view.counts["total_weight"].to_numpy() == 0
    missing = np.isnan(values).any(axis=0) & ~(empty | explained)
    return [(empty, "no usable rows"), (missing, asked.request.metric.undefined)]


def lines_of(each: Sequence[Estimate]) -> Lines:
    return Lines([one.asked.request for one in each], [one.values for one in each])


def intervals_from(
    view: View,
    reading: Reading,
    lines: Lines,
    settings: Settings | None,
    replicates: Callable[[Settings], Callable[[int], Replicates]],
    spreads: Callable[[], Mapping[int, Spread]],
    cost: int = 1,
) -> Intervals | None:
    """`cost` is the work of resampling a segment, as a multiple of the usual."""
    if settings is None:
        return None

    def intervals(baselines: Baselines) -> Sequence[Interval | None]:
        if lines.requests and settings.resamples(view.counts.height, cost):
            return Resampler(view, lines, replicates(settings), settings).intervals(baselines)
        known = spreads() if reading.cluster is None else {}
        return ClosedForms(lines.requests, lines.by_request, known, settings).intervals(baselines)

    return intervals


def with_intervals(found: Estimates, baselines: Baselines) -> Iterable[tuple[Estimate, Interval | None]]:
    intervals = [None] * len(found.each) if found.intervals is None else found.intervals(baselines)
    return zip(found.each, intervals, strict=True)


def interval_notes(
    found: Estimates, one: Estimate, interval: Interval | None, value: Floats, method: str | None
) -> Phrases:
    known = ~np.isnan(value)
    if found.intervals is None:
        return []
    if reason := one.asked.request.metric.no_interval:
        return [(known, f"no interval: {reason}")]
    if interval is None and method == "auto":
        return [(known, "no interval: too many segments to resample, and no closed form")]
    if interval is None:
        return [(known, "no analytic interval for this metric")]
    flat = interval.upper - interval.lower <= 1e-10 * np.abs(value)
    return [
        (known & np.isnan(interval.lower), "no interval: too few rows, or they do not vary"),
        (known & flat, "zero width: this method cannot see the uncertainty here"),
    ]
