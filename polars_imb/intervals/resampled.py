"""Bootstrap intervals for a view's segments: of a metric, of a paired difference, or between two segments."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from itertools import count

lazy import numpy as np
lazy import polars as pl
lazy from numpy.typing import NDArray

from polars_imb import progress
from polars_imb.engines.blocks import Sampling
from polars_imb.engines.protocol import Reading, View
from polars_imb.intervals import methods
from polars_imb.intervals.binary import terms_of
from polars_imb.intervals.draws import Draws
from polars_imb.intervals.methods import NAMES, Interval
from polars_imb.intervals.replicates import Replicates, variance
from polars_imb.intervals.settings import Settings
from polars_imb.metrics.arrays import Floats
from polars_imb.metrics.request import Request

# With fewer units than this in a class, resampling cannot show how much it varies.
_FEW_UNITS = 5


class Resampler:
    """`estimates` and `thresholds` are models x requests x segments. Results are by request."""

    def __init__(
        self,
        view: View,
        reading: Reading,
        by_model: Sequence[Sequence[Request]],
        estimates: Floats,
        thresholds: Floats,
        settings: Settings,
    ) -> None:
        self._by_model, self._estimates, self._settings = by_model, estimates, settings
        self._requests = requests = by_model[0]
        self._filled = view.counts["total_weight"].to_numpy() > 0
        self._low, self._high = np.array([request.metric.range for request in requests]).T
        self._floored = np.array([bool(each.cut and each.cut.kind == "precision") for each in requests])
        self._seeds = [_seed(settings.seed, key) for key in view.keys.rows() or [()]]
        self._redraw = settings.method == "auto" and reading.cluster is None and not settings.fixed_classes
        plain = reading.weight is None and reading.cluster is None and not reading.strata
        fixed = [
            each
            for model in by_model
            for each in model
            if each.metric.reads == "confusion" and not each.reads_tally
        ]
        sampling = Sampling(
            # Bins suit scores and losses. They would hide how an arbitrary column varies within them.
            interchangeable=plain and len(reading.models) == 1 and reading.label is not None,
            by_class=reading.cluster is None or settings.fixed_classes,
            seeds=self._seeds,
            terms=terms_of(requests),
            thresholds=[each.threshold for each in fixed],
            searched=[model[[each.is_searched for each in requests]].T for model in thresholds],
        )
        self._blocks = view.blocks(sampling)

    def of_each_segment(self) -> list[Interval]:
        """Of the one model, or of the second minus the first."""
        work = self._single if len(self._estimates) == 1 else self._paired
        tasks = [(segment,) if filled else None for segment, filled in enumerate(self._filled)]
        return self._run(tasks, work)

    def between(self, baselines: NDArray[np.int64]) -> list[Interval]:
        """Of each segment minus its baseline segment; -1 stands for none."""
        tasks = [
            (baseline, segment)
            if baseline not in {-1, segment} and self._filled[[baseline, segment]].all()
            else None
            for segment, baseline in enumerate(baselines.tolist())
        ]
        return self._run(tasks, self._unpaired)

    def _run(self, tasks: Sequence[tuple[int, ...] | None], work: Callable[..., Interval]) -> list[Interval]:
        report, done, stopped = progress.listener.get(), count(1), threading.Event()
        unknown = Interval.unknown(len(self._requests))

        def kernel(numbers: pl.Series) -> pl.Series:
            found = []
            for task in (tasks[number] for number in numbers):
                # An infinite value in a column only makes that column's interval undefined.
                with np.errstate(invalid="ignore", over="ignore"):
                    interval = (
                        unknown if task is None or stopped.is_set() else work(*map(self._replicates, task))
                    )
                found.append(interval.stacked().ravel())
                report("Resampling", next(done), len(tasks))
            return pl.Series(np.array(found).reshape(len(found), unknown.stacked().size))

        shape = pl.Array(pl.Float64, unknown.stacked().size)
        plan = pl.LazyFrame({"task": range(len(tasks))}).select(
            pl.col("task").map_batches(kernel, shape, is_elementwise=True)
        )
        try:
            stacked = plan.collect(engine="streaming").to_series().to_numpy()
        finally:
            stopped.set()  # after Ctrl-C, Polars' threads would carry on
        return [Interval(*each) for each in stacked.reshape(len(tasks), 5, -1).transpose(2, 1, 0)]

    def _replicates(self, segment: int) -> Replicates:
        blocks, settings = self._blocks(segment), self._settings
        draws = Draws(
            blocks, self._seeds[segment], corrected=settings.method == "auto", redraw_classes=self._redraw
        )
        return Replicates(blocks, draws, self._by_model, self._estimates[:, :, segment], settings.replicates)

    def _single(self, replicates: Replicates) -> Interval:
        if self._settings.method == "auto":
            return self._auto(replicates, 0)
        return self._textbook(
            replicates.values[0], replicates.estimates[0], lambda: replicates.influence(np.ones(1))
        )

    def _paired(self, replicates: Replicates) -> Interval:
        contrast = np.array([-1.0, 1.0])
        values, difference = np.tensordot(contrast, replicates.values, 1), contrast @ replicates.estimates
        if self._settings.method != "auto":
            return self._textbook(values, difference, lambda: replicates.influence(contrast))
        error = np.sqrt(variance(values))
        interval = self._around(difference, error, replicates.freedom(contrast), "bootstrap_se")
        # Where the difference cannot vary, fall back on what is known of each model alone.
        blind = methods.is_flat(error, np.abs(replicates.estimates).max(axis=0)) | self._too_few(replicates)
        if not blind.any():
            return interval
        apart = methods.combined(self._auto(replicates, 0), self._auto(replicates, 1))
        return interval.unless(blind, self._around(difference, *apart, "score"))

    def _unpaired(self, baseline: Replicates, other: Replicates) -> Interval:
        difference = other.estimates[0] - baseline.estimates[0]
        if self._settings.method == "auto":
            apart = methods.combined(self._auto(baseline, 0), self._auto(other, 0))
            return self._around(difference, *apart, "bootstrap_se")

        def influence() -> tuple[Floats, Floats]:
            first, second = baseline.influence(np.ones(1)), other.influence(np.ones(1))
            return second[0] + first[0], second[1] - first[1]

        return self._textbook(other.values[0] - baseline.values[0], difference, influence)

    def _around(self, difference: Floats, error: Floats, freedom: Floats, method: str) -> Interval:
        ends = methods.symmetric(difference, error, freedom, self._settings.confidence)
        widest = self._high - self._low
        return Interval.of(
            (np.maximum(ends[0], -widest), np.minimum(ends[1], widest)), method, error, freedom
        )

    def _textbook(
        self, values: Floats, estimate: Floats, influence: Callable[[], tuple[Floats, Floats]]
    ) -> Interval:
        method, confidence = self._settings.method, self._settings.confidence
        if method == "bca":
            ends = methods.bca(values, estimate, *influence(), confidence)
        else:
            ends = methods.percentile(values, confidence)
        return Interval.of(ends, method, np.sqrt(variance(values)), np.inf)

    def _too_few(self, replicates: Replicates) -> NDArray[np.bool]:
        unbounded_rows = np.array([request.metric.needs is not None for request in self._requests])
        return np.asarray(~unbounded_rows & (replicates.class_units.min() < _FEW_UNITS))

    def _auto(self, replicates: Replicates, model: int) -> Interval:
        confidence, low, high = self._settings.confidence, self._low, self._high
        values, estimate = replicates.values[model], replicates.estimates[model]
        error = np.sqrt(variance(values))
        freedom = replicates.freedom(np.eye(len(replicates.estimates))[model])
        ends = methods.within_range(estimate, methods.critical(confidence, freedom) * error, low, high)
        scale = np.isinf(low).astype(float) + np.isinf(high)  # logit, log or plain, as NAMES begins
        interval = Interval.of(ends, scale, error, freedom)

        at_an_end = methods.is_flat(np.minimum(estimate - low, high - estimate), estimate)
        blind = at_an_end | methods.is_flat(error, estimate)
        widened = blind | self._too_few(replicates)
        if not (widened | self._floored).any():
            return interval
        # Wilson's interval for 3 of 3 is the estimate after z^2 misses are added. That idea fits any metric.
        z = float(methods.critical(confidence))
        known = np.where(blind, methods.percentile(values, confidence), ends)
        extra = np.where(widened[:, None], replicates.with_extra_rows(z * z)[model], np.nan)
        reached = np.column_stack([extra, replicates.at_precision_band(model, z), *known, estimate])
        lower, upper = np.fmin.reduce(reached, axis=1), np.fmax.reduce(reached, axis=1)
        implied = np.maximum(estimate - lower, upper - estimate) / z
        score = Interval.of((lower, upper), "score", implied, np.inf)
        # An arbitrary column has no extreme value to add.
        flat_column = Interval.of((lower * np.nan, upper * np.nan), NAMES[2], error, freedom)
        return interval.unless(widened | self._floored, score.unless(np.isinf(low), flat_column))


def _seed(seed: int, key: tuple[object, ...]) -> int:
    """A segment's own seed, which no other segment's presence changes."""
    text = repr([int(seed), *(None if value is None else str(value) for value in key)])
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest())
