"""Files too large for memory: the positives are kept, and the negatives pass by in sorted runs.

This serves one model's unweighted scores. All else is left to DuckDB, which spills its sorts.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from polars_imb.engines.bins import bin_places, bin_tops, places_at_cuts
from polars_imb.engines.blocks import Blocks, Entries, Sampling
from polars_imb.engines.databases.duck import DuckDB
from polars_imb.engines.protocol import Outputs
from polars_imb.engines.spilled.runs import Runs, scores_at
from polars_imb.engines.sql.query import select
from polars_imb.engines.sql.view import SqlView
from polars_imb.metrics.arrays import Floats, tally_of
from polars_imb.metrics.cuts import Cut
from polars_imb.metrics.statistics import Tally

MOST_POSITIVES = 10_000_000


class StreamedView(SqlView):
    database: DuckDB

    def reduce_tally(
        self, model: int, formulas: Callable[[Tally], Outputs], tops: Sequence[Cut], *, positive_cells: bool
    ) -> pl.DataFrame:
        if not self._streams or self.counts["positives"].item() > MOST_POSITIVES:
            return super().reduce_tally(model, formulas, tops, positive_cells=positive_cells)
        with np.errstate(divide="ignore", invalid="ignore"):
            found = formulas(self._tally(tops))
        return pl.DataFrame(dict(found), nan_to_null=True)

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

    def _tally(self, tops: Sequence[Cut]) -> Tally:
        """Each edge has a cell, and so have the scores between it and the next lower edge."""
        negatives, positives = self._classes
        hits = np.sort(np.concatenate([np.zeros(0), *positives]))
        at_cuts = scores_at(self._classes, places_at_cuts(len(negatives) + len(hits), tops))
        edges = np.unique(np.concatenate([hits, at_cuts]))
        # Rows: the scores between edges, and the edges.
        pos, neg, highest = np.zeros((3, 2, len(edges)))
        pos[1], highest[0], highest[1] = np.diff(hits.searchsorted(edges, "right"), prepend=0), -np.inf, edges
        for run in negatives:
            below = run.searchsorted(edges)
            through, tied = below.copy(), np.flatnonzero(run.take(below, mode="clip") == edges)
            through[tied] = run.searchsorted(edges[tied], "right")
            neg[0] += (between := below - np.append(0, through[:-1]))
            neg[1] += through - below
            np.maximum(highest[0], run[below - 1], out=highest[0], where=between > 0)
        filled = (pos + neg).T[::-1, ::-1] > 0
        falling = [each.T[::-1, ::-1][filled] for each in (highest, pos, neg)]
        return tally_of(falling[0], falling[1], falling[2])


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
