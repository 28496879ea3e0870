"""Ranking metrics. Generated from the registry by `python -m polars_imb.generate`."""

lazy import polars as pl

lazy from polars_imb.engines.native.inputs import Column
lazy from polars_imb.engines.native.ranking import expression

__all__ = [
    "dcg",
    "hit_rate",
    "judged",
    "map",
    "mrr",
    "ndcg",
    "precision",
    "r_precision",
    "recall",
    "roc_auc",
]


def dcg(
    label: Column,
    score: Column,
    *,
    k: int | None = None,
    gain: str = "exponential",
) -> pl.Expr:
    """The sum of gain over log2(rank + 1). The `gain` is 2^grade - 1, or if `linear` the grade."""
    return expression("dcg", **locals())


def ndcg(
    label: Column,
    score: Column,
    *,
    k: int | None = None,
    gain: str = "exponential",
) -> pl.Expr:
    """DCG over that of the ideal order of all judged items."""
    return expression("ndcg", **locals())


def map(
    label: Column,
    score: Column,
    *,
    k: int | None = None,
    relevance: float = 0.0,
) -> pl.Expr:
    """Average precision: the sum of the precisions at relevant ranks, over all relevant items."""
    return expression("map", **locals())


def mrr(
    label: Column,
    score: Column,
    *,
    k: int | None = None,
    relevance: float = 0.0,
) -> pl.Expr:
    """The reciprocal of the rank of the first relevant item."""
    return expression("mrr", **locals())


def hit_rate(
    label: Column,
    score: Column,
    *,
    k: int | None = None,
    relevance: float = 0.0,
) -> pl.Expr:
    """Whether any result is relevant."""
    return expression("hit_rate", **locals())


def precision(
    label: Column,
    score: Column,
    *,
    k: int | None = None,
    relevance: float = 0.0,
) -> pl.Expr:
    """Relevant results over `k`, or without `k` over the number of results."""
    return expression("precision", **locals())


def recall(
    label: Column,
    score: Column,
    *,
    k: int | None = None,
    relevance: float = 0.0,
) -> pl.Expr:
    """Relevant results over all relevant items."""
    return expression("recall", **locals())


def r_precision(
    label: Column,
    score: Column,
    *,
    k: int | None = None,
    relevance: float = 0.0,
) -> pl.Expr:
    """Precision at the rank that equals the number of relevant items."""
    return expression("r_precision", **locals())


def judged(
    label: Column,
    score: Column,
    *,
    k: int | None = None,
) -> pl.Expr:
    """The share of results that have a grade."""
    return expression("judged", **locals())


def roc_auc(
    label: Column,
    score: Column,
    *,
    k: int | None = None,
    relevance: float = 0.0,
) -> pl.Expr:
    """The chance that a relevant result outranks another result. Those below `k` tie. Queries that
    lack either kind are left out.
    """
    return expression("roc_auc", **locals())
