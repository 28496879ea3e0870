"""Replicates of an average over classes, from each class's replicates on the same draws."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

lazy import numpy as np
lazy from numpy.typing import NDArray

from polars_imb.intervals import methods
from polars_imb.intervals.binary import BinaryReplicates
from polars_imb.intervals.classes import freedom_of_mean
from polars_imb.intervals.draws import Draws
from polars_imb.intervals.replicates import FEW_UNITS, Lines, Replicates
from polars_imb.intervals.settings import Settings
from polars_imb.metrics.arrays import Columns, Floats
from polars_imb.metrics.averages import averaged, weighs_classes_alike
from polars_imb.metrics.request import Request


@dataclass(frozen=True)
class Kept:
    """What an average needs of one class. Its tallies can then be let go."""

    draws: Draws
    units: float
    estimates: Floats
    values: Floats
    left_out: Floats
    with_extra_rows: Floats

    @classmethod
    def of(cls, replicates: BinaryReplicates, classes: int, settings: Settings) -> Kept:
        estimates = replicates.estimates[:, :, None]
        draws = Draws(replace(replicates.draws.blocks, models=()), 0, corrected=False)
        left_out = estimates - replicates.jackknife if settings.method == "bca" else estimates
        extra = replicates.with_extra_rows(float(methods.critical(settings.confidence)) ** 2 / classes)
        return cls(draws, replicates.class_units.min(), estimates, replicates.values, left_out, extra)


def average_classes(requests: Sequence[Request], values: Floats) -> Floats:
    """From classes x models x lines x columns, where the last line is prevalence, to models x requests x
    columns."""
    support = values[:, :, -1]
    found = [
        averaged(each, Columns(), values[:, :, n], support, support > 0)[0] for n, each in enumerate(requests)
    ]
    return np.stack(found, axis=1)


class AveragedReplicates(Replicates):
    def __init__(self, classes: Sequence[Kept], places: Sequence[int], lines: Lines, segment: int) -> None:
        """`places` says which of a class's lines each request averages."""
        super().__init__(classes[0].draws, lines, segment)
        self._classes, self._places = classes, [*places, -1]
        self._units = np.array([each.units for each in classes if each.estimates[0, -1, 0] > 0] or [1.0])
        self._alike = np.array([weighs_classes_alike(request) for request in lines.requests])

    @cached_property
    def values(self) -> Floats:
        return self._average([each.values for each in self._classes])

    @cached_property
    def jackknife(self) -> Floats:
        return self.estimates[:, :, None] - self._average([each.left_out for each in self._classes])

    def freedom(self, contrast: Floats) -> Floats:
        return np.asarray(
            np.where(self._alike, freedom_of_mean(self._units), max(float(self._units.sum()) - 1, 1))
        )

    @property
    def too_few(self) -> NDArray[np.bool]:
        return np.asarray(np.where(self._alike, self._units.min(), self._units.sum()) < FEW_UNITS)

    def extremes(self, model: int, z: float, wanted: NDArray[np.bool]) -> Floats:
        reached = self._average([each.with_extra_rows for each in self._classes])[model]
        return np.asarray(np.where(wanted[:, None], reached, np.nan))

    def _average(self, by_class: Sequence[Floats]) -> Floats:
        values = np.array(by_class)[:, :, self._places]
        estimates = np.array([each.estimates for each in self._classes])[:, :, self._places]
        # The same classes count in every replicate: one that was not drawn keeps its estimate.
        absent = (values[:, :, -1:] <= 0) | (estimates[:, :, -1:] <= 0)
        unknown = np.isnan(values) | np.isnan(estimates)
        return average_classes(self.lines.requests, np.where(absent | unknown, estimates, values))
