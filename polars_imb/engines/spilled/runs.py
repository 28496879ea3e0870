"""More scores than memory holds, as sorted runs in a temporary file."""

import os
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise, starmap

import numpy as np
from numpy.typing import NDArray

from polars_imb.metrics.arrays import Floats

_RUN, _STRIDE = 1 << 23, 2048
_RANGE = 1 << 21  # about this many scores lie between two fences


class Runs:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._starts = [0]  # of each run, and then the end
        self._waiting: list[Floats] = []
        self.marks: list[Floats] = []  # of each run: the lowest score, and others at even steps

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Floats]:
        return starmap(self._read, pairwise(self._starts))

    def add(self, scores: Floats) -> None:
        self._waiting.append(scores)
        if sum(map(len, self._waiting)) >= _RUN:
            self.finished()

    def finished(self) -> Runs:
        """Call it after the last `add`."""
        scores, self._waiting = np.concatenate([np.zeros(0), *self._waiting]), []
        if len(scores):
            scores.sort()
            self._file.seek(0, os.SEEK_END)
            self._file.write(scores)
            self._starts.append(len(self) + len(scores))
            self.marks.append(scores[::_STRIDE].copy())
        return self

    def below(self, scores: Floats) -> NDArray[np.int64]:
        return sum((run.searchsorted(scores) for run in self), np.zeros(len(scores), np.int64))

    def downward(self, fences: Floats) -> Iterator[tuple[int, Floats]]:
        """For each fence, falling: how many scores equal it, and those between it and the next lower one."""
        ends = [
            start + np.array([run.searchsorted(fences), run.searchsorted(fences, "right")])
            for start, run in zip(self._starts, self, strict=False)
        ]
        for at in reversed(range(len(fences))):
            between = (self._read(through[at - 1], below[at]) for below, through in ends if at)
            yield sum(through[at] - below[at] for below, through in ends), np.concatenate([[], *between])

    def _read(self, start: int, end: int) -> Floats:
        scores = np.empty(end - start)
        self._file.seek(start * scores.itemsize)
        self._file.readinto(scores)
        return scores


def fences_of(sets: Sequence[Runs]) -> Floats:
    """Ascending, from the lowest score on."""
    return np.unique(_marks(sets)[:: _RANGE // _STRIDE])


def scores_at(sets: Sequence[Runs], places: NDArray[np.int64]) -> Floats:
    """In the ascending order of all their scores. Each is a mark, or one of the few scores after it."""
    marks = np.unique(_marks(sets))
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


def _marks(sets: Sequence[Runs]) -> Floats:
    return np.sort(np.concatenate([[np.inf], *chain(*(each.marks for each in sets))]))
