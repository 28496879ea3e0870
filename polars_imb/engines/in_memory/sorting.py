"""Orders rows by segment, then by falling score, with positives first among ties.

NumPy sorts plain 64-bit integers several times faster than anything sorts rows. So each row is packed
into one: segment | score | class | row number. The row number is left out when nothing needs it. When
the score does not fit, its low bits are cut, and the few rows that then collide are sorted again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

lazy import numpy as np
lazy from numpy.typing import NDArray

from polars_imb.engines.in_memory.threads import gather, in_slices, sort_in_place

type Positions = NDArray[np.int64]


@dataclass(frozen=True)
class Sorted:
    positive: NDArray[np.bool]
    fresh: NDArray[np.bool]  # whether a row's segment or score differs from the row's before
    order: Positions | None
    scores_at: Callable[[Positions | slice], NDArray[Any]]

    def within(self, span: slice) -> Sorted:
        def scores_at(at: Positions | slice) -> NDArray[Any]:
            first = span.start
            return self.scores_at(
                slice(at.start + first, at.stop + first) if isinstance(at, slice) else at + first
            )

        return Sorted(
            self.positive[span], self.fresh[span], None if self.order is None else self.order[span], scores_at
        )

    def of_class(self, positive: bool, span: slice = slice(None)) -> tuple[Positions, Positions]:
        """Where its rows stand in the span, and their numbers."""
        assert self.order is not None
        at = np.flatnonzero(self.positive[span] == positive)
        return at, self.order[span][at]


class _Ranks:
    """Scores as unsigned integers that rise as the score falls, the highest being 0."""

    def __init__(self, scores: NDArray[Any]) -> None:
        self._scores = scores = scores.view(np.int8) if scores.dtype == np.bool else scores
        ends = np.array([scores.min(), scores.max()])
        self._has_negatives = bool(ends[0] < 0)
        lowest, highest = self._integers(ends).tolist()
        self._highest = np.uint64(highest % 2**64)
        self.bits: int = (highest - lowest).bit_length()

    def __getitem__(self, rows: slice | Positions) -> NDArray[np.uint64]:
        integers = self._integers(self._scores[rows])
        return np.asarray(np.subtract(self._highest, integers, dtype=np.uint64, casting="unsafe"))

    def scores(self, ranks: NDArray[Any]) -> NDArray[Any]:
        dtype, integers = self._scores.dtype, np.asarray(self._highest - ranks)
        if dtype.kind != "f":
            return integers.astype(dtype)
        signed: NDArray[Any] = integers.astype(f"i{dtype.itemsize}")
        if self._has_negatives:
            return np.asarray(np.copysign(np.abs(signed).view(dtype), signed))
        return signed.view(dtype)

    def _integers(self, scores: NDArray[Any]) -> NDArray[Any]:
        if scores.dtype.kind != "f":
            return scores
        # A float's bits order its magnitude. Dropping the sign first makes -0.0 tie with 0.0.
        bits = scores.view(f"i{scores.itemsize}")
        magnitude: NDArray[Any] = bits & np.iinfo(bits.dtype).max
        if self._has_negatives:
            sign = bits >> (8 * scores.itemsize - 1)
            magnitude ^= sign
            magnitude -= sign
        return magnitude


def sort_rows(
    scores: NDArray[Any], positive: NDArray[np.bool], segment: NDArray[Any] | None, *, with_order: bool
) -> Sorted:
    ranks, size = _Ranks(scores), len(scores)
    segment_bits = 0 if segment is None else int(segment.max()).bit_length()
    with_order = with_order or segment_bits + ranks.bits + 1 > 64
    row_bits = (size - 1).bit_length() if with_order else 0
    score_bits = min(ranks.bits, 63 - segment_bits - row_bits)
    cut_bits = ranks.bits - score_bits
    narrow = not with_order and segment_bits + score_bits < 32  # which sorts twice as fast
    keys: NDArray[Any] = np.empty(size, np.uint32 if narrow else np.uint64)

    def pack(part: slice) -> None:
        key = ranks[part]
        if cut_bits:
            key >>= cut_bits
        if segment is not None:
            key |= segment[part].astype(np.uint64) << score_bits
        key <<= 1
        key |= ~positive[part]
        if with_order:
            key <<= row_bits
            key |= np.arange(part.start, part.stop, dtype=np.uint64)
        keys[part] = key

    in_slices(size, pack)
    sort_in_place(keys)
    sorted_positive, fresh = np.empty(size, np.bool), np.ones(size, np.bool)

    def unpack(part: slice) -> None:
        np.equal(keys[part] & (1 << row_bits), 0, out=sorted_positive[part])
        first = max(part.start, 1)
        changed = keys[first : part.stop] ^ keys[first - 1 : part.stop - 1]
        np.greater_equal(changed, 2 << row_bits, out=fresh[first : part.stop])

    in_slices(size, unpack)
    if not with_order:

        def scores_at(at: Positions | slice) -> NDArray[Any]:
            chosen, mask = keys[at], (1 << score_bits) - 1
            found = np.empty(len(chosen), scores.dtype)
            in_slices(
                len(found), lambda part: np.copyto(found[part], ranks.scores((chosen[part] >> 1) & mask))
            )
            return found

        return Sorted(sorted_positive, fresh, None, scores_at)
    in_slices(size, lambda part: np.bitwise_and(keys[part], (1 << row_bits) - 1, out=keys[part]))
    order = keys.view(np.int64)
    rows = Sorted(sorted_positive, fresh, order, lambda at: gather(scores, order[at]))
    if cut_bits:
        _separate_collisions(rows, order, scores, ranks, cut_bits)
    return rows


def order_by(group: NDArray[Any], columns: Sequence[NDArray[Any]]) -> Positions:
    """The rows by group, and then by each column in turn, falling."""
    first = columns[0] if columns else np.zeros(len(group), np.int8)
    return with_ties_ordered(
        sort_rows(first, np.zeros(len(group), np.bool), group, with_order=True), columns[1:]
    )


def with_ties_ordered(rows: Sorted, columns: Sequence[NDArray[Any]]) -> Positions:
    """The rows' order, with those of one segment, score and class ordered by each column in turn."""
    assert rows.order is not None
    if not columns or rows.fresh.all():
        return rows.order
    fresh, order = rows.fresh.copy(), rows.order.copy()
    fresh[1:] |= rows.positive[1:] != rows.positive[:-1]
    if len(at := np.flatnonzero(is_tied(fresh))):
        tied = order[at]
        order[at] = tied[order_by(np.cumsum(fresh[at]), [gather(column, tied) for column in columns])]
    return order


def is_tied(fresh: NDArray[np.bool]) -> NDArray[np.bool]:
    return ~(fresh & np.append(fresh[1:], True))


def _separate_collisions(
    rows: Sorted, order: Positions, scores: NDArray[Any], ranks: _Ranks, bits: int
) -> None:
    tied = is_tied(rows.fresh)
    # With many ties it is quicker to look at every row than to pick some out.
    at = np.flatnonzero(tied) if np.count_nonzero(tied) < len(tied) * 0.75 else slice(None)
    starts, exact = rows.fresh[at], gather(scores, order[at])
    differs = np.flatnonzero((exact[1:] != exact[:-1]) & ~starts[1:]) + 1
    if not len(differs):
        return
    run = np.cumsum(starts)
    mixed = np.zeros(run[-1] + 1, np.bool)
    mixed[run[differs]] = True
    chosen = np.flatnonzero(mixed[run])
    at = chosen if isinstance(at, slice) else at[chosen]
    low_bits = ~ranks[order[at]] & ((1 << bits) - 1)
    again = sort_rows(low_bits, rows.positive[at], np.cumsum(rows.fresh[at]), with_order=True)
    order[at] = order[at][again.order]
    rows.positive[at], rows.fresh[at] = again.positive, again.fresh
