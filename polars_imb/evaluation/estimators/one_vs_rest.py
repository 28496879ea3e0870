"""Metrics of each class's scores against the other classes, and their macro and weighted averages."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

lazy import numpy as np

from polars_imb.engines.protocol import Engine, Reading, View
from polars_imb.evaluation.estimates import Baselines, Estimate, Estimates, counts_of, lines_of, why_missing
from polars_imb.evaluation.estimators import tallies
from polars_imb.evaluation.study import Asked, Study
from polars_imb.intervals.analytic import ClosedForms, binary_spreads
from polars_imb.intervals.averaged import AveragedReplicates, Kept, average_classes
from polars_imb.intervals.binary import BinaryReplicates, binary_replicates
from polars_imb.intervals.methods import Interval
from polars_imb.intervals.replicates import Lines
from polars_imb.intervals.resampled import Resampler
from polars_imb.intervals.settings import Settings
from polars_imb.metrics.arrays import Floats
from polars_imb.metrics.request import Request
from polars_imb.metrics.spelling import parse


@dataclass(frozen=True)
class _Classes:
    """Views are made as they are needed, so that memory holds one class's at a time."""

    engine: Engine
    readings: Sequence[Reading]
    view_of: Callable[[Reading], View]
    requests: Sequence[Request]
    values: Floats  # classes x models x requests x segments
    cuts: Floats


def estimate_one_vs_rest(
    study: Study,
    engine: Engine,
    readings: Sequence[Reading],
    view_of: Callable[[Reading], View],
    asked: Sequence[Asked],
    names: Sequence[str],
) -> Estimates:
    requests = list(dict.fromkeys(replace(each.request, average=None) for each in asked))
    places = [requests.index(replace(each.request, average=None)) for each in asked]
    requests += [parse("prevalence")] if any(each.request.average for each in asked) else []
    reduced, positives = [], []
    for reading in readings:
        view = view_of(reading)
        if study.settings is not None:
            study.settings.resamples(view.counts.height, len(readings))
        reduced.append(tallies.reduce_models(view, tallies.as_read(engine, reading, requests)))
        positives.append(view.counts["positives"].to_numpy())
    classes = _Classes(engine, readings, view_of, requests, *np.stack(reduced, axis=1))
    counts, found = counts_of(view, replace(reading, label=None)), []
    for each, place in zip(asked, places, strict=True):
        values, cuts = (np.swapaxes(array[:, :, place], 0, 1) for array in (classes.values, classes.cuts))
        if each.request.is_by_class:
            notes = tallies.notes(each, values, cuts, view, np.array(positives))
            threshold = tallies.threshold(each.request, reading.models[0], cuts[0])
            found.append(
                Estimate(each, values, counts | {"positives": np.array(positives)}, notes, threshold, names)
            )
            continue
        with np.errstate(divide="ignore", invalid="ignore"):
            average = average_classes([each.request], classes.values[:, :, [place, -1]])
        known, lacking = ~np.isnan(average).any(axis=0), classes.values[:, 0, -1] == 0
        notes = [
            *why_missing(each, average, view),
            (known & lacking.any(axis=0), "classes with no positive row are left out"),
            (
                known & (np.isnan(values).any(axis=0) & ~lacking).any(axis=0),
                "some classes' values are undefined",
            ),
            (known & each.request.is_searched, "cuts chosen on these rows"),
        ]
        found.append(Estimate(each, average, counts, notes))
    settings = study.settings
    return Estimates(
        view.keys, found, partial(_intervals, classes, found, places, settings) if settings else None
    )


def _intervals(
    classes: _Classes,
    found: Sequence[Estimate],
    places: Sequence[int],
    settings: Settings,
    baselines: Baselines,
) -> list[Interval | None]:
    count = len(classes.readings)
    resamples = settings.resamples(classes.values.shape[3], count)
    averages = {number: each for number, each in enumerate(found) if each.asked.request.average}
    kept: defaultdict[int, list[Kept]] = defaultdict(list)

    def of_class(number: int, reading: Reading, view: View) -> Sequence[Interval | None]:
        by_model = tallies.as_read(classes.engine, reading, classes.requests)
        lines = Lines(classes.requests, np.split(classes.values[number], len(classes.requests), axis=1))
        if not resamples:
            spreads = binary_spreads(view, by_model) if reading.cluster is None else {}
            return ClosedForms(lines.requests, lines.by_request, spreads, settings).intervals(baselines)
        drawn = binary_replicates(view, reading, by_model, lines, classes.cuts[number], settings)

        def keeping(segment: int) -> BinaryReplicates:
            replicates = drawn(segment)
            if averages:  # a baseline segment comes by more than once
                kept[segment][number:] = [Kept.of(replicates, count, settings)]
            return replicates

        return Resampler(view, lines, keeping, settings).intervals(baselines)

    by_class = [
        of_class(number, each, view := classes.view_of(each)) for number, each in enumerate(classes.readings)
    ]
    intervals: list[Interval | None] = []
    for each, place in zip(found, places, strict=True):
        parts = [one.stacked() for intervals in by_class if (one := intervals[place]) is not None]
        intervals.append(Interval(*np.concatenate(parts, axis=1)) if parts and each.classes else None)
    if averages and resamples:
        lines, chosen = lines_of(list(averages.values())), [places[number] for number in averages]
        resampler = Resampler(
            view, lines, lambda at: AveragedReplicates(kept[at], chosen, lines, at), settings
        )
        for number, interval in zip(averages, resampler.intervals(baselines), strict=True):
            intervals[number] = interval
    return intervals
