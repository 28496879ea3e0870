"""A top cut that is made within each day or reviewer, with the counts then pooled."""

from collections.abc import Callable, Sequence
from dataclasses import replace

lazy import numpy as np

from polars_imb.engines.in_memory.segments import number_segments
from polars_imb.engines.protocol import Outputs
from polars_imb.evaluation.estimates import (
    Estimate,
    Estimates,
    counts_of,
    intervals_from,
    lines_of,
    why_missing,
)
from polars_imb.evaluation.scored import Scored
from polars_imb.evaluation.study import Asked
from polars_imb.intervals.cells import CellReplicates, Cells, cell_replicates
from polars_imb.intervals.settings import Settings
from polars_imb.metrics import cuts
from polars_imb.metrics.algebra import Value, only_if
from polars_imb.metrics.arrays import Floats, tally_of
from polars_imb.metrics.cuts import Cut
from polars_imb.metrics.statistics import Confusion, Price, Tally

# Replicates make the cut anew, in bins that end at these multiples of it.
_AROUND_CUT = (0.4, 0.75, 0.9, 0.96, 0.99, 1, 1.01, 1.04, 1.1, 1.25, 1.6, 2.5, 5)
_GROUPS_A_RESAMPLING = 40  # this many cost as much to resample as a plain segment


def estimate_pooled(table: Scored, per: Sequence[str], cut: Cut, asked: Sequence[Asked]) -> Estimates:
    groups = replace(table, grouping=[*table.grouping, *(name for name in per if name not in table.grouping)])
    keys, prices, models = groups.view.keys, [*table.reading.prices], range(len(table.reading.models))
    segment = (
        number_segments(keys.select(table.view.keys.columns))[1]
        if table.grouping
        else np.zeros(keys.height, int)
    )

    def flagged(t: Tally) -> Outputs:
        return {f"mass{at}": each for at, each in enumerate(_masses(cuts.at_top(t, cut).counts, prices))}

    def formula(masses: Sequence[Value]) -> Floats:
        worth = dict(zip(prices, zip(masses[4::2], masses[5::2], strict=True), strict=True))
        counts = Confusion(*masses[:4], worth=worth)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.array([only_if(counts.total > 0, each.request.apply(counts)) for each in asked])

    def resampled(sums: Floats) -> Floats:
        pos, neg, *worth = sums[:, ::-1]
        counts = cuts.at_top(tally_of(pos * 0, pos, neg, dict(zip(prices, worth, strict=True))), cut).counts
        return formula([np.nansum(each, axis=(0, 1)) for each in _masses(counts, prices)])

    def replicates(settings: Settings) -> Callable[[int], CellReplicates]:
        tops = [
            Cut(cut.kind, min(cut.value * each, 1 if cut.kind == "fraction" else np.inf))
            for each in _AROUND_CUT
        ]
        binned = table.binned(keys, [groups.edges_at(model, tops) for model in models])
        cells = [Cells(f"cell{model}", len(tops) + 1, table.worths) for model in models]
        return cell_replicates(binned.view, cells, resampled, lines, settings)

    by_group = [groups.view.reduce_tally(model, flagged, [cut], positive_cells=False) for model in models]
    values = np.array(
        [formula([np.bincount(segment, each.fill_null(0)) for each in found]) for found in by_group]
    )
    counts = counts_of(table.view, table.reading)
    each = [
        Estimate(one, values[:, [at]], counts, why_missing(one, values[:, [at]], table.view))
        for at, one in enumerate(asked)
    ]
    lines, cost = lines_of(each), 1 + keys.height // (table.view.counts.height * _GROUPS_A_RESAMPLING)
    intervals = intervals_from(table.view, table.reading, lines, table.study.settings, replicates, dict, cost)
    return Estimates(table.view.keys, each, intervals)


def _masses(counts: Confusion, prices: Sequence[Price]) -> list[Value]:
    return [*counts.cells, *(side for price in prices for side in counts.worth[price])]
