"""The bootstrap's reduction: a segment's rows, shrunk to a bounded number of blocks that can be resampled.

Scores fall into a few hundred bins. A block is a set of units (rows, or clusters) that is drawn as one:

- Unweighted rows of one class in one bin are interchangeable, so the bin is a block that stands for many
  copies of one row.
- With weights, strata, clusters or two models they are not. Up to BLOCKS units each make their own block.
  More are dealt at random into BLOCKS blocks, in an order fixed by their values and not by the file.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

lazy import numpy as np
lazy from numpy.typing import NDArray

from polars_imb.metrics.algebra import Value, at_least
from polars_imb.metrics.statistics import Price

BLOCKS = 4096  # for each class; the dealing then moves a standard error by about 1%
FEWEST_BLOCKS = 32  # for a stratum, however small its share of the class


def blocks_for(stratum_units: Value, class_units: Value, blocks: int) -> Value:
    """How many blocks a stratum gets. Rounded down by the caller."""
    return at_least(stratum_units * blocks / class_units, FEWEST_BLOCKS)


@dataclass(frozen=True, kw_only=True, eq=False)
class Dealing:
    seeds: Sequence[int]  # one for each segment
    by_class: bool = False  # whether the two classes are strata
    blocks: int = BLOCKS


@dataclass(frozen=True, kw_only=True, eq=False)
class Sampling(Dealing):
    interchangeable: bool
    by_positives: bool  # whether a negative matters only by its place among the positives
    terms: Sequence[Callable[[Value, Value], Value]]  # of a row's (positive, score), to sum with weights
    thresholds: Sequence[float]  # no bin may straddle one
    searched: Sequence[NDArray[np.float64]]  # for each model, the thresholds found: segments x cuts


@dataclass(frozen=True)
class Entries:
    """One model's rows, summed by block, class and bin. An entry may repeat."""

    block: NDArray[np.int64]
    positive: NDArray[np.bool]
    bin: NDArray[np.int64]
    mass: NDArray[np.float64]
    terms: Sequence[NDArray[np.float64]]
    worth: Mapping[Price, NDArray[np.float64]]
    tops: NDArray[np.float64]  # for each bin, from the highest down, a score that none of its rows exceeds


@dataclass(frozen=True)
class Blocks:
    stratum: NDArray[np.int64]  # ascending: twice the number of the user's stratum, plus 1 for positives
    units: NDArray[np.int64]
    interchangeable: bool
    models: Sequence[Entries]
