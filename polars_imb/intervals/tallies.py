"""Applies the binary metrics' own formulas to many resampled tallies at once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

lazy import numpy as np
lazy from numpy.typing import NDArray

from polars_imb.engines.blocks import Entries
from polars_imb.intervals.matrices import Matrix
from polars_imb.metrics import cuts
from polars_imb.metrics.algebra import Value, coalesce, ratio
from polars_imb.metrics.arrays import Floats, tally_of
from polars_imb.metrics.measure import measure
from polars_imb.metrics.request import Request
from polars_imb.metrics.statistics import Price, Tally

type Sums = tuple[
    Floats, Floats
]  # of the negatives and of the positives: (bins, terms, bins of each worth) x replicates


def terms_of(requests: Sequence[Request]) -> list[Callable[[Value, Value], Value]]:
    return [request.apply for request in requests if request.metric.reads == "row"]


@dataclass(frozen=True)
class _Side:
    """One class's sums as a linear function of the counts of the blocks that hold it."""

    blocks: NDArray[np.int64]
    matrix: Matrix
    terms: Floats
    worth: Mapping[Price, Matrix]
    mass: Floats  # in each block, in the data

    def sums(self, counts: Floats) -> Floats:
        held = counts[self.blocks]
        parts = [self.matrix @ held, self.terms @ held, *(each @ held for each in self.worth.values())]
        # Formulas accumulate and reduce along the bins, which is quicker where those lie side by side.
        return np.asfortranarray(np.vstack(parts) if len(self.terms) or self.worth else parts[0])


class BinaryReplicator:
    def __init__(self, entries: Entries, original: Floats, requests: Sequence[Request]) -> None:
        self._requests = requests
        filled = np.bincount(entries.bin, minlength=len(entries.tops)) > 0
        # An empty bin at either end takes the made-up rows of a score interval.
        self._scores = np.concatenate([[np.inf], entries.tops[filled], [-np.inf]])[:, None]
        bins = np.cumsum(filled)[entries.bin]
        self._terms = slice(self.width, self.width + len(entries.terms))
        self._sides = [self._side(entries, bins, side, original) for side in (False, True)]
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
        return [
            np.bincount(side.blocks, side.matrix.sum_of_rows(top), len(side.mass)) for side in self._sides
        ]

    def at_precision_band(self, z: float, unit: Floats) -> Floats:
        """Requests x 2: at the last threshold that surely meets a precision floor, and the last that may.

        Resampling misjudges such a cut, since it cannot put a negative among a run of top positives. `unit`
        is the typical mass of an independent unit in each class.
        """
        t = self._tally(self.original)
        flagged, found = t.pos_above + t.neg_above, np.full((len(self._requests), 2), np.nan)
        for number, request in enumerate(self._requests):
            if request.cut is not None and request.cut.kind == "precision":
                p = request.cut.value
                error = np.sqrt(flagged * p * (1 - p) * (p * unit[0] + (1 - p) * unit[1]))
                meets = t.pos_above - p * flagged >= np.array([z, -z]) * error
                cut = [np.max(above * meets, axis=0, keepdims=True) for _, above in t.running]
                found[number] = request.apply(t.confusion(cut))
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
            sums[positive][self._terms, column] += masses[positive] * np.array(terms)
            # A made-up row is worth what its class's rows are on average.
            total = max(self.original[positive][: self.width].sum(), np.finfo(float).tiny)
            for worth in self._worth(sums[positive], self._sides[positive]).values():
                worth[row, column] += masses[positive] * worth[:, column].sum() / total
        return sums[0], sums[1]

    def values(self, sums: Sums) -> Floats:
        """Requests x replicates."""
        tally, values = self._tally(sums), []
        with np.errstate(divide="ignore", invalid="ignore"):
            means = iter(ratio(sums[0][self._terms] + sums[1][self._terms], tally.all_pos + tally.all_neg))
            measured = iter(measure([each for each in self._requests if each.metric.reads != "row"], tally))
            for request in self._requests:
                value = next(means if request.metric.reads == "row" else (each.estimate for each in measured))
                if request.is_searched:
                    # A floor that no threshold meets flags nothing.
                    value = coalesce(value, coalesce(request.apply(cuts.at_nothing(tally)), 0.0))
                values.append(np.ravel(value))
        return np.array(values)

    def _tally(self, sums: Sums) -> Tally:
        neg, pos = np.broadcast_arrays(*(side[: self.width] for side in sums))
        return tally_of(
            self._scores,
            pos,
            neg,
            self._worth(sums[0], self._sides[0]) | self._worth(sums[1], self._sides[1]),
        )

    def _worth(self, sums: Floats, side: _Side) -> dict[Price, Floats]:
        return dict(
            zip(side.worth, sums[self._terms.stop :].reshape(-1, self.width, sums.shape[1]), strict=True)
        )

    def _side(self, entries: Entries, bins: NDArray[np.int64], positive: bool, original: Floats) -> _Side:
        chosen = entries.positive == positive
        block, mass = entries.block[chosen], entries.mass[chosen]
        in_blocks = np.bincount(block, mass, len(original))
        blocks = np.flatnonzero(in_blocks)
        column, row, shape = (np.cumsum(in_blocks > 0) - 1)[block], bins[chosen], (self.width, len(blocks))
        terms = np.array([np.bincount(column, term[chosen], len(blocks)) for term in entries.terms])
        terms = terms.reshape(len(entries.terms), len(blocks)) / original[blocks]
        mass = mass / original[block]
        priced = (price for price in entries.worth if price.positive == positive)
        worth = {price: Matrix(row, column, entries.worth[price][chosen], shape) for price in priced}
        return _Side(blocks, Matrix(row, column, mass, shape), terms, worth, in_blocks)
