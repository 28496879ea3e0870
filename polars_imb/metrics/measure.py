"""Applies a request to an engine's statistics."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from polars_imb.metrics import cuts
from polars_imb.metrics.algebra import Value, only_if, ratio
from polars_imb.metrics.request import Request
from polars_imb.metrics.statistics import Confusion, Masses, Rows, Tally


@dataclass(frozen=True)
class Measured:
    estimate: Value
    threshold: Value = None  # where the cut chose one


def measure(requests: Sequence[Request], statistics: Masses) -> list[Measured]:
    """Requests with the same cut share its counts."""
    flagged: dict[object, cuts.Flagged] = {}
    measured = []
    for request in requests:
        if request.metric.reads == "confusion":
            shared = id(request) if request.cut and request.cut.kind == "best" else request.cut
            if shared not in flagged:
                flagged[shared] = flag(request, statistics)
            counts = flagged[shared].counts
            measured.append(
                Measured(only_if(counts.total > 0, request.apply(counts)), flagged[shared].threshold)
            )
        elif isinstance(statistics, Rows):
            measured.append(Measured(_weighted_mean(request, statistics)))
        else:
            value = request.apply(statistics)
            # A median is a score, which the bootstrap's bins must be fine around, as around a cut.
            measured.append(Measured(value, value if request.metric.reads == "error_sizes" else None))
    return measured


def flag(request: Request, statistics: Masses) -> cuts.Flagged:
    cut = request.cut
    if cut is None or cut.kind == "threshold":
        return cuts.at_flags(statistics, statistics.score >= request.threshold)
    assert isinstance(statistics, Tally)
    if cut.is_top:
        return cuts.at_top(statistics, cut)
    if cut.kind == "best":
        each, nothing = statistics.at_each_cell, cuts.at_nothing(statistics)
        return cuts.at_best(statistics, merit(request, each), merit(request, nothing))
    return cuts.under_limit(statistics, cut)


def merit(request: Request, counts: Confusion) -> Value:
    """The metric, signed so that higher is better."""
    value = request.apply(counts)
    return -value if request.metric.better == "lower" else value


def _weighted_mean(request: Request, rows: Rows) -> Value:
    table, name = rows.table, request.metric.name
    total = table.reduce(f"{name}_sum", "sum", rows.weight * request.apply(rows.positive, rows.score))
    mean = ratio(total, table.reduce("total_mass", "sum", rows.pos + rows.neg))
    if request.metric.needs is None:
        return mean
    lowest, highest = table.reduce("lowest", "min", rows.score), table.reduce("highest", "max", rows.score)
    if request.metric.needs == "probability":
        return only_if((lowest >= 0) & (highest <= 1), mean)
    return only_if((lowest > -math.inf) & (highest < math.inf), mean)
