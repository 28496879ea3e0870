"""Deals one segment's units into bootstrap blocks."""

from typing import Any

lazy import numpy as np
lazy import polars as pl
lazy from numpy.typing import NDArray

from polars_imb.engines.blocks import Dealing, blocks_for
from polars_imb.engines.in_memory.segments import number_segments

# Each row's block; and each block's stratum and number of units.
type Dealt = tuple[NDArray[np.int32], NDArray[np.int64], NDArray[np.int64]]


def deal(positive: NDArray[np.bool], keys: pl.DataFrame, dealing: Dealing, segment: int) -> Dealt:
    """The rows come in an order fixed by value. `keys` holds their strata and `cluster`, if they have any."""
    stratum: NDArray[Any] = (positive & dealing.by_class).view(np.uint8)
    if (strata := keys.drop("cluster", strict=False)).width:
        distinct, number = number_segments(strata)
        # NumPy sorts narrow integers by radix.
        stratum = 2 * number.astype(np.min_scalar_type(2 * distinct.height)) + stratum
    if "cluster" in keys:
        _, unit = number_segments(keys.select("cluster"))
        of_row, stratum = stratum, np.empty(int(unit.max()) + 1, stratum.dtype)
        stratum[unit] = of_row
    members: list[Any]
    if strata.width:
        sizes = np.bincount(stratum)
        members = np.split(np.argsort(stratum, kind="stable"), np.cumsum(sizes))
    else:
        members = [stratum == 0, stratum == 1]
        sizes = np.array([*map(np.count_nonzero, members)])
    side = np.arange(len(sizes)) % 2
    in_class = np.maximum(np.bincount(side, sizes), 1)[side]
    counts = np.minimum(sizes, blocks_for(sizes, in_class, dealing.blocks).astype(np.int64))
    generator = np.random.default_rng([dealing.seeds[segment], 1])
    block, units, first = np.empty(len(stratum), np.int32), [], 0
    for each in np.flatnonzero(sizes):
        size, count = sizes[each], counts[each]
        drawn = np.arange(size) if size == count else generator.integers(count, size=size, dtype=np.int32)
        held = np.bincount(drawn)
        if not held.all():
            drawn, held = (np.cumsum(held > 0) - 1)[drawn], held[held > 0]
        drawn += first
        block[members[each]] = drawn
        units.append(held)
        first += len(held)
    return (
        block[unit] if "cluster" in keys else block,
        np.repeat(np.flatnonzero(sizes), [*map(len, units)]),
        np.concatenate(units),
    )
