"""Metrics of one query's results. Each is the mean over all orders of its ties.

`k` ignores the results below that rank. An item is relevant if its grade is above 0 and at least `relevance`.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from polars_imb.metrics.algebra import (
    Value,
    at_least,
    at_most,
    clip,
    coalesce,
    double,
    equals,
    exp,
    log,
    only_if,
    power,
    ratio,
    where,
)
from polars_imb.metrics.registry import NON_NEGATIVE, Metric, metric
from polars_imb.metrics.statistics import Table, Weighted

ALL = math.inf
_OVERFLOW = "grades too large for exponential gain: use gain=linear"

_metric = partial(metric, "ranks", task="ranking", analytic="t")


class RankedTable(Table, Protocol):
    def among_ties(self, name: str, value: Value) -> Value:
        """The sum over the rows that tie with each row, itself included."""

    def running(self, name: str, value: Value) -> Value:
        """The sum over each row and those ranked before it."""


@dataclass(frozen=True)
class Ranks:
    """Items by rank, with a segment for each query. Ties without a graded item may be left out.

    Tied items take their ranks in any order. Items that were not retrieved rank after all others.
    """

    table: RankedTable
    grade: Value  # 0 where it is unknown or negative
    is_judged: Value  # 1 or 0
    rank: Value
    above: Value  # items with higher scores
    tied: Value  # items with this score
    ideal_rank: Value
    retrieved: Value  # items in the query's results

    def relevant(self, relevance: Value) -> Value:
        return self.table.column("relevant", double((self.grade > 0) & (self.grade >= relevance)))

    def within(self, k: Value, value: Value) -> Value:
        return where(self.rank <= at_most(self.retrieved, k), value, 0.0)

    def expected(self, name: str, value: Value) -> Value:
        """The mean value of the items that may take this rank."""
        return self.table.among_ties(f"tied_{name}", value) / self.tied

    def in_top(self, k: Value, value: Value) -> Value:
        share = clip((at_most(self.retrieved, k) - self.above) / self.tied, 0.0, 1.0)
        return self.table.reduce("in_top", "sum", value * share)

    @property
    def results(self) -> Value:
        return self.table.reduce("results", "max", self.retrieved)


def over_queries(metric: Metric, queries: Weighted, value: Value) -> Value:
    """Only AUC can have nothing to say of a query. Any other undefined value is an overflow."""
    return (queries.mean_where_defined if metric.name == "roc_auc" else queries.mean)(metric.name, value)


def _share(part: Value, whole: Value) -> Value:
    return coalesce(ratio(part, whole), 0.0)


def _all_relevant(r: Ranks, relevance: Value) -> Value:
    return r.table.reduce("all_relevant", "sum", r.relevant(relevance))


@_metric("higher", NON_NEGATIVE, undefined=_OVERFLOW)
def dcg(r: Ranks, *, k: Value = ALL, gain: Value = "exponential") -> Value:
    """The sum of gain over log2(rank + 1). The `gain` is 2^grade - 1, or if `linear` the grade."""
    gained = r.within(k, _discounted(r.expected("gain", _gain(r, gain)), r.rank))
    total = r.table.reduce("discounted_gain", "sum", gained)
    return only_if(total < math.inf, total)


@_metric("higher", undefined=_OVERFLOW)
def ndcg(r: Ranks, *, k: Value = ALL, gain: Value = "exponential") -> Value:
    """DCG over that of the ideal order of all judged items."""
    best = where(r.ideal_rank <= k, _discounted(_gain(r, gain), r.ideal_rank), 0.0)
    ideal = r.table.reduce("ideal_gain", "sum", best)
    return only_if(ideal < math.inf, _share(dcg(r, k=k, gain=gain), ideal))


def _gain(r: Ranks, gain: Value) -> Value:
    return r.table.column("gained", where(equals(gain, "linear"), r.grade, power(2.0, r.grade) - 1))


def _discounted(gain: Value, rank: Value) -> Value:
    return gain * math.log(2) / log(rank + 1)


@_metric("higher")
def map(r: Ranks, *, k: Value = ALL, relevance: Value = 0.0) -> Value:
    """Average precision: the sum of the precisions at relevant ranks, over all relevant items."""
    chance = r.table.column("chance", r.expected("relevant", r.relevant(relevance)))
    earlier = r.rank - r.above - 1  # ranks of the same tie
    higher = r.table.running("relevant_so_far", chance) - chance * (earlier + 1)
    # Given that this rank holds a relevant item, the tie has one fewer for its other ranks.
    others = earlier * (chance * r.tied - 1) / at_least(r.tied - 1, 1.0)
    precisions = r.table.reduce("precisions", "sum", r.within(k, chance * (higher + others + 1) / r.rank))
    return _share(precisions, _all_relevant(r, relevance))


@_metric("higher")
def mrr(r: Ranks, *, k: Value = ALL, relevance: Value = 0.0) -> Value:
    """The reciprocal of the rank of the first relevant item."""
    return r.table.reduce("reciprocal_rank", "sum", r.within(k, _is_first(r, relevance) / r.rank))


@_metric("higher")
def hit_rate(r: Ranks, *, k: Value = ALL, relevance: Value = 0.0) -> Value:
    """Whether any result is relevant."""
    return at_most(r.table.reduce("any_hit", "sum", r.within(k, _is_first(r, relevance))), 1.0)


def _is_first(r: Ranks, relevance: Value) -> Value:
    """The chance that this rank holds the first relevant item."""
    left = r.above + r.tied - r.rank + 1  # ranks of the tie, from this one on
    tied = r.table.among_ties("tied_relevant", r.relevant(relevance))
    hazard = r.table.column("hazard", at_most(tied / left, 1.0))
    miss = r.table.column("log_miss", log(at_least(1 - hazard, 1e-100)))
    none_before = r.table.running("log_no_hit", miss) - miss
    return where(none_before > -200, hazard * exp(none_before), 0.0)


@_metric("higher")
def precision(r: Ranks, *, k: Value = ALL, relevance: Value = 0.0) -> Value:
    """Relevant results over `k`, or without `k` over the number of results."""
    return _share(r.in_top(k, r.relevant(relevance)), where(k < ALL, k, r.results))


@_metric("higher")
def recall(r: Ranks, *, k: Value = ALL, relevance: Value = 0.0) -> Value:
    """Relevant results over all relevant items."""
    return _share(r.in_top(k, r.relevant(relevance)), _all_relevant(r, relevance))


@_metric("higher")
def r_precision(r: Ranks, *, k: Value = ALL, relevance: Value = 0.0) -> Value:
    """Precision at the rank that equals the number of relevant items."""
    count = r.table.beside("relevant_items", "sum", r.relevant(relevance))
    return recall(r, k=at_most(count, k), relevance=relevance)


@_metric("higher")
def judged(r: Ranks, *, k: Value = ALL) -> Value:
    """The share of results that have a grade."""
    return _share(r.in_top(k, r.is_judged), at_most(r.results, k))


@_metric("higher", undefined="no query has both relevant and other results")
def roc_auc(r: Ranks, *, k: Value = ALL, relevance: Value = 0.0) -> Value:
    """The chance that a relevant result outranks another result. Those below `k` tie. Queries that lack
    either kind are left out."""
    chance = r.within(ALL, r.expected("relevant", r.relevant(relevance)))
    rank = where(r.rank <= k, r.rank, (r.retrieved + k + 1) / 2)
    beaten = r.table.reduce("outranked", "sum", r.within(ALL, chance * (r.retrieved - rank)))
    hits = r.in_top(ALL, r.relevant(relevance))
    return ratio(beaten - hits * (hits - 1) / 2, hits * (r.results - hits))
