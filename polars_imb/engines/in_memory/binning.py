"""Sums one segment's sorted rows by score bin, class and bootstrap block."""

from collections.abc import Mapping, Sequence
from typing import Any

lazy import numpy as np
lazy from numpy.typing import NDArray

from polars_imb.engines.bins import bin_places, bin_tops
from polars_imb.engines.blocks import Blocks, Entries, Sampling
from polars_imb.engines.in_memory.sorting import Positions, Sorted
from polars_imb.engines.in_memory.threads import in_slices
from polars_imb.metrics.arrays import Floats
from polars_imb.metrics.statistics import Price

_SLICE = 1 << 18  # rows; enough to fill each block many times over


def binned(
    rows: Sorted,
    block: NDArray[Any],
    weight: Floats | None,
    prices: Mapping[Price, Floats],
    sampling: Sampling,
    searched: Floats,
) -> Entries:
    """`block` and `weight` are in sorted order, and `prices` by row number."""
    tops, blocks = _tops(rows, sampling, searched), int(block.max()) + 1
    bounds = np.append(_count_above(rows, tops), len(block))

    def entries(part: slice) -> list[NDArray[Any]]:
        positive = rows.positive[part]
        values = [np.ones(len(positive)) if weight is None else weight[part]]
        if sampling.terms:
            scores = rows.scores_at(part).astype(np.float64, copy=False)
            with np.errstate(over="ignore"):
                values += [term(positive, scores) * values[0] for term in sampling.terms]
        for price, column in prices.items():
            values.append(np.zeros(len(positive)))
            at, numbers = rows.of_class(price.positive, part)
            values[-1][at] = column[numbers] * values[0][at]
        cell = np.repeat(np.arange(len(tops)) * 2, np.diff(bounds.clip(part.start, part.stop)))
        first, last = cell[[0, -1]] * blocks
        cell += positive
        cell *= blocks
        cell += block[part]
        # Among many narrow bins, summing would shorten nothing.
        return [cell, *values] if last - first > 4 * len(cell) else _summed(cell, values, first)

    cell, *values = map(np.concatenate, zip(*in_slices(len(block), entries, _SLICE), strict=True))
    if sampling.interchangeable:
        cell, *values = _summed(cell, values, 0)
    side, held = np.divmod(cell, blocks)
    terms, sums = values[1 : 1 + len(sampling.terms)], values[1 + len(sampling.terms) :]
    return Entries(
        held, side % 2 == 1, side // 2, values[0], terms, dict(zip(prices, sums, strict=True)), tops
    )


def bins_as_blocks(rows: Sorted, sampling: Sampling, searched: Floats) -> Blocks:
    """Where the rows of one class in one bin are interchangeable."""
    found = binned(rows, np.zeros(len(rows.positive), np.int8), None, {}, sampling, searched)
    order = np.lexsort((-found.bin, found.positive))
    positive, mass, terms = found.positive[order], found.mass[order], [term[order] for term in found.terms]
    entries = Entries(np.arange(len(order)), positive, found.bin[order], mass, terms, {}, found.tops)
    return Blocks(positive.astype(np.int64), mass.astype(np.int64), True, [entries])


def _summed(cell: Positions, values: Sequence[Floats], first: int) -> list[NDArray[Any]]:
    sums = [np.bincount(cell - first, each) for each in values]
    filled = np.flatnonzero(sums[0])
    return [filled + first, *(each[filled] for each in sums)]


def _tops(rows: Sorted, sampling: Sampling, searched: Floats) -> Floats:
    """From the highest bin down."""
    classes = [np.flatnonzero(chosen) for chosen in (~rows.positive, rows.positive)]
    sizes = [*map(len, classes)]
    flagged = _count_above(rows, np.nextafter(searched[~np.isnan(searched)], -np.inf))
    places = bin_places(
        sizes,
        [len(each) - each.searchsorted(flagged) for each in classes],
        by_positives=sampling.by_positives,
    )
    scores = [
        rows.scores_at(each[::-1][at]).astype(np.float64) for each, at in zip(classes, places, strict=True)
    ]
    return bin_tops(sizes, scores, sampling.thresholds)[::-1]


def _count_above(rows: Sorted, scores: Floats) -> Positions:
    """A binary search, which spares fetching every row's score."""
    size, count = len(rows.positive), np.zeros(len(scores), np.int64)
    for bit in reversed(range(size.bit_length() if len(scores) else 0)):
        further = np.minimum(count + (1 << bit), size)
        count = np.where(rows.scores_at(further - 1) > scores, further, count)
    return count
