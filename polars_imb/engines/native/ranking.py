"""Expressions for ranking. The rows of a group are one query's items."""

lazy import polars as pl

from polars_imb.engines.native.inputs import Column, as_number, request_of
from polars_imb.engines.native.lists import ListPlan, field
from polars_imb.metrics.ranking import Ranks


def expression(name: str, label: Column, score: Column, **options: object) -> pl.Expr:
    request, plan = request_of("ranking", name, options), ListPlan()
    grade, value = as_number(label).cast(pl.Float64).fill_nan(None), as_number(score)
    value = pl.when(value.cast(pl.Float64).is_not_nan()).then(value)
    estimate = request.apply(Ranks(plan, *map(field, Ranks.__match_args__[1:])))
    found = plan.finished(estimate, _ranks(grade, value, every_judged=name == "judged"))
    return pl.when(grade.count() > 0).then(found).alias(name)


def _ranks(grade: pl.Expr, score: pl.Expr, *, every_judged: bool) -> pl.Expr:
    # Each step that is not elementwise costs as much as any other, since it runs once for each query.
    judgment, value, retrieved = field("judgment"), field("score"), field("retrieved")
    placed = pl.struct(
        judgment,
        rank=value.rank("ordinal", descending=True),
        first=value.rank("min", descending=True),
        last=value.rank("max", descending=True),
        retrieved=value.count(),
    )
    wanted = judgment.is_not_null() if every_judged else judgment > 0
    # The first item stands for a query that has no other to keep.
    kept = wanted | (field("last") > field("first")) | (field("rank").fill_null(1) == 1)
    gain = judgment.fill_null(0).clip(0)
    columns = {
        "grade": gain,
        "is_judged": judgment.is_not_null(),
        "rank": field("rank").fill_null(retrieved + 1),
        "above": (field("first") - 1).fill_null(retrieved),
        "tied": (field("last") - field("first") + 1).fill_null(1),
        "ideal_rank": gain.rank("ordinal", descending=True),
        "retrieved": retrieved,
    }
    ranks = pl.struct(value.cast(pl.Float64).alias(name) for name, value in columns.items())
    items = (
        pl.struct(judgment=grade, score=score)
        .implode()
        .list.eval(placed)
        .list.eval(pl.element().filter(kept))
    )
    return items.list.eval(ranks).list.eval(pl.element().sort_by(field("rank")))
