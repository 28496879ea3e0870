"""One segment's replicates, and what else the interval methods need to know about it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

lazy import numpy as np

from polars_imb.engines.blocks import Blocks
from polars_imb.intervals.binary import BinaryReplicator, Sums
from polars_imb.intervals.draws import Draws
from polars_imb.metrics.arrays import Floats
from polars_imb.metrics.request import Request

_BATCH_BINS = 1 << 17  # bins x replicates in a batch, to stay in the cache
_BATCH_BLOCKS = 1 << 21  # blocks x replicates, to bound memory
_MANY_UNITS = 500  # beyond which Student's t is the normal distribution for our purposes
_SHARE_REPLICATES = 200


@dataclass(frozen=True)
class Replicates:
    """Arrays are models x requests, and then the axis named."""

    blocks: Blocks
    draws: Draws
    requests: Sequence[Sequence[Request]]  # by model, whose types can round a threshold differently
    estimates: Floats
    count: int

    @cached_property
    def values(self) -> Floats:
        """By replicate. Binning shifts the estimate a little, and the replicates are shifted back."""
        drawn = np.concatenate(
            [self._values(self._sums(counts)) for counts in self._batches(self.count)], axis=2
        )
        return self._recentred(drawn)

    def with_extra_rows(self, units: float) -> Floats:
        """By each of four ways to add this many units of one class at one end of the scores."""
        sums = [model.with_extra_rows(list(units * self._typical)) for model in self._models]
        return self._recentred(self._values(sums))

    def at_precision_band(self, model: int, z: float) -> Floats:
        """By request, then by each side of the band. Undefined for other cuts."""
        unit = np.ones(2)
        if not self.blocks.interchangeable:
            masses = self._models[model].top_masses
            totals = np.array([mass.sum() for mass in masses])
            unit = np.where(totals > 0, self._squares(masses) / np.maximum(totals, 1e-300), self._typical)
        return self._models[model].at_precision_band(z, unit)

    @cached_property
    def class_units(self) -> Floats:
        """The effective number of independent units (Kish's) in each class that occurs."""
        present = self._class_totals > 0
        return self._class_totals[present] ** 2 / self._class_squares[present]

    def freedom(self, contrast: Floats) -> Floats:
        """Satterthwaite's degrees of freedom for a contrast of the models, by request.

        Each class counts by the variance that it causes alone, so three positives do not widen specificity.
        """
        each = np.maximum(self.class_units - 1, 1)
        if len(each) == 1 or each.min() > _MANY_UNITS:
            return np.full(len(self.requests[0]), each.min())
        variances = np.nan_to_num(
            [variance(np.tensordot(contrast, one, 1)) for one in self._one_class_values]
        )
        shares = variances / np.maximum(variances.sum(axis=0), np.finfo(float).tiny)
        spread: Floats = (shares**2 / each[:, None]).sum(axis=0)
        return np.where(spread > 0, 1 / np.maximum(spread, 1e-9), each.min())

    def influence(self, contrast: Floats) -> tuple[Floats, Floats]:
        """The sums of the squared and of the cubed jackknife influences on a contrast, by request."""
        original, stratum = self.draws.original, self.blocks.stratum
        changes = []
        for start in range(0, len(original), self._batch):
            left_out = np.arange(start, min(start + self._batch, len(original)))
            counts = np.repeat(original[:, None], len(left_out), axis=1)
            counts[left_out, np.arange(len(left_out))] -= 1
            changes.append(self._binned - self._values(self._sums(counts)))
        change = np.nan_to_num(np.tensordot(contrast, np.concatenate(changes, axis=2), 1))
        _, starts, group = np.unique(stratum, return_index=True, return_inverse=True)
        per_unit = np.add.reduceat(change * original, starts, axis=1) / np.add.reduceat(
            self.blocks.units, starts
        )
        change -= per_unit[:, group] * self.blocks.units / original
        return (change**2 * original).sum(axis=1), (change**3 * original).sum(axis=1)

    @cached_property
    def _models(self) -> list[BinaryReplicator]:
        models = zip(self.blocks.models, self.requests, strict=True)
        return [BinaryReplicator(entries, self.draws.original, requests) for entries, requests in models]

    @cached_property
    def _binned(self) -> Floats:
        return self._values([model.original for model in self._models])

    @cached_property
    def _batch(self) -> int:
        widest = max(model.width for model in self._models)
        return max(1, min(_BATCH_BINS // widest, _BATCH_BLOCKS // len(self.blocks.units)))

    @cached_property
    def _one_class_values(self) -> list[Floats]:
        self.values  # noqa: B018 (drawn first, so that asking for this never changes them)
        only: list[list[Floats]] = [[], []]
        for counts in self._batches(_SHARE_REPLICATES):
            pairs = list(zip(self._sums(counts), self._models, strict=True))
            only[0].append(self._values([(neg, model.original[1]) for (neg, _), model in pairs]))
            only[1].append(self._values([(model.original[0], pos) for (_, pos), model in pairs]))
        return [np.concatenate(batches, axis=2) for batches in only]

    @cached_property
    def _class_totals(self) -> Floats:
        return np.array([mass.sum() for mass in self._models[0].class_masses])

    @cached_property
    def _class_squares(self) -> Floats:
        return self._squares(self._models[0].class_masses)

    @cached_property
    def _typical(self) -> Floats:
        """The mass of a unit in each class."""
        squares, totals = self._class_squares, self._class_totals
        return np.where(totals > 0, squares, squares.sum()) / np.where(totals > 0, totals, totals.sum())

    def _squares(self, masses: Sequence[Floats]) -> Floats:
        """Each class's sum of squared unit masses. Within dealt blocks it shows in the blocks' spread."""
        units, stratum = self.blocks.units, self.blocks.stratum
        squares = []
        for mass in masses:
            mean = np.bincount(stratum, mass)[stratum] / np.bincount(stratum, units)[stratum]
            squares.append(((mass - units * mean) ** 2 + units * mean**2).sum())
        return np.array(squares)

    def _batches(self, count: int) -> Iterator[Floats]:
        return (self.draws.draw(min(self._batch, count - done)) for done in range(0, count, self._batch))

    def _sums(self, counts: Floats) -> list[Sums]:
        return [model.sums(counts) for model in self._models]

    def _values(self, sums: Sequence[Sums]) -> Floats:
        return np.array([model.values(each) for model, each in zip(self._models, sums, strict=True)])

    def _recentred(self, values: Floats) -> Floats:
        low, high = np.array([request.metric.range for request in self.requests[0]]).T[:, :, None]
        shift = np.nan_to_num(self.estimates[:, :, None] - self._binned)
        return np.asarray(np.clip(values + shift, low, high))


def variance(values: Floats) -> Floats:
    """Along the last axis, skipping undefined replicates. Undefined where fewer than two are left."""
    known = np.isfinite(values)
    count = known.sum(axis=-1)
    mean = np.sum(values, axis=-1, where=known) / np.maximum(count, 1)
    squares = np.sum((np.where(known, values, 0) - mean[..., None]) ** 2, axis=-1, where=known)
    return np.asarray(np.where(count > 1, squares / np.maximum(count - 1, 1), np.nan))
