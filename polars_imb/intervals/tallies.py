"""Applies the binary metrics' own formulas to many resampled tallies at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

lazy import numpy as np
lazy from numpy.typing import NDArray

from polars_imb.engines.blocks import Entries
from polars_imb.intervals.replicates import as_matrix
from polars_imb.metrics import cuts
from polars_imb.metrics.algebra import Value, coalesce, ratio
from polars_imb.metrics.arrays import Floats, tally_of
from polars_imb.metrics.measure import measure
from polars_imb.metrics.request import Request
from polars_imb.metrics.statistics import Confusion

type Sums = tuple[Floats, Floats]  # of the negatives and of the positives: (bins, then terms) x replicates


def terms_of(requests: Sequence[Request]) -> list[Callable[[Value, Value], Value]]:
    return [request.apply for request in requests if request.metric.reads == "row"]


@dataclass(frozen=True)
class _Side:
    """One class's sums as a linear function of the counts of the blocks that hold it."""

    blocks: NDArray[np.int64]
    matrix: Any
    terms: Floats
    mass: Floats  # in each block, in the data

    def sums(self, counts: Floats) -> Floats:
        held = counts[self.blocks]
        binned: Floats = self.matrix @ held
        return np.vstack([binned, self.terms @ held]) if len(self.terms) else binned


class BinaryReplicator:
    def __init__(self, entries: Entries, original: Floats, requests: Sequence[Request]) -> None:
        self._requests = requests
        filled = np.bincount(entries.bin, minlength=len(entries.tops)) > 0
        # An empty bin at either end takes the made-up rows of a score interval.
        self._scores = np.concatenate([[np.inf], entries.tops[filled], [-np.inf]])[:, None]
        bins = np.cumsum(filled)[entries.bin]
        self._sides = [
            self._side(entries, bins, entries.positive == side, original) for side in (False, True)
        ]
        self.original = self.sums(original[:, None])

    @property
    def width(self) -> int:
        return len(self._scores)

    @property
    def class_masses(self) -> list[Floats]:
        return [side.mass for side in self._sides]

    @property
    def top_masses(self) -> list[Floats]:
        """Like `class_masses`, among the highest scores: as much mass as the positives have."""
        neg, pos = (side[: self.width, 0] for side in self.original)
        top = np.arange(self.width) <= np.searchsorted(np.cumsum(neg + pos), pos.sum())
        return [np.bincount(side.blocks, top @ side.matrix, len(side.mass)) for side in self._sides]

    def at_precision_band(self, z: float, unit: Floats) -> Floats:
        """Requests x 2: at the last threshold that surely meets a precision floor, and the last that may.

        Resampling misjudges such a cut, since it cannot put a negative among a run of top positives. `unit`
        is the typical mass of an independent unit in each class.
        """
        t = tally_of(self._scores, *(side[: self.width] for side in self.original[::-1]))
        flagged, found = t.pos_above + t.neg_above, np.full((len(self._requests), 2), np.nan)
        for number, request in enumerate(self._requests):
            if request.cut is not None and request.cut.kind == "precision":
                p = request.cut.value
                error = np.sqrt(flagged * p * (1 - p) * (p * unit[0] + (1 - p) * unit[1]))
                meets = t.pos_above - p * flagged >= np.array([z, -z]) * error
                tp, fp = (np.max(above * meets, axis=0) for above in (t.pos_above, t.neg_above))
                found[number] = request.apply(Confusion.of_flagged(tp, fp, t.all_pos[0], t.all_neg[0]))
        return found

    def sums(self, counts: Floats) -> Sums:
        neg, pos = (side.sums(counts) for side in self._sides)
        return neg, pos

    def with_extra_rows(self, masses: Sequence[float]) -> Sums:
        """Four replicates: the data plus this much of one class, at the very top or the very bottom."""
        sums = [np.repeat(side, 4, axis=1) for side in self.original]
        for column, (positive, row, score) in enumerate(
            (p, r, s) for p in (0, 1) for r, s in ((0, 1.0), (-1, 0.0))
        ):
            sums[positive][row % self.width, column] += masses[positive]
            terms = [term(bool(positive), score) for term in terms_of(self._requests)]
            sums[positive][self.width :, column] += masses[positive] * np.array(terms)
        return sums[0], sums[1]

    def values(self, sums: Sums) -> Floats:
        """Requests x replicates."""
        neg, pos = np.broadcast_arrays(*(side[: self.width] for side in sums))
        tally = tally_of(self._scores, pos, neg)
        values = []
        with np.errstate(divide="ignore", invalid="ignore"):
            means = iter(ratio(sums[0][self.width :] + sums[1][self.width :], tally.all_pos + tally.all_neg))
            measured = iter(measure([each for each in self._requests if each.metric.reads != "row"], tally))
            for request in self._requests:
                value = next(means if request.metric.reads == "row" else (each.estimate for each in measured))
                if request.is_searched:
                    # A floor that no threshold meets flags nothing.
                    value = coalesce(value, coalesce(request.apply(cuts.at_nothing(tally)), 0.0))
                values.append(np.ravel(value))
        return np.array(values)

    def _side(
        self, entries: Entries, bins: NDArray[np.int64], chosen: NDArray[np.bool], original: Floats
    ) -> _Side:
        block, mass = entries.block[chosen], entries.mass[chosen]
        in_blocks = np.bincount(block, mass, len(original))
        blocks = np.flatnonzero(in_blocks)
        column, row, shape = (np.cumsum(in_blocks > 0) - 1)[block], bins[chosen], (self.width, len(blocks))
        terms = np.array([np.bincount(column, term[chosen], len(blocks)) for term in entries.terms])
        terms = terms.reshape(len(entries.terms), len(blocks)) / original[blocks]
        mass = mass / original[block]
        return _Side(blocks, as_matrix(row, column, mass, shape), terms, in_blocks)
