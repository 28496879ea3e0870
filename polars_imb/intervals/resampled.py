"""Bootstrap intervals for a view's segments: of a metric, of a paired difference, or between two segments."""

import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import count

lazy import numpy as np
lazy import polars as pl
lazy import threadpoolctl
lazy from numpy.typing import NDArray

from polars_imb import progress
from polars_imb.engines.protocol import View
from polars_imb.intervals import methods
from polars_imb.intervals.methods import Interval
from polars_imb.intervals.replicates import Lines, Replicates, variance
from polars_imb.intervals.settings import Settings
from polars_imb.metrics.arrays import Floats


class Resampler:
    def __init__(
        self, view: View, lines: Lines, replicates: Callable[[int], Replicates], settings: Settings
    ) -> None:
        """`replicates` gives those of a segment, from its position."""
        self._lines, self._replicates, self._settings = lines, replicates, settings
        self._filled = view.counts["total_weight"].to_numpy() > 0
        self._low, self._high = lines.ranges

    def intervals(self, baselines: NDArray[np.int64] | None) -> list[Interval]:
        """By request, as lines x segments: of the one model, or of the second minus the first.

        With `baselines`, of each segment minus its baseline segment; -1 stands for none.
        """
        tasks: list[tuple[int, ...] | None]
        if baselines is None:
            tasks = [(segment,) if filled else None for segment, filled in enumerate(self._filled)]
            return self._run(tasks, self._single if len(self._lines.estimates) == 1 else self._paired)
        tasks = [
            (baseline, segment)
            if baseline not in {-1, segment} and self._filled[[baseline, segment]].all()
            else None
            for segment, baseline in enumerate(baselines.tolist())
        ]
        return self._run(tasks, self._unpaired)

    def _run(self, tasks: Sequence[tuple[int, ...] | None], work: Callable[..., Interval]) -> list[Interval]:
        report, done, stopped = progress.listener.get(), count(1), threading.Event()
        unknown = Interval.unknown(len(self._low))

        def kernel(numbers: pl.Series) -> pl.Series:
            found = []
            for task in (tasks[number] for number in numbers):
                # An infinite value in a column only makes that column's interval undefined.
                with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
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
            # With a segment on each core, BLAS's own threads would only wait on those cores.
            with threadpoolctl.threadpool_limits(1, "blas") if len(tasks) > 1 else nullcontext():
                stacked = plan.collect(engine="streaming").to_series().to_numpy()
        finally:
            stopped.set()  # after Ctrl-C, Polars' threads would carry on
        by_line = stacked.reshape(len(tasks), 5, -1).transpose(1, 2, 0)
        return [Interval(*each) for each in np.split(by_line, np.cumsum(self._lines.heights)[:-1], axis=1)]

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
        blind = methods.is_flat(error, np.abs(replicates.estimates).max(axis=0)) | replicates.too_few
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
        z = float(methods.critical(confidence))
        extremes = replicates.extremes(model, z, blind | replicates.too_few)
        widened = ~np.isnan(extremes).all(axis=1)
        if not (widened | blind).any():
            return interval
        known = np.where(blind, methods.percentile(values, confidence), ends)
        reached = np.column_stack([extremes, *known, estimate])
        lower, upper = np.fmin.reduce(reached, axis=1), np.fmax.reduce(reached, axis=1)
        implied = np.maximum(estimate - lower, upper - estimate) / z
        score = Interval.of((lower, upper), "score", implied, np.inf)
        # A metric without bounds has no extreme rows to add.
        unknown = Interval.of((lower * np.nan, upper * np.nan), scale, error, freedom)
        return interval.unless(widened, score).unless(blind & ~widened, unknown)
