"""Replicates of formulas over the sums in fixed cells: bins of scores, perhaps within groups such as days."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

lazy import numpy as np
lazy import polars as pl
lazy from numpy.typing import NDArray

from polars_imb.engines.blocks import Dealing
from polars_imb.engines.protocol import Outputs, View
from polars_imb.intervals.classes import Marks
from polars_imb.intervals.draws import Draws, segment_seeds
from polars_imb.intervals.matrices import Matrix
from polars_imb.intervals.means import dealt_sums, rows_of_segment
from polars_imb.intervals.replicates import FEW_UNITS, Drawn, Lines, squared_masses
from polars_imb.intervals.settings import Settings
from polars_imb.metrics.algebra import Value, double
from polars_imb.metrics.arrays import Floats
from polars_imb.metrics.statistics import Records


@dataclass(frozen=True)
class Cells:
    """One model's. A cell's number is its group's times `bins`, plus its bin, from the lowest scores up."""

    column: str
    bins: int
    more: Callable[[Records], Sequence[Value]]  # what to sum beside the positives' and the negatives' masses

    def sums(self, view: View, dealing: Dealing | None = None) -> pl.DataFrame:
        def outputs(rows: Records) -> Outputs:
            positive = double(rows.column("positive"))
            terms = rows.weight * positive, rows.weight * (1 - positive), *self.more(rows)
            return {f"sum{at}": rows.table.reduce("term", "sum", term) for at, term in enumerate(terms)}

        return view.reduce_records(outputs, self.column, dealing)


def terms_in(sums: pl.DataFrame) -> Floats:
    return sums.select(pl.selectors.starts_with("sum")).to_numpy().T


def cell_replicates(
    view: View, models: Sequence[Cells], formula: Callable[[Floats], Floats], lines: Lines, settings: Settings
) -> Callable[[int], CellReplicates]:
    """The formula takes terms x bins x groups x replicates, and gives lines x replicates."""
    fixed = settings.fixed_classes or (settings.method != "auto" and not settings.clustered)
    dealing = Dealing(seeds=segment_seeds(settings.seed, view.keys), by_class=fixed)
    blocks, sums = (
        dealt_sums(view, dealing, settings, lambda _: {}),
        [each.sums(view, dealing) for each in models],
    )

    def of_segment(segment: int) -> CellReplicates:
        draws, dealt = blocks(segment)
        found = [rows_of_segment(each, segment) for each in sums]
        marks = [(Marks.of(each.rename({"sum0": "mass"}), dealt), terms_in(each)) for each in found]
        return CellReplicates(marks, models[0].bins, formula, draws, lines, segment, settings.replicates)

    return of_segment


class CellReplicates(Drawn):
    def __init__(
        self,
        models: Sequence[tuple[Marks, Floats]],
        bins: int,
        formula: Callable[[Floats], Floats],
        draws: Draws,
        lines: Lines,
        segment: int,
        count: int,
    ) -> None:
        groups, blocks = np.unique(models[0][0].number // bins), len(draws.blocks.units)
        self._formula, self._shape = formula, (-1, bins, len(groups))
        super().__init__(draws, lines, segment, count, bins * len(groups))
        self._matrices = []
        for marks, terms in models:
            cell = marks.number % bins * len(groups) + groups.searchsorted(marks.number // bins)
            self._matrices.append(
                [Matrix(cell, marks.block, term, (bins * len(groups), blocks)) for term in terms]
            )
        masses = [np.bincount(marks.block, term, blocks) for term in terms[:2]]
        totals = np.array([mass.sum() for mass in masses])
        squares = np.array([squared_masses(draws.blocks, mass) for mass in masses])
        self._typical = np.where(totals > 0, squares / totals, squares.sum() / totals.sum())
        self._units = float((totals / self._typical)[totals > 0].min())

    def at(self, counts: Floats) -> Floats:
        return np.array([self._formula(self._sums(model, counts)) for model in range(len(self._matrices))])

    def freedom(self, contrast: Floats) -> Floats:
        return np.full(self.estimates.shape[1], max(self._units - 1, 1))

    @property
    def too_few(self) -> NDArray[np.bool]:
        return np.full(self.estimates.shape[1], self._units < FEW_UNITS)

    def extremes(self, model: int, z: float, wanted: NDArray[np.bool]) -> Floats:
        sums = np.repeat(self._sums(model, self.draws.original[:, None]), 4, axis=3)
        for column, (side, end) in enumerate((side, end) for side in (0, 1) for end in (0, -1)):
            sums[side, end, :, column] += z * z * self._typical[side] / sums.shape[2]
        return np.asarray(np.where(wanted[:, None], self.recentred(self._formula(sums)[None])[model], np.nan))

    def _sums(self, model: int, counts: Floats) -> Floats:
        return np.array([matrix @ counts for matrix in self._matrices[model]]).reshape(
            *self._shape, counts.shape[1]
        )
