"""Files too large for memory: each class is sorted in runs, and tallied one range of scores at a time.

This serves one model's unweighted scores. All else is left to DuckDB, which spills its sorts.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from polars_imb.engines.bins import bin_places, bin_tops, places_at_cuts
from polars_imb.engines.blocks import Blocks, Entries, Sampling
from polars_imb.engines.databases.duck import DuckDB
from polars_imb.engines.in_memory import plans
from polars_imb.engines.in_memory.sorting import sort_rows
from polars_imb.engines.in_memory.tally import count_cells
from polars_imb.engines.protocol import Outputs
from polars_imb.engines.spilled.runs import Runs, fences_of, scores_at
from polars_imb.engines.sql.query import select
from polars_imb.engines.sql.view import SqlView
from polars_imb.metrics.arrays import Floats
from polars_imb.metrics.cuts import Cut
from polars_imb.metrics.statistics import Tally

_COLUMNS = Tally.__match_args__[1:]


class StreamedView(SqlView):
    database: DuckDB

    def reduce_tally(
        self, model: int, formulas: Callable[[Tally], Outputs], tops: Sequence[Cut], *, positive_cells: bool
    ) -> pl.DataFrame:
        if not self._streams:
            return super().reduce_tally(model, formulas, tops, positive_cells=positive_cells)
        places = places_at_cuts(self._segments.size, tops)
        fences = np.union1d(fences_of(self._classes), scores_at(self._classes, places))
        plan = plans.new(_COLUMNS)
        outputs = formulas(Tally(plan, *map(pl.col, _COLUMNS)))
        return plans.run_in_pieces(lambda: self._tally(fences), plan, outputs)

    def blocks(self, sampling: Sampling) -> Callable[[int], Blocks]:
        if not (self._streams and sampling.interchangeable):
            return super().blocks(sampling)
        classes, [searched] = self._classes, sampling.searched[0]
        sizes, cuts = [*map(len, classes)], searched[~np.isnan(searched)]
        places = bin_places(sizes, [runs.below(cuts) for runs in classes], by_positives=sampling.by_positives)
        tops = bin_tops(
            sizes,
            [scores_at([runs], at) for runs, at in zip(classes, places, strict=True)],
            sampling.thresholds,
        )
        sums = np.array([_sums(runs, bool(side), tops, sampling) for side, runs in enumerate(classes)])
        side, at = np.nonzero(sums[:, 0])
        units, *terms = sums[side, :, at].T
        entries = Entries(np.arange(len(at)), side == 1, len(tops) - 1 - at, units, terms, {}, tops[::-1])
        blocks = Blocks(side, units.astype(np.int64), True, [entries])
        return lambda _: blocks

    @property
    def _streams(self) -> bool:
        reading = self._reading
        plain = len(reading.models) == 1 and not (reading.weight or reading.prices)
        # Whole numbers may not fit a float.
        return plain and self._segments.size > 0 and self._schema[reading.models[0].column].is_float()

    @cached_property
    def _classes(self) -> tuple[Runs, Runs]:
        """The negatives and the positives."""
        classes, sql = (Runs(), Runs()), self._query.text(select(["value0", "is_positive"], self._rows))
        for batch in self.database.batches(sql):
            scores, positive = (each.to_numpy() for each in batch)
            classes[0].add(scores[~positive])
            classes[1].add(scores[positive])
        return classes[0].finished(), classes[1].finished()

    def _tally(self, fences: Floats) -> Iterator[pl.DataFrame]:
        """In pieces. Each fence has a cell of its own."""
        (negatives, positives), pos_before, neg_before = self._classes, 0.0, 0.0
        ranges = zip(fences[::-1], negatives.downward(fences), positives.downward(fences), strict=True)
        for fence, (tied_neg, misses), (tied_pos, hits) in ranges:
            cells = [np.array([[fence], [tied_pos], [tied_neg]])] * bool(tied_pos + tied_neg)
            if size := len(misses) + len(hits):
                rows = sort_rows(np.append(hits, misses), np.arange(size) < len(hits), None, with_order=False)
                counted = count_cells(rows, None, np.array([0, size]), [])
                cells.append(np.array([rows.scores_at(counted.start), counted.pos, counted.neg]))
            if cells:
                score, pos, neg = np.hstack(cells)
                pos_above, neg_above = pos_before + pos.cumsum(), neg_before + neg.cumsum()
                pos_before, neg_before = pos_above[-1], neg_above[-1]
                yield pl.DataFrame([score, pos, neg, pos_above, neg_above], _COLUMNS[:-2]).with_columns(
                    all_pos=float(len(positives)), all_neg=float(len(negatives))
                )


def _sums(runs: Runs, positive: bool, tops: Floats, sampling: Sampling) -> Floats:
    """In each bin: the rows, and then each term."""
    sums = np.zeros((1 + len(sampling.terms), len(tops)))
    for run in runs:
        bounds = np.append(0, run.searchsorted(tops, "right"))
        filled = np.flatnonzero(sizes := np.diff(bounds))
        sums[0] += sizes
        for total, term in zip(sums[1:], sampling.terms, strict=True):
            with np.errstate(over="ignore"):
                total[filled] += np.add.reduceat(
                    np.broadcast_to(term(positive, run), run.shape), bounds[filled]
                )
    return sums
