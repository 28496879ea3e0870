"""What the engines reduce rows to, and what formulas read. All masses are sums of weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from polars_imb.metrics.algebra import Value, absolute, coalesce, only_if, ratio, where

# Sums that differ by less than this share differ by rounding alone. Floors and caps allow as much.
TOLERANCE = 1e-12

type Aggregate = Literal["sum", "min", "max"]


class Table(Protocol):
    """Rows in segments. Each method computes a value once, under a name that shows in the SQL."""

    def column(self, name: str, value: Value) -> Value:
        """A value for each row."""

    def beside(self, name: str, how: Aggregate, value: Value) -> Value:
        """A segment's aggregate, repeated on each of its rows."""

    def reduce(self, name: str, how: Aggregate, value: Value) -> Value:
        """A segment's aggregate. Undefined values are skipped."""

    def result(self, name: str, value: Value) -> Value:
        """A value for each segment, made from its aggregates."""


@dataclass(frozen=True)
class Weighted:
    """Usable rows. A formula that takes only their means can be replayed on resampled sums."""

    table: Table
    weight: Value

    def mean(self, name: str, value: Value) -> Value:
        """Undefined if any row's value is undefined or infinite."""
        total = self.table.reduce(f"{name}_sum", "sum", self.weight * coalesce(value, math.inf))
        mass = self.table.reduce("total_mass", "sum", self.weight)
        return only_if(absolute(total) < math.inf, ratio(total, mass))

    def mean_where_defined(self, name: str, value: Value) -> Value:
        total = self.table.reduce(f"{name}_sum", "sum", self.weight * value)
        return ratio(total, self.table.reduce(f"{name}_mass", "sum", self.weight * (value * 0 + 1)))


@dataclass(frozen=True)
class Records(Weighted):
    column: Callable[[str], Value]


@dataclass(frozen=True)
class Masses:
    """Positive and negative mass at scores, in any order."""

    table: Table
    score: Value
    pos: Value
    neg: Value


@dataclass(frozen=True)
class Rows(Masses):
    """The usable rows themselves."""

    positive: Value
    weight: Value


@dataclass(frozen=True)
class Tally(Masses):
    """One cell for each distinct score, from the highest down.

    Neighbouring scores that hold only negatives may share a cell, which then has the highest of their
    scores. That leaves about 2P + 1 cells for P positives. The top score, and the score at which a
    top-k cut falls, start cells of their own.
    """

    pos_above: Value  # in this cell and all higher ones
    neg_above: Value
    all_pos: Value  # in the segment
    all_neg: Value


@dataclass(frozen=True)
class Confusion:
    tp: Value
    fp: Value
    fn: Value
    tn: Value

    @classmethod
    def of_flagged(cls, tp: Value, fp: Value, positives: Value, negatives: Value) -> Confusion:
        return cls(tp, fp, rest(positives, tp), rest(negatives, fp))

    @property
    def positives(self) -> Value:
        return self.tp + self.fn

    @property
    def negatives(self) -> Value:
        return self.fp + self.tn

    @property
    def flagged(self) -> Value:
        return self.tp + self.fp

    @property
    def passed(self) -> Value:
        return self.fn + self.tn

    @property
    def total(self) -> Value:
        return self.tp + self.fp + self.fn + self.tn


def rest(whole: Value, part: Value) -> Value:
    # Rounding dust would turn an undefined 0/0 into a number.
    return where(whole - part > whole * TOLERANCE, whole - part, 0.0)
