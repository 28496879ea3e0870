"""Metrics of how much of each class is actual, flagged, and both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

lazy import numpy as np
lazy import polars as pl

from polars_imb.engines.blocks import Dealing
from polars_imb.engines.protocol import Outputs, Reading, View
from polars_imb.errors import InputError
from polars_imb.evaluation.estimates import (
    Estimate,
    Estimates,
    counts_of,
    intervals_from,
    lines_of,
    why_missing,
)
from polars_imb.evaluation.study import Asked, Study
from polars_imb.intervals.classes import ClassReplicates, Marks
from polars_imb.intervals.draws import segment_seeds
from polars_imb.intervals.means import dealt_sums, rows_of_segment
from polars_imb.intervals.replicates import Lines
from polars_imb.intervals.settings import Settings
from polars_imb.metrics.algebra import Value, ratio
from polars_imb.metrics.arrays import Columns, Floats
from polars_imb.metrics.averages import of_class_counts
from polars_imb.metrics.classes import ClassCounts
from polars_imb.metrics.request import Request
from polars_imb.metrics.statistics import Records
from polars_imb.metrics.variances import Spread, analytic_method, denominator

MOST_CELLS = 5_000_000  # classes x segments
_CLASSES_A_RESAMPLING = 100  # this many cost as much to resample as a segment of two classes


@dataclass(frozen=True)
class Members:
    """A column of class numbers or of sets of them. `share` is the part of its row that each member gets."""

    column: str
    share: str | None = None

    def sums(self, view: View, dealing: Dealing | None = None, **powers: int) -> pl.DataFrame:
        """For each class, the sums of these powers of its members' masses."""

        def outputs(rows: Records) -> Outputs:
            mass = rows.weight * rows.column(self.share) if self.share else rows.weight
            of = {0: mass * 0 + 1, 1: mass, 2: mass * mass}
            return {name: rows.table.reduce("term", "sum", of[power]) for name, power in powers.items()}

        return view.reduce_records(outputs, self.column, dealing)


@dataclass(frozen=True)
class Decisions:
    flagged: Members
    hit: Members


def estimate_class_counts(
    study: Study,
    view: View,
    reading: Reading,
    asked: Sequence[Asked],
    classes: Sequence[str],
    actual: Members,
    models: Sequence[Decisions],
) -> Estimates:
    shape, counts = (len(classes), view.counts.height), counts_of(view, reading)
    if shape[0] * shape[1] > MOST_CELLS:
        raise InputError(
            f"{shape[0]:,} classes in {shape[1]:,} segments is past the limit of {MOST_CELLS:,} pairs. "
            "Use fewer segments."
        )

    def dense(members: Members, **powers: int) -> Floats:
        sums, table = members.sums(view, None, **powers), np.zeros((len(powers), *shape))
        table[:, sums["class"].to_numpy(), sums["segment"].to_numpy()] = sums.select(*powers).to_numpy().T
        return table

    def class_counts(model: Decisions, support: Floats, total: Floats, power: int) -> ClassCounts:
        [flagged], [hit] = dense(model.flagged, mass=power), dense(model.hit, mass=power)
        return ClassCounts(Columns(), support, flagged, hit, total[None], len(classes))

    support, rows = dense(actual, mass=1, rows=0)
    by_model = [class_counts(model, support, counts["total_weight"], 1) for model in models]
    found = []
    for each in asked:
        request = each.request
        with np.errstate(divide="ignore", invalid="ignore"):
            values = np.array([of_class_counts(request, model) for model in by_model])
        threshold = None if request.cut is None else np.full(1, request.cut.value)
        own = counts | {"positives": rows} if request.is_by_class else counts
        names = classes if request.is_by_class else None
        found.append(Estimate(each, values, own, why_missing(each, values, view), threshold, names))
    lines = lines_of(found)

    def spreads() -> dict[int, Spread]:
        if len(models) > 1:
            return {}
        [squares], overall = dense(actual, mass=2), np.zeros(shape[1])
        sums = view.reduce_records(
            lambda rows: {"mass": rows.table.reduce("term", "sum", rows.weight * rows.weight)}
        )
        overall[sums["segment"].to_numpy()] = sums["mass"].to_numpy()
        squared = class_counts(models[0], squares, overall, 2)
        return {
            number: _spread(request, values[0], by_model[0], squared)
            for number, (request, values) in enumerate(zip(lines.requests, lines.by_request, strict=True))
            if analytic_method(request)
        }

    intervals = intervals_from(
        view,
        reading,
        lines,
        study.settings,
        lambda settings: _replicates(view, lines, len(classes), actual, models, settings),
        spreads,
        max(1, len(classes) // _CLASSES_A_RESAMPLING),
    )
    return Estimates(view.keys, found, intervals)


def _spread(request: Request, share: Floats, masses: ClassCounts, squares: ClassCounts) -> Spread:
    def counted(counts: ClassCounts) -> Value:
        if not request.is_by_class:
            return counts.total
        return sum(
            cell * used for cell, used in zip(counts.each.cells, denominator(request).cells, strict=True)
        )

    with np.errstate(divide="ignore", invalid="ignore"):
        size = ratio(counted(masses) ** 2, counted(squares))
        return Spread(share, ratio(share * (1 - share), size - 1), size, size)


def _replicates(
    view: View, lines: Lines, classes: int, actual: Members, models: Sequence[Decisions], settings: Settings
) -> Callable[[int], ClassReplicates]:
    dealing = Dealing(seeds=segment_seeds(settings.seed, view.keys))
    blocks = dealt_sums(view, dealing, settings, lambda _: {})
    columns = [actual, *(members for model in models for members in (model.flagged, model.hit))]
    sums = [members.sums(view, dealing, mass=1) for members in columns]

    def of_segment(segment: int) -> ClassReplicates:
        draws, dealt = blocks(segment)
        first, *marks = (Marks.of(rows_of_segment(each, segment), dealt) for each in sums)
        pairs = list(zip(marks[::2], marks[1::2], strict=True))
        mass = dealt["mass"].to_numpy()
        return ClassReplicates(first, pairs, mass, classes, draws, lines, segment, settings.replicates)

    return of_segment
