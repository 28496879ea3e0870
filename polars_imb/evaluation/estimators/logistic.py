"""Each segment's logistic fit of outcomes on scores. Only sums leave the engine."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

lazy import numpy as np

from polars_imb.engines.protocol import View, by_segment
from polars_imb.metrics import fits
from polars_imb.metrics.algebra import Value, double, only_if, where
from polars_imb.metrics.arrays import Floats
from polars_imb.metrics.statistics import Records

_WIDEST_GAP = 8  # in log-odds, between the classes' means, that a first guess may claim


@dataclass(frozen=True)
class Logistic:
    """Fits are 2 x segments: the intercept and the slope. They are NaN unless every `x` is finite."""

    view: View
    x: Callable[[Records], Value]

    def of_outcomes(self) -> Floats:
        """Unless the classes' scores overlap, the likelihood has no maximum."""
        *_, lowest, highest = self._classes
        overlap = (lowest < highest[::-1]).all(axis=0)
        return self._fit(np.where(overlap, [[0.0], [1.0]], np.nan))

    def of_platt_targets(self) -> Floats:
        """These stop short of 0 and 1, so that a fit exists wherever both classes do."""
        neg, pos = mass = self._classes[0]
        return self._fit(np.where(mass > 0, [1 / (neg + 2), (pos + 1) / (pos + 2)], np.nan))

    @cached_property
    def _classes(self) -> Floats:
        """The sums of 1, x and x squared, and the least and greatest x: each as classes x segments."""

        def sums(rows: Records) -> list[Value]:
            x, positive, reduce = (
                rows.table.column("x", self.x(rows)),
                rows.column("positive"),
                rows.table.reduce,
            )
            sides = 1 - double(positive), double(positive)
            return [
                *(reduce("term", "sum", rows.weight * side) for side in sides),
                *(reduce("term", "sum", rows.weight * side * each) for each in (x, x * x) for side in sides),
                *(reduce("extreme", how, only_if(side > 0, x)) for how in ("min", "max") for side in sides),
            ]

        return self._reduced(sums).reshape(5, 2, -1)

    def _fit(self, targets: Floats) -> Floats:
        mass, totals, squares, lowest, highest = self._classes
        with np.errstate(all="ignore"):
            rate, width = (
                (targets * mass).sum(axis=0) / mass.sum(axis=0),
                highest.max(axis=0) - lowest.min(axis=0),
            )
            centre, scale = totals.sum(axis=0) / mass.sum(axis=0), np.where(width > 0, width, 1) / 8
            flat = np.array([np.log(rate / (1 - rate)), 0 * centre])
            loss = -mass.sum(axis=0) * (rate * flat[0] + np.log1p(-rate)) * (1 + 1e-4)  # for rounding
            # The line that is right for two normal classes saves most of the passes.
            low, high = totals / mass
            variance = (squares - totals * totals / mass).sum(axis=0) / mass.sum(axis=0)
            slope = (high - low) / np.maximum(variance, (high - low) ** 2 / _WIDEST_GAP)
            guess = np.nan_to_num([slope * (centre - (low + high) / 2), slope * scale], posinf=0, neginf=0)

        def sums_at(line: Floats) -> Floats:
            def sums(rows: Records) -> list[Value]:
                low, high, mean, unit, intercept, slope = map(rows.given, (*targets, centre, scale, *line))
                target = where(rows.column("positive"), high, low)
                return fits.logistic_sums(rows, (self.x(rows) - mean) / unit, target, intercept, slope)

            return self._reduced(sums)

        intercept, slope = np.where(
            width > 0, fits.likeliest(sums_at, np.where(width > 0, flat, np.nan), loss, guess), flat
        )
        return np.array([intercept - slope * centre / scale, slope / scale])

    def _reduced(self, sums: Callable[[Records], list[Value]]) -> Floats:
        found = self.view.reduce_records(
            lambda rows: {f"sum{at}": each for at, each in enumerate(sums(rows))}
        )
        return by_segment(found, self.view.counts.height).to_numpy().T
