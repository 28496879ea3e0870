"""Closed-form intervals: DeLong's, Wilson's and Student's."""

from collections.abc import Sequence

lazy import numpy as np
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


class ClosedForms:
    """`estimates` is models x requests x segments. Results are by request; None where no form exists."""

    def __init__(
        self, view: View, by_model: Sequence[Sequence[Request]], estimates: Floats, settings: Settings
    ) -> None:
        self._requests, self._estimates, self._settings = by_model[0], estimates, settings
        usable = {
            number: request
            for number, request in enumerate(self._requests)
            if analytic_method(request) and (len(estimates) == 1 or can_pair(request))
        }

        def formulas(models: Sequence[Rows], placements: Sequence[Value]) -> Outputs:
            spreads = {
                number: vars(spread([each[number] for each in by_model], models, placements))
                for number in usable
            }
            return {
                f"{name}{number}": value for number, each in spreads.items() for name, value in each.items()
            }

        self._spreads: dict[int, Spread] = {}
        if usable:
            found = view.reduce_rows(
                formulas, placed=any(each.metric.analytic == "delong" for each in usable.values())
            )
            for number in usable:
                self._spreads[number] = Spread(
                    *(found[f"{name}{number}"].to_numpy() for name in Spread.__match_args__)
                )

    def of_each_segment(self) -> list[Interval | None]:
        """Of the one model, or of the second minus the first."""
        work = self._single if len(self._estimates) == 1 else self._paired
        return [work(number) if number in self._spreads else None for number in range(len(self._requests))]

    def between(self, baselines: NDArray[np.int64]) -> list[Interval | None]:
        """Of each segment minus its baseline segment, by Welch's test."""
        intervals: list[Interval | None] = [None] * len(self._requests)
        for number, each in self._spreads.items():
            own, estimate = self._single(number), self._estimates[0, number]
            own = Interval.of((own.lower, own.upper), own.method, own.error, each.size - 1)
            error, freedom = methods.combined(Interval(*own.stacked()[:, baselines]), own)
            ends = methods.symmetric(
                estimate - estimate[baselines], error, freedom, self._settings.confidence
            )
            intervals[number] = Interval.of(ends, self._test_name(number), error, freedom)
        return intervals

    def _test_name(self, number: int) -> str:
        return "delong" if self._requests[number].metric.analytic == "delong" else "t"

    def _paired(self, number: int) -> Interval:
        each, name = self._spreads[number], self._test_name(number)
        difference, error = self._estimates[1, number] - self._estimates[0, number], np.sqrt(each.variance)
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
        estimate, error, (low, high) = self._estimates[0, number], np.sqrt(each.variance), metric.range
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
        return interval.unless(methods.is_flat(interval.error, estimate), Interval.unknown(len(estimate)))
