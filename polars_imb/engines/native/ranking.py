"""Expressions for ranking. The rows of a group are one query's items."""

lazy import polars as pl

from polars_imb.engines.native.inputs import Column, as_number, request_of
from polars_imb.engines.native.lists import ListPlan, field
from polars_imb.metrics.ranking import Ranks


def expression(name: str, label: Column, score: Column, **options: object) -> pl.Expr:
    request, plan = request_of("ranking", name, options), ListPlan()
    grade, value = as_number(label).cast(pl.Float64).fill_nan(None), as_number(score)
    value = pl.when(value.cast(pl.Float64).is_not_nan()).then(value)
    estimate = request.apply(
        Ranks(
            plan,
            grade=field("grade"),
            is_judged=field("is_judged"),
            rank=field("rank"),
            above=field("above"),
            tied=field("tied"),
            # An expression, not a field, so that only the metrics that read it pay for it.
            ideal_rank=field("grade").rank("ordinal", descending=True).cast(pl.Float64),
            retrieved=field("retrieved"),
        )
    )
    found = plan.finished(estimate, _ranks(grade, value, every_judged=name == "judged"))
    return pl.when(grade.count() > 0).then(found).alias(name)


def _ranks(grade: pl.Expr, score: pl.Expr, *, every_judged: bool) -> pl.Expr:
    # A step that is not elementwise runs once for each query, so there is one sort and few other steps.
    items = pl.struct(judgment=grade, score=score).sort_by(score, descending=True, nulls_last=True).implode()
    judgment, value, rank = field("judgment"), field("score"), field("rank")
    # Items that were not retrieved tie with none.
    placed = pl.struct(
        judgment,
        rank=pl.int_range(1, pl.element().len() + 1),
        follows_tied=(value == value.shift(1)).fill_null(False),
        leads_tied=(value == value.shift(-1)).fill_null(False),
        retrieved=value.count(),
    )
    wanted = judgment.is_not_null() if every_judged else judgment > 0
    # The first item stands for a query that has no other to keep.
    kept = wanted | field("follows_tied") | field("leads_tied") | (rank == 1)
    first = pl.when(~field("follows_tied")).then(rank).forward_fill()
    last = pl.when(~field("leads_tied")).then(rank).backward_fill()
    columns = {
        "grade": judgment.fill_null(0).clip(0),
        "is_judged": judgment.is_not_null(),
        "rank": rank,
        "above": first - 1,
        "tied": last - first + 1,
        "retrieved": field("retrieved"),
    }
    ranks = pl.struct(value.cast(pl.Float64).alias(name) for name, value in columns.items())
    return items.list.eval(placed).list.eval(pl.element().filter(kept)).list.eval(ranks)
