"""What the engines reduce rows to, and what formulas read. All masses are sums of weights."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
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
    given: Callable[[Value], Value]  # each row's own, of an array with a value for each segment


@dataclass(frozen=True)
class Price:
    """A column of money or costs, which counts on the rows of one class."""

    column: str
    positive: bool


@dataclass(frozen=True)
class Worth:
    """Weight times price. A tally has its running and its whole sum too."""

    mass: Value
    above: Value = None
    total: Value = None


@dataclass(frozen=True)
class Masses:
    """Positive and negative mass at scores, in any order."""

    table: Table
    score: Value
    pos: Value
    neg: Value
    worth: Mapping[Price, Worth] = field(default=frozendict(), kw_only=True)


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

    @property
    def running(self) -> list[tuple[Value, Value]]:
        """Each kind of mass, in a cell and through it: the positives', the negatives', then each worth."""
        own = [(self.pos, self.pos_above), (self.neg, self.neg_above)]
        return [*own, *((each.mass, each.above) for each in self.worth.values())]

    @property
    def totals(self) -> list[Value]:
        return [self.all_pos, self.all_neg, *(each.total for each in self.worth.values())]

    @cached_property
    def at_each_cell(self) -> Confusion:
        return self.confusion([above for _, above in self.running])

    def confusion(self, flagged: Sequence[Value], totals: Sequence[Value] | None = None) -> Confusion:
        """From how much of each kind of mass is flagged."""
        pairs = zip(flagged, totals or self.totals, strict=True)
        (tp, fn), (fp, tn), *worth = ((part, rest(whole, part)) for part, whole in pairs)
        return Confusion(tp, fp, fn, tn, worth=dict(zip(self.worth, worth, strict=True)))


@dataclass(frozen=True)
class Confusion:
    tp: Value
    fp: Value
    fn: Value
    tn: Value
    # Of each price: the worth that is flagged, and that which is passed.
    worth: Mapping[Price, tuple[Value, Value]] = field(default=frozendict(), kw_only=True)

    @property
    def cells(self) -> tuple[Value, Value, Value, Value]:
        return self.tp, self.fp, self.fn, self.tn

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
