"""Where the bootstrap's score bins end. Both arguments per class list the negatives, then the positives."""

from collections.abc import Sequence

lazy import numpy as np
lazy from numpy.typing import NDArray

from polars_imb.metrics.cuts import Cut


def _offsets(dense: int, growth: int, last: float) -> tuple[int, ...]:
    offsets = list(range(dense))
    while offsets[-1] < last:
        offsets.append(offsets[-1] + max(1, offsets[-1] // growth))
    return tuple(offsets)


# Bins end this many rows from either end of a class. The rarer class decides most of the variance, so it
# has the finer bins, and keeps every score up to 128 rows.
_RARER = _offsets(64, 16, 1e12)
_COMMONER = _offsets(1, 6, 1e12)
# And this many steps to either side of a searched cut, which moves in jumps.
_AROUND_CUT = _offsets(1, 16, 512)
_MANY_ROWS = 2000


def bin_places(
    sizes: Sequence[int], cuts: Sequence[NDArray[np.int64]], *, by_positives: bool
) -> list[NDArray[np.int64]]:
    """For each class, the places in its ascending scores. `cuts` counts its rows below each searched cut."""
    chosen = []
    for side, size in enumerate(sizes):
        offsets = np.array(_RARER if side == _rarer(sizes) else _COMMONER)
        offsets = offsets[2 * offsets < (0 if by_positives and side == 0 and _rarer(sizes) else size)]
        places = [offsets, size - 1 - offsets]
        for cut in cuts[side]:
            # One step is at most about a tenth of the cut's standard error.
            steps = np.array(_AROUND_CUT) * max(1, int(np.sqrt(min(cut, size - cut)) / 16))
            places += [cut - steps, cut + steps]
        every = np.unique(np.concatenate(places))
        chosen.append(every[(every >= 0) & (every < size)])
    return chosen


def places_at_cuts(size: int, tops: Sequence[Cut]) -> NDArray[np.int64]:
    """Among ascending scores of equal weight: the top one, and those at and beside each top cut."""
    depths = [0, *(int(cut.reach(float(size))) + shift for cut in tops for shift in (-1, 0, 1))]
    return size - 1 - np.unique([depth for depth in depths if 0 <= depth < size]).astype(np.int64)


def bin_tops(
    sizes: Sequence[int], scores: Sequence[NDArray[np.float64]], thresholds: Sequence[float]
) -> NDArray[np.float64]:
    """The bins' upper ends, ascending, from the scores at `bin_places`.

    Fixed thresholds each get a bin that holds no other score. So do the rarer class's scores, while one
    row of it counts for much.
    """
    alone = np.concatenate([scores[_rarer(sizes)] if min(sizes) < _MANY_ROWS else [], thresholds])
    return np.unique(np.concatenate([*scores, alone, np.nextafter(alone, -np.inf), [np.inf]]))


def _rarer(sizes: Sequence[int]) -> int:
    return int(sizes[1] <= sizes[0])
