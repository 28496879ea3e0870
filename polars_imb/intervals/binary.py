"""Replicates of metrics of two classes."""

from collections.abc import Callable, Sequence
from functools import cached_property

lazy import numpy as np
lazy from numpy.typing import NDArray

from polars_imb.engines.blocks import BLOCKS, Sampling
from polars_imb.engines.protocol import Reading, View
from polars_imb.intervals.draws import Draws, segment_seeds
from polars_imb.intervals.replicates import FEW_UNITS, Drawn, Lines, squared_masses, variance
from polars_imb.intervals.settings import Settings
from polars_imb.intervals.tallies import BinaryReplicator, Sums, terms_of
from polars_imb.metrics.arrays import Floats
from polars_imb.metrics.request import Request

_MANY_UNITS = 500  # beyond which Student's t is the normal distribution for our purposes
_SHARE_REPLICATES = 200
# When many classes share their draws, each pays for the blocks, and all must draw in batches of one size.
_SHARED_BLOCKS, _SHARED_WIDTH = 1024, 512


def binary_replicates(
    view: View,
    reading: Reading,
    by_model: Sequence[Sequence[Request]],
    lines: Lines,
    thresholds: Floats,
    settings: Settings,
) -> Callable[[int], BinaryReplicates]:
    """`thresholds` is models x requests x segments. Readings with the same `identity` share their draws."""
    requests, shared = lines.requests, reading.identity is not None
    plain = (
        reading.weight is None
        and reading.cluster is None
        and not (reading.strata or reading.prices or shared)
    )
    by_class = not shared and (reading.cluster is None or settings.fixed_classes)
    # Bins are fine around cuts that move in jumps. Two close models differ by a few rows at any cut.
    paired = len(by_model) > 1
    jumping = [each.is_searched or bool(each.tops and (paired or each.cut is None)) for each in requests]
    fixed = [
        each
        for model in by_model
        for each in model
        if each.metric.reads == "confusion" and not each.reads_tally
    ]
    # Bins suit scores and losses. They would hide how an arbitrary column varies within them.
    interchangeable = plain and len(by_model) == 1 and requests[0].metric.needs != "column"
    sampling = Sampling(
        seeds=segment_seeds(settings.seed, view.keys),
        by_class=by_class,
        blocks=_SHARED_BLOCKS if shared else BLOCKS,
        interchangeable=interchangeable,
        by_positives=interchangeable
        and all(each.metric.reads == "positive_cells" and not each.tops for each in requests),
        terms=terms_of(requests),
        thresholds=[each.threshold for each in fixed],
        searched=[model[jumping].T for model in thresholds],
    )
    blocks, auto = view.blocks(sampling), settings.method == "auto"

    def of_segment(segment: int) -> BinaryReplicates:
        redraw = auto and by_class and not settings.fixed_classes
        draws = Draws(blocks(segment), sampling.seeds[segment], corrected=auto, redraw_classes=redraw)
        pairs = zip(draws.blocks.models, by_model, strict=True)
        models = [BinaryReplicator(entries, draws.original, each) for entries, each in pairs]
        width = _SHARED_WIDTH if shared else max(model.width for model in models)
        return BinaryReplicates(models, draws, lines, segment, settings.replicates, width)

    return of_segment


class BinaryReplicates(Drawn):
    def __init__(
        self,
        models: Sequence[BinaryReplicator],
        draws: Draws,
        lines: Lines,
        segment: int,
        count: int,
        width: int,
    ) -> None:
        super().__init__(draws, lines, segment, count, width)
        self._models = models
        masses = models[0].class_masses
        self._totals = np.array([mass.sum() for mass in masses])
        self._squares = np.array([squared_masses(draws.blocks, mass) for mass in masses])

    def at(self, counts: Floats) -> Floats:
        return self._values([model.sums(counts) for model in self._models])

    @property
    def class_units(self) -> Floats:
        """The effective number of independent units (Kish's) in each class that occurs."""
        present = self._totals > 0
        return self._totals[present] ** 2 / self._squares[present]

    def freedom(self, contrast: Floats) -> Floats:
        """Satterthwaite's. Each class counts by the variance that it causes alone, so three positives do not
        widen specificity."""
        each = np.maximum(self.class_units - 1, 1)
        if len(each) == 1 or each.min() > _MANY_UNITS:
            return np.full(len(self.lines.requests), each.min())
        variances = np.nan_to_num(
            [variance(np.tensordot(contrast, one, 1)) for one in self._one_class_values]
        )
        shares = variances / np.maximum(variances.sum(axis=0), np.finfo(float).tiny)
        spread: Floats = (shares**2 / each[:, None]).sum(axis=0)
        return np.where(spread > 0, 1 / np.maximum(spread, 1e-9), each.min())

    @property
    def too_few(self) -> NDArray[np.bool]:
        unbounded_rows = np.array([request.metric.needs is not None for request in self.lines.requests])
        return np.asarray(~unbounded_rows & (self.class_units.min() < FEW_UNITS))

    def extremes(self, model: int, z: float, wanted: NDArray[np.bool]) -> Floats:
        wanted = wanted & np.isfinite(self.lines.ranges[0])
        found = [np.full((len(wanted), 1), np.nan)]
        if wanted.any():
            found.append(np.where(wanted[:, None], self.with_extra_rows(z * z)[model], np.nan))
        if any(each.cut and each.cut.kind == "precision" for each in self.lines.requests):
            found.append(self._models[model].at_precision_band(z, self._top_unit(model)))
        return np.hstack(found)

    def with_extra_rows(self, units: float) -> Floats:
        """By each of four ways to add this many units of one class at one end of the scores."""
        masses = list(units * self._typical)
        return self.recentred(self._values([model.with_extra_rows(masses) for model in self._models]))

    def _top_unit(self, model: int) -> Floats:
        if self.draws.blocks.interchangeable:
            return np.ones(2)
        masses = self._models[model].top_masses
        totals = np.array([mass.sum() for mass in masses])
        squares = np.array([squared_masses(self.draws.blocks, mass) for mass in masses])
        return np.where(totals > 0, squares / np.maximum(totals, 1e-300), self._typical)

    @property
    def _typical(self) -> Floats:
        """The mass of a unit in each class."""
        squares, totals = self._squares, self._totals
        return np.where(totals > 0, squares, squares.sum()) / np.where(totals > 0, totals, totals.sum())

    @cached_property
    def _one_class_values(self) -> list[Floats]:
        self.values  # noqa: B018 (drawn first, so that asking for this never changes them)
        only: list[list[Floats]] = [[], []]
        for counts in self.batches(_SHARE_REPLICATES):
            pairs = [(model.sums(counts), model.original) for model in self._models]
            only[0].append(self._values([(drawn[0], original[1]) for drawn, original in pairs]))
            only[1].append(self._values([(original[0], drawn[1]) for drawn, original in pairs]))
        return [np.concatenate(batches, axis=2) for batches in only]

    def _values(self, sums: Sequence[Sums]) -> Floats:
        return np.array([model.values(each) for model, each in zip(self._models, sums, strict=True)])
