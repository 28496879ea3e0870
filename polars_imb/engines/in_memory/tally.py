"""The score tally of sorted rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

lazy import numpy as np
lazy from numpy.typing import NDArray

from polars_imb.engines.in_memory.sorting import Positions, Sorted
from polars_imb.metrics.cuts import Cut


@dataclass(frozen=True)
class Cells:
    start: Any  # of each cell among the sorted rows; a whole slice if each row is a cell
    pos: NDArray[np.float64]
    neg: NDArray[np.float64]
    worth: Sequence[NDArray[np.float64]] = ()


def count_scores(rows: Sorted, weight: NDArray[np.float64] | None) -> Cells:
    """A cell for every distinct score."""
    pos = rows.positive.astype(np.float64) if weight is None else weight * rows.positive
    neg = (1.0 if weight is None else weight) - pos
    if rows.fresh.all():
        return Cells(slice(None), pos, neg)
    start = np.flatnonzero(rows.fresh)
    return Cells(start, np.add.reduceat(pos, start), np.add.reduceat(neg, start))


def count_cells(
    rows: Sorted, weight: NDArray[np.float64] | None, bounds: Positions, tops: Sequence[Cut]
) -> Cells:
    """`weight` is in sorted order, and `bounds` holds where each segment starts, then the number of rows."""
    size = len(rows.positive)
    after_positive = np.zeros(size, np.bool)
    after_positive[1:] = rows.positive[:-1]
    opens = np.empty(size + 1, np.bool)
    np.logical_and(rows.positive | after_positive, rows.fresh, out=opens[:-1])
    opens[bounds] = True
    # Where the negatives begin that tie with positives.
    tied = np.flatnonzero(after_positive & ~(rows.positive | rows.fresh))
    _isolate(opens, rows.fresh, np.concatenate([tied, bounds[:-1], *_near_cuts(weight, bounds, tops)]))

    opens[tied] = True
    edges = np.flatnonzero(opens)
    start = edges[:-1]
    neg = (
        np.subtract(edges[1:], start, dtype=np.float64) if weight is None else np.add.reduceat(weight, start)
    )
    pos = neg * rows.positive[start]
    neg -= pos
    if not len(tied):
        return Cells(start, pos, neg)
    whole = rows.fresh[start]
    halves = np.flatnonzero(~whole)
    neg[halves - 1] = neg[halves]
    return Cells(start[whole], pos[whole], neg[whole])


def _isolate(opens: NDArray[np.bool], fresh: NDArray[np.bool], rows: Positions) -> None:
    """Gives the score of each of these rows a cell of its own."""
    size = len(fresh)
    alone = fresh[rows] & (fresh[(rows + 1) % size])
    opens[rows[alone]] = opens[rows[alone] + 1] = True
    if not alone.all():
        # Ties begin and end by turns wherever `fresh` changes.
        changes = np.append(np.flatnonzero(fresh[1:] != fresh[:-1]), size - 1)
        tie = np.searchsorted(changes[::2], rows[~alone], side="right") - 1
        opens[changes[2 * tie]] = opens[changes[2 * tie + 1] + 1] = True


def _near_cuts(weight: NDArray[np.float64] | None, bounds: Positions, tops: Sequence[Cut]) -> list[Positions]:
    if not tops:
        return []
    size, step = int(bounds[-1]), 1
    if weight is None:
        found = [bounds[:-1] + cut.reach(np.diff(bounds)).astype(np.int64) for cut in tops]
    else:
        # It is enough to find the few rows among which a cut falls.
        step = int(np.clip(size // (100 * len(bounds) * len(tops)), 1, 64))
        opens = np.zeros(size + 1, np.bool)
        opens[::step] = opens[bounds] = True
        starts = np.flatnonzero(opens)
        running, first = np.add.reduceat(weight, starts[:-1]), starts.searchsorted(bounds)
        totals = np.add.reduceat(running, first[:-1])
        # As shares of each segment, so that a heavy segment does not swamp the light ones after it.
        running = np.cumsum(running / np.repeat(totals, np.diff(first)))
        before = np.append(0, running[first[1:-1] - 1])
        found = [starts[running.searchsorted(before + cut.reach(totals) / totals)] for cut in tops]
    # The neighbours too: the formula decides which side of a rounding error the cut is on.
    return [np.clip(rows[:, None] + np.arange(-1, step + 1), 0, size - 1).ravel() for rows in found]
