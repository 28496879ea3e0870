"""One segment's replicates, and what else the interval methods need to know about it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

lazy import numpy as np
lazy from numpy.typing import NDArray

from polars_imb.engines.blocks import Blocks
from polars_imb.intervals.draws import Draws
from polars_imb.metrics.arrays import Floats
from polars_imb.metrics.request import Request

FEW_UNITS = 5  # with fewer than this in a class, resampling cannot show how much it varies
_BATCH_SUMS = 1 << 17  # sums x replicates in a batch, to stay in the cache
_BATCH_BLOCKS = 1 << 21  # blocks x replicates, to bound memory


@dataclass(frozen=True)
class Lines:
    """What gets an interval. A request has one line, or one for each class."""

    requests: Sequence[Request]
    by_request: Sequence[Floats]  # models x lines x segments

    @cached_property
    def estimates(self) -> Floats:
        return np.concatenate(self.by_request, axis=1)

    @cached_property
    def heights(self) -> list[int]:
        return [each.shape[1] for each in self.by_request]

    @cached_property
    def ranges(self) -> Floats:
        """The lowest values, and the highest."""
        return np.repeat([request.metric.range for request in self.requests], self.heights, axis=0).T


class Replicates(ABC):
    """Arrays are models x lines, and then the axis named."""

    def __init__(self, draws: Draws, lines: Lines, segment: int) -> None:
        self.draws, self.lines, self.estimates = draws, lines, lines.estimates[:, :, segment]

    @property
    @abstractmethod
    def values(self) -> Floats:
        """By replicate."""

    @property
    @abstractmethod
    def jackknife(self) -> Floats:
        """By block: how far the estimate falls when it is drawn once less."""

    @abstractmethod
    def freedom(self, contrast: Floats) -> Floats:
        """By line: the degrees of freedom of a contrast of the models."""

    @property
    @abstractmethod
    def too_few(self) -> NDArray[np.bool]:
        """By line."""

    @abstractmethod
    def extremes(self, model: int, z: float, wanted: NDArray[np.bool]) -> Floats:
        """By line, then any number of values that its interval must reach; undefined where there are none.

        Wilson's interval for 3 of 3 is the estimate after z^2 misses are added. That idea fits any metric.
        """

    def influence(self, contrast: Floats) -> tuple[Floats, Floats]:
        """By line: the sums of the squared and of the cubed jackknife influences on a contrast."""
        original, blocks = self.draws.original, self.draws.blocks
        change = np.nan_to_num(np.tensordot(contrast, self.jackknife, 1))
        _, starts, group = np.unique(blocks.stratum, return_index=True, return_inverse=True)
        per_unit = np.add.reduceat(change * original, starts, axis=1) / np.add.reduceat(blocks.units, starts)
        change -= per_unit[:, group] * blocks.units / original
        return (change**2 * original).sum(axis=1), (change**3 * original).sum(axis=1)


class Drawn(Replicates):
    """Replicates that come from resampled sums of blocks."""

    def __init__(self, draws: Draws, lines: Lines, segment: int, count: int, width: int) -> None:
        """`width` is the number of sums in one replicate."""
        super().__init__(draws, lines, segment)
        self.count = count
        self._batch = max(1, min(_BATCH_SUMS // width, _BATCH_BLOCKS // len(draws.blocks.units)))

    @abstractmethod
    def at(self, counts: Floats) -> Floats:
        """By column of `counts`, which says how often each block is drawn."""

    @cached_property
    def values(self) -> Floats:
        return self.recentred(np.concatenate([self.at(each) for each in self.batches(self.count)], axis=2))

    @cached_property
    def jackknife(self) -> Floats:
        original, changes = self.draws.original, []
        for start in range(0, len(original), self._batch):
            left_out = np.arange(start, min(start + self._batch, len(original)))
            counts = np.repeat(original[:, None], len(left_out), axis=1)
            counts[left_out, np.arange(len(left_out))] -= 1
            changes.append(self._binned - self.at(counts))
        return np.concatenate(changes, axis=2)

    def batches(self, count: int) -> Iterator[Floats]:
        return (self.draws.draw(min(self._batch, count - done)) for done in range(0, count, self._batch))

    def recentred(self, values: Floats) -> Floats:
        """Binning shifts the estimate a little, and this shifts values back."""
        shift = np.nan_to_num(self.estimates[:, :, None] - self._binned)
        return np.asarray(np.clip(values + shift, *self.lines.ranges[:, :, None]))

    @cached_property
    def _binned(self) -> Floats:
        return self.at(self.draws.original[:, None])


def squared_masses(blocks: Blocks, mass: Floats) -> float:
    """The sum of the units' squared masses. Within dealt blocks it shows in the blocks' spread."""
    units, stratum = blocks.units, blocks.stratum
    mean = np.bincount(stratum, mass)[stratum] / np.bincount(stratum, units)[stratum]
    return float(((mass - units * mean) ** 2 + units * mean**2).sum())


def variance(values: Floats) -> Floats:
    """Along the last axis, skipping undefined replicates. Undefined where fewer than two are left."""
    known = np.isfinite(values)
    count = known.sum(axis=-1)
    mean = np.sum(values, axis=-1, where=known) / np.maximum(count, 1)
    squares = np.sum((np.where(known, values, 0) - mean[..., None]) ** 2, axis=-1, where=known)
    return np.asarray(np.where(count > 1, squares / np.maximum(count - 1, 1), np.nan))
