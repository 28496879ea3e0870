"""Closed-form intervals: DeLong's, Wilson's and Student's."""

from collections.abc import Mapping, Sequence

lazy import numpy as np
lazy import polars as pl
lazy from numpy.typing import NDArray

from polars_imb.engines.protocol import Outputs, View
from polars_imb.intervals import methods
from polars_imb.intervals.methods import Interval
from polars_imb.intervals.settings import Settings
from polars_imb.metrics.algebra import Value
from polars_imb.metrics.arrays import Floats
from polars_imb.metrics.request import Request
from polars_imb.metrics.statistics import Rows
from polars_imb.metrics.variances import Spread, analytic_method, can_pair, spread, wilson


def binary_spreads(view: View, by_model: Sequence[Sequence[Request]]) -> dict[int, Spread]:
    usable = {
        number: request
        for number, request in enumerate(by_model[0])
        if analytic_method(request) and (len(by_model) == 1 or can_pair(request))
    }

    def formulas(models: Sequence[Rows], placements: Sequence[Value]) -> Outputs:
        return as_outputs({n: spread([each[n] for each in by_model], models, placements) for n in usable})

    placed = any(each.metric.analytic == "delong" for each in usable.values())
    return as_spreads(view.reduce_rows(formulas, placed=placed), [*usable]) if usable else {}


def as_outputs(spreads: Mapping[int, Spread]) -> Outputs:
    return {
        f"{name}{number}": value for number, each in spreads.items() for name, value in vars(each).items()
    }


def as_spreads(found: pl.DataFrame, numbers: Sequence[int]) -> dict[int, Spread]:
    return {n: Spread(*(found[f"{name}{n}"].to_numpy() for name in Spread.__match_args__)) for n in numbers}


class ClosedForms:
    """`estimates` and `spreads` are by request; an estimate is models x lines x segments."""

    def __init__(
        self,
        requests: Sequence[Request],
        estimates: Sequence[Floats],
        spreads: Mapping[int, Spread],
        settings: Settings,
    ) -> None:
        self._requests, self._estimates, self._spreads, self._settings = (
            requests,
            estimates,
            spreads,
            settings,
        )

    def intervals(self, baselines: NDArray[np.int64] | None) -> list[Interval | None]:
        """As `Resampler.intervals`, with None where no form exists."""
        intervals: list[Interval | None] = [None] * len(self._requests)
        for number in self._spreads:
            if baselines is not None:
                intervals[number] = self._between(number, baselines)
            else:
                intervals[number] = (self._single if len(self._estimates[0]) == 1 else self._paired)(number)
        return intervals

    def _between(self, number: int, baselines: NDArray[np.int64]) -> Interval:
        """By Welch's test."""
        own, estimate = self._single(number), self._estimates[number][0]
        own = Interval.of((own.lower, own.upper), own.method, own.error, self._spreads[number].size - 1)
        error, freedom = methods.combined(Interval(*own.stacked()[..., baselines]), own)
        ends = methods.symmetric(
            estimate - estimate[..., baselines], error, freedom, self._settings.confidence
        )
        return Interval.of(ends, self._test_name(number), error, freedom)

    def _test_name(self, number: int) -> str:
        return "delong" if self._requests[number].metric.analytic == "delong" else "t"

    def _paired(self, number: int) -> Interval:
        each, name = self._spreads[number], self._test_name(number)
        difference, error = self._estimates[number][1] - self._estimates[number][0], np.sqrt(each.variance)
        textbook = name == "delong" and self._settings.method == "analytic"
        freedom = np.inf if textbook else each.fewest - 1
        interval = Interval.of(
            methods.symmetric(difference, error, freedom, self._settings.confidence), name, error, freedom
        )
        return self._unless_flat(interval, difference)

    def _single(self, number: int) -> Interval:
        metric, each, confidence = (
            self._requests[number].metric,
            self._spreads[number],
            self._settings.confidence,
        )
        estimate, error, (low, high) = self._estimates[number][0], np.sqrt(each.variance), metric.range
        flat, z = methods.is_flat(error, estimate), methods.critical(confidence)
        if metric.analytic == "t":
            lower, upper = np.clip(methods.symmetric(estimate, error, each.size - 1, confidence), low, high)
            return self._unless_flat(Interval.of((lower, upper), "t", error, each.size - 1), estimate)
        lower, upper = np.clip(
            low + (high - low) * np.array(wilson((estimate - low) / (high - low), each.fewest, z)), low, high
        )
        implied = np.where(flat, np.maximum(estimate - lower, upper - estimate) / z, error)
        score = Interval.of((lower, upper), "wilson", implied, np.inf)
        if metric.analytic == "wilson":
            return score
        if self._settings.method == "analytic":
            lower, upper = np.clip(methods.symmetric(estimate, error, np.inf, confidence), low, high)
            return Interval.of((lower, upper), "delong", error, np.inf)
        margin = methods.critical(confidence, each.fewest - 1) * error
        ends = methods.within_range(estimate, margin, np.array(low), np.array(high))
        return Interval.of(ends, "delong_logit", error, each.fewest - 1).unless(flat, score)

    def _unless_flat(self, interval: Interval, estimate: Floats) -> Interval:
        """The default never gives an interval of zero width."""
        if self._settings.method == "analytic":
            return interval
        return interval.unless(methods.is_flat(interval.error, estimate), Interval.unknown(*estimate.shape))
