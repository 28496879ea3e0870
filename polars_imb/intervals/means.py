"""Replicates and spreads of formulas that read only sums over rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

lazy import numpy as np
lazy import polars as pl
lazy from numpy.typing import NDArray

from polars_imb.engines.blocks import Blocks, Dealing
from polars_imb.engines.protocol import Outputs, View, by_segment
from polars_imb.intervals.analytic import as_outputs, as_spreads
from polars_imb.intervals.draws import Draws
from polars_imb.intervals.replicates import FEW_UNITS, Drawn, Lines, squared_masses
from polars_imb.intervals.settings import Settings
from polars_imb.metrics.algebra import Value, is_defined, where
from polars_imb.metrics.arrays import Columns, Floats
from polars_imb.metrics.request import Request
from polars_imb.metrics.statistics import Aggregate, Records, Table
from polars_imb.metrics.variances import Spread, analytic_method, spread_of_mean

type Formula = Callable[[Records], Value]


@dataclass
class _Recorder:
    """A `Table` that notes what a formula sums."""

    table: Table
    summed: list[Value] = field(default_factory=list)

    def column(self, name: str, value: Value) -> Value:
        return self.table.column(name, value)

    def beside(self, name: str, how: Aggregate, value: Value) -> Value:
        return self.table.beside(name, how, value)

    def reduce(self, name: str, how: Aggregate, value: Value) -> Value:
        self.summed.append(value)
        return np.ones(1)

    def result(self, name: str, value: Value) -> Value:
        return value


class _Replay(Columns):
    """A `Table` that answers each of a formula's sums, in turn, from replicates."""

    def __init__(self, sums: Iterator[Floats]) -> None:
        self._sums = sums

    def beside(self, name: str, how: Aggregate, value: Value) -> Value:
        return value

    def reduce(self, name: str, how: Aggregate, value: Value) -> Value:
        return next(self._sums)


def _summed_by(formula: Formula, records: Records) -> list[Value]:
    recorder = _Recorder(records.table)
    formula(replace(records, table=recorder))
    return recorder.summed


def mean_spreads(
    view: View, by_model: Sequence[Sequence[Formula]], requests: Sequence[Request]
) -> dict[int, Spread]:
    def formulas(rows: Records) -> Outputs:
        spreads = {}
        for number in usable:
            values = [_summed_by(each[number], rows)[0] / rows.weight for each in by_model]
            value = rows.table.column("row_value", values[0] if len(values) == 1 else values[1] - values[0])
            spreads[number] = spread_of_mean(rows.table, value, where(is_defined(value), rows.weight, 0.0))
        return as_outputs(spreads)

    usable = [number for number, request in enumerate(requests) if analytic_method(request)]
    return as_spreads(by_segment(view.reduce_records(formulas), view.counts.height), usable) if usable else {}


def dealt_sums(
    view: View, dealing: Dealing, settings: Settings, formulas: Callable[[Records], Outputs]
) -> Callable[[int], tuple[Draws, pl.DataFrame]]:
    """For a segment's position: its draws, and a row for each block with its `mass` and these sums."""

    def outputs(rows: Records) -> Outputs:
        return {"mass": rows.table.reduce("term", "sum", rows.weight), **formulas(rows)}

    found = view.reduce_records(outputs, dealing=dealing).fill_null(0)

    def of_segment(segment: int) -> tuple[Draws, pl.DataFrame]:
        sums = rows_of_segment(found, segment)
        blocks = Blocks(sums["stratum"].to_numpy(), sums["units"].cast(pl.Int64).to_numpy(), False, ())
        return Draws(blocks, dealing.seeds[segment], corrected=settings.method == "auto"), sums

    return of_segment


def rows_of_segment(found: pl.DataFrame, segment: int) -> pl.DataFrame:
    start, end = (found["segment"].search_sorted(segment, side) for side in ("left", "right"))
    return found[start:end]


def mean_replicates(
    view: View, dealing: Dealing, by_model: Sequence[Sequence[Formula]], lines: Lines, settings: Settings
) -> Callable[[int], MeanReplicates]:
    places: dict[str, int] = {}  # of the distinct sums
    calls: list[int] = []

    def terms(rows: Records) -> Outputs:
        outputs = {}
        for term in (term for model in by_model for formula in model for term in _summed_by(formula, rows)):
            total = rows.table.reduce("term", "sum", term)
            calls.append(places.setdefault(str(total), len(places)))
            outputs[f"sum{calls[-1]}"] = total
        return outputs

    blocks = dealt_sums(view, dealing, settings, terms)

    def of_segment(segment: int) -> MeanReplicates:
        draws, sums = blocks(segment)
        matrix = sums.select(f"sum{place}" for place in places.values()).to_numpy().T

        def at(counts: Floats) -> Floats:
            one = np.float64(1)
            rows = Records(_Replay(iter((matrix @ counts)[calls])), one, lambda _: one, lambda _: one)
            return np.array([[formula(rows) for formula in model] for model in by_model])

        return MeanReplicates(at, sums["mass"].to_numpy(), draws, lines, segment, settings.replicates)

    return of_segment


class MeanReplicates(Drawn):
    def __init__(
        self,
        at: Callable[[Floats], Floats],
        mass: Floats,
        draws: Draws,
        lines: Lines,
        segment: int,
        count: int,
    ) -> None:
        super().__init__(draws, lines, segment, count, len(lines.requests))
        self._at, self._units = at, mass.sum() ** 2 / squared_masses(draws.blocks, mass)

    def at(self, counts: Floats) -> Floats:
        return self._at(counts)

    def freedom(self, contrast: Floats) -> Floats:
        return np.full(len(self.lines.requests), max(self._units - 1, 1))

    @property
    def too_few(self) -> NDArray[np.bool]:
        return np.asarray(np.isfinite(self.lines.ranges).all(axis=0) & (self._units < FEW_UNITS))

    def extremes(self, model: int, z: float, wanted: NDArray[np.bool]) -> Floats:
        ends = self.lines.ranges
        reached = (self.estimates[model] * self._units + ends * z * z) / (self._units + z * z)
        return np.asarray(np.where(wanted & np.isfinite(ends).all(axis=0), reached, np.nan).T)
