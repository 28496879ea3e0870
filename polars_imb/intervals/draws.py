"""How often each block enters each replicate. Knows nothing of metrics."""

import hashlib
from typing import Any

lazy import numpy as np
lazy import polars as pl
lazy from numpy.typing import NDArray

from polars_imb.engines.blocks import Blocks
from polars_imb.metrics.arrays import Floats

_INDEX_DRAWS_PER_BLOCK = 12  # up to here, picking units one by one beats a multinomial
_REDRAWS = 20
_MANY_BLOCKS = 512
_MANY_COPIES, _NORMAL_FROM = 2000, 10  # in a stratum, and in a block
_POISSON = (94, 94, 47, 16, 4, 1)  # in 256 draws, how often 0, 1, 2... come up


def segment_seeds(seed: int, keys: pl.DataFrame) -> list[int]:
    """Each segment's own seed, which no other segment's presence changes."""
    texts = (
        repr([int(seed), *(None if value is None else str(value) for value in key)])
        for key in keys.rows() or [()]
    )
    return [int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest()) for text in texts]


class Draws:
    """`corrected` undoes the bootstrap's shortfall of (n - 1) / n in variance, which matters in small strata.
    `redraw_classes` lets the two classes of each stratum trade rows, as they do in real traffic."""

    def __init__(self, blocks: Blocks, seed: int, *, corrected: bool, redraw_classes: bool = False) -> None:
        self.blocks, self._corrected = blocks, corrected
        self._generator = np.random.default_rng(seed)
        strata, self._starts = np.unique(blocks.stratum, return_index=True)
        self._units = np.split(blocks.units, self._starts[1:])
        self._sizes = np.add.reduceat(blocks.units, self._starts)
        self._positive = strata % 2 == 1
        group = strata // 2 if redraw_classes else strata
        self._pairs = np.flatnonzero(group[1:] == group[:-1])
        self._total = np.bincount(group, self._sizes)[group].astype(np.int64)
        self._drawn = np.maximum(self._total - corrected, 1)

    @property
    def original(self) -> Floats:
        """The counts that give back the data."""
        units = self.blocks.units
        return units.astype(np.float64) if self.blocks.interchangeable else np.ones(len(units))

    def draw(self, replicates: int) -> Floats:
        """Blocks x replicates."""
        counts = np.empty((len(self.blocks.units), replicates))
        strata = zip(
            self._starts, self._units, self._stratum_sizes(replicates), self._total / self._drawn, strict=True
        )
        for start, units, sizes, scale in strata:
            out, copies = counts[start : start + len(units)], self.blocks.interchangeable
            if copies and self._corrected and units.sum() >= _MANY_COPIES:
                picked = self._pick_copies(units, replicates)
                np.multiply(picked, sizes * scale / picked.sum(axis=0), out=out)
            elif copies or units.max() == 1:
                np.multiply(self._pick(units, sizes), scale, out=out)
            else:
                # Dealt blocks differ in size by chance, so each replicate is scaled to its number of units.
                picked = self._pick_blocks(len(units), replicates)
                np.multiply(picked, sizes * scale / (units @ picked), out=out)
        return counts

    def _stratum_sizes(self, replicates: int) -> NDArray[np.int64]:
        sizes = np.repeat(self._drawn[:, None], replicates, axis=1)
        negatives, positives = self._pairs, self._pairs + 1
        drawn, share = self._drawn[positives, None], (self._sizes / self._total)[positives, None]
        again = np.arange(replicates if len(positives) else 0)
        for _ in range(_REDRAWS):
            if not len(again):
                break
            sizes[positives[:, None], again] = chosen = self._generator.binomial(
                drawn, share, (len(drawn), len(again))
            )
            sizes[negatives[:, None], again] = drawn - chosen
            again = np.flatnonzero(~(sizes[self._positive].any(axis=0) & sizes[~self._positive].any(axis=0)))
        return sizes

    def _pick_blocks(self, blocks: int, replicates: int) -> NDArray[Any]:
        if blocks < _MANY_BLOCKS:
            return self._pick(np.ones(blocks, np.int64), np.full(replicates, max(blocks - 1, 1)))
        # Among many blocks, each one's count is Poisson's with mean 1, for which a random byte is enough.
        counts = np.repeat(np.arange(float(len(_POISSON))), _POISSON)
        drawn = self._generator.integers(256, size=(blocks, replicates), dtype=np.uint8)
        return np.asarray(counts.take(drawn, mode="wrap"))

    def _pick_copies(self, copies: NDArray[np.int64], replicates: int) -> Floats:
        """Poisson counts, which are several times quicker than a multinomial's. Large ones are normal."""
        mean, few = copies[:, None], copies < _NORMAL_FROM
        counts: Floats = mean + np.sqrt(mean) * self._generator.standard_normal((len(copies), replicates))
        if total := copies[few].sum():
            counts[few] = self._pick(copies[few], self._generator.poisson(total, replicates))
        return counts.clip(0)

    def _pick(self, copies: NDArray[np.int64], sizes: NDArray[np.int64]) -> NDArray[np.int64]:
        total, blocks = int(copies.sum()), len(copies)
        if total > _INDEX_DRAWS_PER_BLOCK * blocks:
            return self._generator.multinomial(sizes, copies / total).T
        picked = self._generator.integers(total, size=sizes.sum())
        if total > blocks:
            picked = np.repeat(np.arange(blocks), copies)[picked]
        picked += np.repeat(np.arange(len(sizes)) * blocks, sizes)
        return np.bincount(picked, minlength=len(sizes) * blocks).reshape(len(sizes), blocks).T
