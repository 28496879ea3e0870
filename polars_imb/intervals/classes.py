"""Replicates of metrics of the counts of many classes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

lazy import numpy as np
lazy import polars as pl
lazy from numpy.typing import NDArray

from polars_imb.engines.blocks import Blocks
from polars_imb.intervals.draws import Draws
from polars_imb.intervals.matrices import Matrix
from polars_imb.intervals.replicates import FEW_UNITS, Drawn, Lines, squared_masses
from polars_imb.metrics.arrays import Columns, Floats
from polars_imb.metrics.averages import of_class_counts, weighs_classes_alike
from polars_imb.metrics.classes import ClassCounts


@dataclass(frozen=True)
class Marks:
    """The mass of each class in each block where it has any."""

    number: NDArray[np.int64]
    block: NDArray[np.int64]
    mass: Floats

    @classmethod
    def of(cls, found: pl.DataFrame, blocks: pl.DataFrame) -> Marks:
        names, among = (
            each["stratum"].cast(pl.Int64).to_numpy() << 32 | each["block"].to_numpy()
            for each in (found, blocks)
        )
        return cls(
            found["class"].cast(pl.Int64).to_numpy(), among.searchsorted(names), found["mass"].to_numpy()
        )

    def squares(self, blocks: Blocks, classes: int) -> Floats:
        """`squared_masses` for each class, without a row of every block for each."""
        units, stratum = blocks.units.astype(np.float64), blocks.stratum
        pairs, pair = np.unique(self.number << 32 | stratum[self.block], return_inverse=True)
        number, within = pairs >> 32, pairs & 0xFFFFFFFF
        mean = np.bincount(pair, self.mass) / np.bincount(stratum, units)[within]
        own = np.bincount(pair, self.mass * (self.mass - 2 * mean[pair] * units[self.block]))
        return np.bincount(number, own + mean**2 * np.bincount(stratum, units * (units + 1))[within], classes)


def freedom_of_mean(units: Floats) -> float:
    """Satterthwaite's degrees of freedom for a mean of classes, each as variable as it is small."""
    return float((1 / units).sum() ** 2 / (1 / (units**2 * np.maximum(units - 1, 1))).sum())


class ClassReplicates(Drawn):
    def __init__(
        self,
        actual: Marks,
        models: Sequence[tuple[Marks, Marks]],
        mass: Floats,
        classes: int,
        draws: Draws,
        lines: Lines,
        segment: int,
        count: int,
    ) -> None:
        """Each model has the marks of its flags and of its hits."""
        super().__init__(draws, lines, segment, count, classes)

        def matrix(marks: Marks) -> Matrix:
            return Matrix(marks.number, marks.block, marks.mass, (classes, len(mass)))

        self._mass, self._actual = mass, matrix(actual)
        self._models = [(matrix(flagged), matrix(hit)) for flagged, hit in models]
        self._support, self._original = (
            _totals(self._actual),
            [[*map(_totals, each)] for each in self._models],
        )
        present, squares = self._support[:, 0] > 0, actual.squares(draws.blocks, classes)
        everywhere = squared_masses(draws.blocks, mass)
        self._typical = np.where(present, squares / self._support[:, 0], everywhere / mass.sum())[:, None]
        self._present = present[:, None]
        units, overall = (self._support / self._typical)[:, 0], mass.sum() ** 2 / everywhere
        some = units[present] if present.any() else np.ones(1)
        self._freedom = self._by_line(
            np.where(present, units, overall) - 1, freedom_of_mean(some), overall - 1
        )
        self._fewest = self._by_line(np.where(present, units, overall), some.min(), overall)

    def at(self, counts: Floats) -> Floats:
        actual, total, found = self._actual @ counts, (self._mass @ counts)[None], []
        # No replicate may lack a class: one that was not drawn keeps its own rows.
        lost = actual == 0
        for (flagged, hit), (_, own_hits) in zip(self._models, self._original, strict=True):
            restored = lost * own_hits
            sums = actual + lost * self._support, flagged @ counts + restored, hit @ counts + restored
            found.append(np.concatenate(self._values(*sums, total + self._added(lost * self._support))))
        return np.array(found)

    def freedom(self, contrast: Floats) -> Floats:
        return np.maximum(self._freedom, 1)

    @property
    def too_few(self) -> NDArray[np.bool]:
        return self._fewest < FEW_UNITS

    def extremes(self, model: int, z: float, wanted: NDArray[np.bool]) -> Floats:
        if not wanted.any():
            return np.full((len(wanted), 1), np.nan)
        flagged, hit = self._original[model]

        def with_extra(
            mass: Floats, kinds: list[list[int]], added: Callable[[Floats], Floats]
        ) -> list[Floats]:
            tp, fp, fn, tn = (mass * np.array(kind) for kind in zip(*kinds, strict=True))
            total = self._mass.sum() + added(tp + np.maximum(fp, fn) + tn)
            return self._values(self._support + tp + fn, flagged + tp + fp, hit + tp, total)

        mass = z * z * self._typical
        alone = with_extra(mass, np.eye(4, dtype=int).tolist(), lambda each: each)
        # An average gets z^2 rows in all, spread over the classes. A wrong row is a miss and a false alarm.
        right, wrong, passed = [1, 0, 0, 0], [0, 1, 1, 0], [0, 0, 0, 1]
        spread = mass * self._present / max(int(self._present.sum()), 1)
        together = with_extra(spread, [right, wrong, passed, right], self._added)
        chosen = [
            own if request.is_by_class else shared
            for request, own, shared in zip(self.lines.requests, alone, together, strict=True)
        ]
        return np.where(wanted[:, None], np.concatenate(chosen), np.nan)

    def _added(self, by_class: Floats) -> Floats:
        return np.asarray(by_class.sum(axis=0, keepdims=True))

    def _values(self, actual: Floats, flagged: Floats, hit: Floats, total: Floats) -> list[Floats]:
        counts = ClassCounts(Columns(), actual, flagged, hit, total, len(actual))
        return [of_class_counts(request, counts) for request in self.lines.requests]

    def _by_line(self, by_class: Floats, of_mean: float, overall: float) -> Floats:
        return np.hstack(
            [
                by_class if each.is_by_class else of_mean if weighs_classes_alike(each) else overall
                for each in self.lines.requests
            ]
        )


def _totals(matrix: Matrix) -> Floats:
    return np.asarray(matrix @ np.ones((matrix.shape[1], 1)))
