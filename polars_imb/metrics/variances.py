"""Closed-form uncertainty: DeLong's variance of the AUC, and the variance of a mean or a proportion.

Weights are sampling weights, so sizes are Kish's effective ones. Deviations are taken from a mean that is
computed first, which avoids cancellation.
"""

from collections.abc import Sequence
from dataclasses import dataclass

lazy import numpy as np

from polars_imb.metrics import cuts
from polars_imb.metrics.algebra import Value, at_least, double, is_defined, only_if, ratio, sqrt, where
from polars_imb.metrics.registry import Analytic
from polars_imb.metrics.request import Request
from polars_imb.metrics.statistics import TOLERANCE, Confusion, Rows, Table, Tally


@dataclass(frozen=True)
class Spread:
    mean: Value
    variance: Value
    size: Value  # effective rows
    fewest: Value  # effective rows in the smaller class, for DeLong; otherwise the size


def analytic_method(request: Request) -> Analytic | None:
    """None for a partial AUC, a cut that depends on the data, or an average of classes."""
    if request.average or request.prices or (request.metric.reads == "confusion" and request.reads_tally):
        return None
    return request.metric.analytic if request.parameters.get("max_fpr", 1) == 1 else None


def can_pair(request: Request) -> bool:
    """Whether two models' values are means over the same rows. Precision's rows depend on the flags."""
    if request.metric.reads != "confusion":
        return True
    counted = denominator(request)
    return (counted.tp, counted.fp) == (counted.fn, counted.tn)


def denominator(request: Request) -> Confusion:
    """Whether each of the four counts is among the rows that a proportion is taken of."""
    return Confusion(*(bool(is_defined(request.apply(Confusion(*cells)))) for cells in np.eye(4)))


def row_value(request: Request, rows: Rows) -> Value:
    """The value whose weighted mean, over the rows where it is defined, is the metric."""
    if request.metric.reads == "row":
        return request.apply(rows.positive, rows.score)
    positive = double(rows.positive)
    return request.apply(cuts.split(positive, 1 - positive, rows.score >= request.threshold))


def placement(t: Tally, positive: Value) -> Value:
    """The share of the other class that a row in this cell is rightly ordered against; ties count half."""
    below = ratio(t.all_neg - t.neg_above + t.neg / 2, t.all_neg)
    return where(positive, below, ratio(t.pos_above - t.pos / 2, t.all_pos))


def spread(requests: Sequence[Request], models: Sequence[Rows], placements: Sequence[Value]) -> Spread:
    """Of one model's metric, or of the second model's minus the first's on the same rows."""
    request, rows = requests[0], models[0]
    delong = request.metric.analytic == "delong"
    values = placements if delong else list(map(row_value, requests, models, strict=True))
    value = rows.table.column("row_value", values[0] if len(values) == 1 else values[1] - values[0])
    if not delong:
        return spread_of_mean(rows.table, value, where(is_defined(value), rows.pos + rows.neg, 0.0))
    pos, neg = spread_of_mean(rows.table, value, rows.pos), spread_of_mean(rows.table, value, rows.neg)
    low, high = request.metric.range
    return Spread(
        only_if(neg.size > 0, pos.mean),
        (pos.variance + neg.variance) * (high - low) ** 2,
        pos.size + neg.size,
        where(pos.size < neg.size, pos.size, neg.size),
    )


def wilson(share: Value, size: Value, z: Value) -> tuple[Value, Value]:
    """Wilson's score interval for a proportion."""
    extra = z * z
    centre = share * size + extra / 2
    margin = z * sqrt(at_least(share * (1 - share), 0.0) * size + extra / 4)
    return (centre - margin) / (size + extra), (centre + margin) / (size + extra)


def spread_of_mean(table: Table, value: Value, mass: Value) -> Spread:
    mass = table.column("counted", mass)
    mean = ratio(table.beside("value_sum", "sum", mass * value), table.beside("mass_sum", "sum", mass))
    deviation = table.column("deviation", mass * (value - mean))
    total = table.reduce("counted_mass", "sum", mass)
    size = table.result(
        "effective_rows", ratio(total * total, table.reduce("squared_mass", "sum", mass * mass))
    )
    squares = table.reduce("squared_deviations", "sum", deviation * deviation)
    variance = only_if(size > 1 + TOLERANCE, ratio(squares * size, total * total * (size - 1)))
    return Spread(table.reduce("mean_value", "max", mean), variance, size, size)
