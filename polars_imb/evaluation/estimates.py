"""Estimates a part's metrics on a view, with one reduction of the rows and one tally for each model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

lazy import numpy as np
lazy import polars as pl
lazy from numpy.typing import NDArray

from polars_imb import progress
from polars_imb.engines.protocol import Outputs, Reading, Scores, View
from polars_imb.evaluation.checks import CheckedColumns
from polars_imb.evaluation.result import Phrases
from polars_imb.evaluation.study import Asked, Part, Study
from polars_imb.intervals.analytic import ClosedForms
from polars_imb.intervals.methods import Interval
from polars_imb.intervals.resampled import Resampler
from polars_imb.intervals.settings import AUTO_SEGMENTS, Settings
from polars_imb.metrics.arrays import Floats
from polars_imb.metrics.measure import measure
from polars_imb.metrics.request import Request
from polars_imb.metrics.statistics import Masses


@dataclass(frozen=True)
class Estimates:
    """Arrays are models x metrics x segments."""

    view: View
    reading: Reading
    asked: Sequence[Asked]
    requests: Sequence[Sequence[Request]]  # by model, as the engine reads them
    values: Floats
    cuts: Floats  # the thresholds that cuts chose, as the engine reads them
    settings: Settings | None

    def threshold(self, model: int, metric: int) -> Floats:
        cut, read = self.asked[metric].request.cut, self.reading.models[model]
        if cut is not None and cut.kind == "threshold":
            return np.full(self.values.shape[2], cut.value)
        chosen: Floats = self.cuts[model, metric]
        return 0 - chosen if isinstance(read, Scores) and read.negated else chosen

    def intervals(self, baselines: NDArray[np.int64] | None = None) -> Sequence[Interval | None]:
        """By metric: of the model, of the pair's difference, or of each segment minus its baseline."""
        settings = self.settings
        source: Resampler | ClosedForms
        if settings is None:
            return [None] * len(self.asked)
        if settings.resamples(self.view.counts.height):
            source = Resampler(self.view, self.reading, self.requests, self.values, self.cuts, settings)
        elif self.reading.cluster is None:
            source = ClosedForms(self.view, self.requests, self.values, settings)
        else:
            return [None] * len(self.asked)
        return source.of_each_segment() if baselines is None else source.between(baselines)

    def notes(self, metric: int) -> Phrases:
        """Why an estimate is missing, and what a reader should know of one that is not."""
        request, counts = self.asked[metric].request, self.view.counts
        missing, empty = np.isnan(self.values[:, metric]).any(axis=0), counts["total_weight"].to_numpy() == 0
        notes = [(empty, "no usable rows")]
        unmet = np.zeros_like(empty)
        if request.cut is not None and request.is_searched:
            cuts, positives = self.cuts[:, metric], counts["positives"].to_numpy()
            if request.cut.kind != "best":
                unmet = np.isnan(cuts).any(axis=0) & ~empty
                notes.append((unmet & (positives == 0), "no positives"))
                notes.append(
                    (unmet & (positives > 0), f"no threshold meets {request.cut.kind}={request.cut.value:g}")
                )
            notes.append((~missing, "cut chosen on these rows"))
        return [*notes, (missing & ~empty & ~unmet, request.metric.undefined)]

    def interval_notes(self, interval: Interval | None, estimate: Floats) -> Phrases:
        known = ~np.isnan(estimate)
        if self.settings is None:
            return []
        if interval is None and self.settings.method == "auto":
            return [(known, f"no interval: over {AUTO_SEGMENTS:,} segments, and no closed form")]
        if interval is None:
            return [(known, "no analytic interval for this metric")]
        flat = interval.upper - interval.lower <= 1e-10 * np.abs(estimate)
        return [
            (known & np.isnan(interval.lower), "no interval: too few rows, or they do not vary"),
            (known & flat, "zero width: this method cannot see the uncertainty here"),
        ]


def estimate(
    study: Study, columns: CheckedColumns, part: Part, models: Sequence[int], by: Sequence[str]
) -> Estimates:
    progress.listener.get()("Evaluating", 0, 0)
    reading = columns.reading(part, models)
    view = columns.view(reading, by)
    if study.settings is not None:
        study.settings.resamples(view.counts.height)  # refuses too much work before any is done
    requests = [[columns.as_read(each.request, model) for each in part.asked] for model in reading.models]
    values, cuts = np.stack([_reduce(view, model, each) for model, each in enumerate(requests)], axis=1)
    found = Estimates(view, reading, part.asked, requests, values, cuts, study.settings)
    return found if study.options.metrics is not None else _without_misfits(found)


def _reduce(view: View, model: int, requests: Sequence[Request]) -> Floats:
    """Estimates and thresholds, each by metric and segment."""

    def outputs(chosen: dict[int, Request], statistics: Masses) -> Outputs:
        measured = dict(zip(chosen, measure(list(chosen.values()), statistics), strict=True))
        return {f"estimate{number}": each.estimate for number, each in measured.items()} | {
            f"threshold{number}": each.threshold
            for number, each in measured.items()
            if each.threshold is not None
        }

    of_rows = {number: each for number, each in enumerate(requests) if not each.reads_tally}
    of_tally = {number: each for number, each in enumerate(requests) if each.reads_tally}
    columns: dict[str, pl.Series] = {}
    if of_rows:
        columns |= view.reduce_rows(lambda rows, _: outputs(of_rows, rows[model])).to_dict()
    if of_tally:
        tops = list(dict.fromkeys(each.cut for each in of_tally.values() if each.cut and each.cut.is_top))
        only = all(each.metric.reads == "positive_cells" for each in of_tally.values())
        columns |= view.reduce_tally(
            model, lambda t: outputs(of_tally, t), tops, positive_cells=only
        ).to_dict()
    found = np.full((2, len(requests), view.counts.height), np.nan)
    for kind, name in enumerate(("estimate", "threshold")):
        for number in range(len(requests)):
            if (column := columns.get(f"{name}{number}")) is not None:
                found[kind, number] = column.to_numpy()
    return found


def _without_misfits(found: Estimates) -> Estimates:
    """The default set has the probability metrics only where the scores are probabilities."""
    undefined = np.isnan(found.values[:, :, found.view.counts["total_weight"].to_numpy() > 0]).any(
        axis=(0, 2)
    )
    kept = [
        number
        for number, each in enumerate(found.asked)
        if not (each.request.metric.needs == "probability" and undefined[number])
    ]
    return replace(
        found,
        asked=[found.asked[number] for number in kept],
        requests=[[model[number] for number in kept] for model in found.requests],
        values=found.values[:, kept],
        cuts=found.cuts[:, kept],
    )
