"""Makes one segment's bootstrap blocks from its rows."""

from collections.abc import Mapping, Sequence
from typing import Any

lazy import numpy as np
lazy import polars as pl
lazy from numpy.typing import NDArray

from polars_imb.engines.bins import bin_places, bin_tops
from polars_imb.engines.blocks import Blocks, Dealing, Entries, Sampling, blocks_for
from polars_imb.engines.in_memory.segments import number_segments
from polars_imb.engines.in_memory.sorting import order_by
from polars_imb.engines.in_memory.threads import in_slices
from polars_imb.metrics.arrays import Floats
from polars_imb.metrics.statistics import Price

_WORTH_SUMMING = 1_000_000  # rows; from here, later steps gain more than summing equal entries costs


def make_blocks(
    rows: pl.DataFrame,
    models: Sequence[str],
    prices: Mapping[Price, str],
    order: Sequence[str],
    strata: Sequence[str],
    sampling: Sampling,
    segment: int,
) -> Blocks:
    if sampling.interchangeable:
        return _bins_as_blocks(rows, models[0], sampling, segment)
    block, stratum, units = deal(rows, order, strata, sampling, segment)
    worth = {price: rows[name].to_numpy() for price, name in prices.items()}
    entries = [
        _entries(rows, name, block, worth, sampling, sampling.searched[m][segment])
        for m, name in enumerate(models)
    ]
    return Blocks(stratum, units, False, entries)


def _bins_as_blocks(rows: pl.DataFrame, model: str, sampling: Sampling, segment: int) -> Blocks:
    classes = _sorted_classes(rows, model)
    tops = _bin_tops(classes, sampling.thresholds, sampling.searched[0][segment])
    parts = []
    for positive, scores in zip((False, True), classes, strict=True):
        bounds = np.append(0, np.searchsorted(scores, tops, side="right"))
        filled = np.flatnonzero(np.diff(bounds))
        sums = [np.add.reduceat(values, bounds[filled]) for values in _terms(sampling, positive, scores)]
        parts.append((np.full(len(filled), positive), len(tops) - 1 - filled, np.diff(bounds)[filled], *sums))
    is_positive, bins, units, *terms = map(np.concatenate, zip(*parts, strict=True))
    entries = Entries(
        np.arange(len(units)), is_positive, bins, units.astype(np.float64), terms, {}, tops[::-1]
    )
    return Blocks(is_positive.astype(np.int64), units, True, [entries])


def deal(
    rows: pl.DataFrame, ordered_by: Sequence[str], strata: Sequence[str], dealing: Dealing, segment: int
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    """Each row's block; and each block's stratum and number of units."""
    row_stratum = (rows["positive"].to_numpy() & dealing.by_class).astype(np.int64)
    if strata:
        row_stratum += 2 * number_segments(rows.select(strata))[1]
    if "cluster" in rows:
        _, unit = number_segments(rows.select("cluster"))
        stratum = np.empty(unit.max() + 1, np.int64)
        stratum[unit] = row_stratum
        order = np.argsort(stratum, kind="stable")
    else:
        stratum = row_stratum
        order = order_by(stratum, [each.to_numpy() for each in rows[ordered_by].cast({pl.Boolean: pl.Int8})])
    sizes = np.bincount(stratum)
    side = np.arange(len(sizes)) % 2
    in_class = np.maximum(np.bincount(side, sizes), 1)[side]
    counts = np.minimum(sizes, blocks_for(sizes, in_class, dealing.blocks).astype(np.int64))
    generator = np.random.default_rng([dealing.seeds[segment], 1])
    block = np.empty(len(order), np.int64)
    block[order] = np.concatenate(
        [
            first + (np.arange(size) if size == count else generator.integers(count, size=size))
            for size, count, first in zip(sizes, counts, np.cumsum(counts) - counts, strict=True)
        ]
    )
    units = np.bincount(block, minlength=counts.sum())
    filled = units > 0
    block = block if filled.all() else (np.cumsum(filled) - 1)[block]
    return (
        block[unit] if "cluster" in rows else block,
        np.repeat(np.arange(len(sizes)), counts)[filled],
        units[filled],
    )


def _entries(
    rows: pl.DataFrame,
    model: str,
    block: NDArray[np.int64],
    worth: Mapping[Price, Floats],
    sampling: Sampling,
    searched: Floats,
) -> Entries:
    tops = _bin_tops(_sorted_classes(rows, model), sampling.thresholds, searched)
    scores, positive = rows[model].cast(pl.Float64).to_numpy(), rows["positive"].to_numpy()
    weight = rows["weight"].to_numpy() if "weight" in rows else None
    bins = np.empty(len(scores), np.int64)
    in_slices(
        len(bins), lambda part: np.subtract(len(tops) - 1, tops.searchsorted(scores[part]), out=bins[part])
    )
    terms = [term if weight is None else term * weight for term in _terms(sampling, positive, scores)]
    mass, blocks = np.ones(len(bins)) if weight is None else weight, int(block.max()) + 1
    if len(bins) < _WORTH_SUMMING:
        return Entries(block, positive, bins, mass, terms, worth, tops[::-1])
    cell = bins
    in_slices(
        len(cell),
        lambda part: np.add((cell[part] * 2 + positive[part]) * blocks, block[part], out=cell[part]),
    )
    filled = np.flatnonzero(mass := np.bincount(cell, mass))
    terms = [np.bincount(cell, term)[filled] for term in terms]
    worth = {price: np.bincount(cell, each)[filled] for price, each in worth.items()}
    side, block = np.divmod(filled, blocks)
    return Entries(block, side % 2 == 1, side // 2, mass[filled], terms, worth, tops[::-1])


def _terms(sampling: Sampling, positive: Any, scores: Floats) -> list[Floats]:
    values = [np.empty(len(scores)) for _ in sampling.terms]

    def fill(part: slice) -> None:
        for term, value in zip(sampling.terms, values, strict=True):
            with np.errstate(over="ignore"):
                value[part] = term(positive if isinstance(positive, bool) else positive[part], scores[part])

    in_slices(len(scores), fill)
    return values


def _sorted_classes(rows: pl.DataFrame, model: str) -> list[Floats]:
    """The negatives' scores and the positives', ascending."""
    scores = rows[model].cast(pl.Float64)
    return [np.sort(scores.filter(chosen).to_numpy()) for chosen in (~rows["positive"], rows["positive"])]


def _bin_tops(classes: Sequence[Floats], thresholds: Sequence[float], searched: Floats) -> Floats:
    found = searched[~np.isnan(searched)]
    sizes = [len(scores) for scores in classes]
    places = bin_places(sizes, [np.searchsorted(scores, found) for scores in classes])
    return bin_tops(sizes, [scores[at] for scores, at in zip(classes, places, strict=True)], thresholds)
