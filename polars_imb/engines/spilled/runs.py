"""More scores than memory holds, as sorted runs in a temporary file."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from polars_imb.engines.spilled.shelf import Shelf
from polars_imb.metrics.arrays import Floats

_RUN, _STRIDE = 1 << 23, 2048


class Runs:
    def __init__(self) -> None:
        self._shelf, self._size = Shelf[Floats](), 0
        self._tickets: list[int] = []
        self._waiting: list[Floats] = []
        self.marks: list[Floats] = []  # of each run: the lowest score, and others at even steps

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Floats]:
        return map(self._shelf.get, self._tickets)

    def add(self, scores: Floats) -> None:
        self._waiting.append(scores)
        if sum(map(len, self._waiting)) >= _RUN:
            self.finished()

    def finished(self) -> Runs:
        """Call it after the last `add`."""
        scores, self._waiting = np.concatenate([np.zeros(0), *self._waiting]), []
        if len(scores):
            scores.sort()
            self._tickets.append(self._shelf.put(scores))
            self._size += len(scores)
            self.marks.append(scores[::_STRIDE].copy())
        return self

    def below(self, scores: Floats) -> NDArray[np.int64]:
        return sum((run.searchsorted(scores) for run in self), np.zeros(len(scores), np.int64))


def scores_at(sets: Sequence[Runs], places: NDArray[np.int64]) -> Floats:
    """In the ascending order of all their scores. Each is a mark, or one of the few scores after it."""
    marks = np.unique(np.concatenate([[np.inf], *chain(*(each.marks for each in sets))]))
    below = np.sum([each.below(marks) for each in sets], axis=0)
    chosen, mark = np.unique(below.searchsorted(places, "right") - 1, return_inverse=True)
    low, high = marks[chosen], marks.take(chosen + 1, mode="clip")
    through, between = np.zeros(len(chosen), np.int64), [np.array([np.inf])]
    for run in chain(*sets):
        through += (starts := run.searchsorted(low, "right"))
        between += [run[start:end].copy() for start, end in zip(starts, run.searchsorted(high), strict=True)]
    pool, beyond = np.sort(np.concatenate(between)), places - through[mark]
    after = pool.take(pool.searchsorted(low, "right")[mark] + beyond, mode="clip")
    return np.asarray(np.where(beyond < 0, low[mark], after))
