"""Segments that do not fit in memory together: they are reduced there a few at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, starmap

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_imb.engines.blocks import Blocks, Dealing, Sampling
from polars_imb.engines.in_memory.view import InMemoryView
from polars_imb.engines.protocol import Outputs, Reading, RowFormulas
from polars_imb.engines.spilled.shelf import Shelf
from polars_imb.metrics.cuts import Cut
from polars_imb.metrics.statistics import Records, Tally

_PART = 1 << 22  # rows, and then the rest of the last segment


class PartedView:
    def __init__(
        self, batches: Iterable[pl.DataFrame], reading: Reading, keys: pl.DataFrame, sizes: NDArray[np.int64]
    ) -> None:
        """A row's `group_number` is its position among `keys`, whose rows `sizes` counts."""
        self.keys, self._reading, self._shelf = keys, reading, Shelf[pl.DataFrame]()
        _, firsts, part_of = np.unique(
            (sizes.cumsum() - sizes) // _PART, return_index=True, return_inverse=True
        )
        self._spans = [*starmap(slice, pairwise([*firsts.tolist(), keys.height]))]
        self._tickets: list[list[int]] = [[] for _ in firsts]
        for batch in batches:
            marked = batch.with_columns(part=pl.Series(part_of).gather(batch["group_number"]))
            for (part,), rows in marked.partition_by("part", as_dict=True, include_key=False).items():
                self._tickets[part].append(self._shelf.put(rows))
        self.counts = pl.concat(self._view(part).counts for part in range(len(firsts)))

    def reduce_rows(self, formulas: RowFormulas, *, placed: bool = False) -> pl.DataFrame:
        return self._of_all(lambda view: view.reduce_rows(formulas, placed=placed))

    def reduce_tally(
        self, model: int, formulas: Callable[[Tally], Outputs], tops: Sequence[Cut], *, positive_cells: bool
    ) -> pl.DataFrame:
        return self._of_all(
            lambda view: view.reduce_tally(model, formulas, tops, positive_cells=positive_cells)
        )

    def reduce_records(
        self,
        formulas: Callable[[Records], Outputs],
        classes: str | None = None,
        dealing: Dealing | None = None,
    ) -> pl.DataFrame:
        def reduce(view: InMemoryView, span: slice) -> pl.DataFrame:
            return view.reduce_records(
                lambda rows: formulas(replace(rows, given=lambda values: rows.given(values[span]))),
                classes,
                dealing and replace(dealing, seeds=dealing.seeds[span]),
            )

        return self._renumbered(reduce)

    def cells(self, model: int, formulas: Callable[[Tally], Outputs], *, every_score: bool) -> pl.DataFrame:
        return self._renumbered(lambda view, _: view.cells(model, formulas, every_score=every_score))

    def split_clusters(self, *, by_class: bool) -> pl.Series:
        return self._of_all(lambda view: view.split_clusters(by_class=by_class).to_frame()).to_series()

    def blocks(self, sampling: Sampling) -> Callable[[int], Blocks]:
        # With weights, all segments' blocks can be as large as the rows.
        tickets: dict[int, int] = {}
        shelf, filled = Shelf[Blocks](), self.counts["total_weight"].to_numpy() > 0
        for part, span in self._filled():
            searched = [each[span] for each in sampling.searched]
            of_segment = self._view(part).blocks(
                replace(sampling, seeds=sampling.seeds[span], searched=searched)
            )
            tickets |= {
                span.start + at: shelf.put(of_segment(at)) for at in np.flatnonzero(filled[span]).tolist()
            }
            del of_segment  # before the next part is read
        return lambda segment: shelf.get(tickets[segment])

    def _view(self, part: int) -> InMemoryView:
        rows, span = pl.concat(map(self._shelf.get, self._tickets[part])), self._spans[part]
        return InMemoryView(
            rows, self._reading, (self.keys[span], (rows["group_number"] - span.start).to_numpy())
        )

    def _filled(self) -> Iterator[tuple[int, slice]]:
        return (
            (part, span) for part, span in enumerate(self._spans) if self.counts[span, "total_weight"].sum()
        )

    def _of_all(self, reduce: Callable[[InMemoryView], pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(
            (reduce(self._view(part)) for part in range(len(self._spans))), how="diagonal_relaxed"
        )

    def _renumbered(self, reduce: Callable[[InMemoryView, slice], pl.DataFrame]) -> pl.DataFrame:
        segment = pl.col("segment").cast(pl.Int64)
        return pl.concat(
            reduce(self._view(part), span).with_columns(segment + span.start) for part, span in self._filled()
        )
