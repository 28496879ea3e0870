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
    items = pl.struct(judgment=grade, score=score).sort_by(score, descending=True, nulls_last=True).implode()
    judgment, value, place = field("judgment"), field("score"), pl.int_range(pl.element().len())
    start = pl.when(value.ne_missing(value.shift()) | (place == 0)).then(place).forward_fill()
    wanted: pl.Expr = pl.when(judgment.is_not_null() if every_judged else judgment > 0).then(start)
    # Ties are kept whole if they hold a wanted item. The first item stands for a query that has none.
    placed = pl.struct(judgment, place=place, start=start, wanted=wanted, retrieved=value.count())
    start, wanted = field("start"), field("wanted")
    kept = (wanted.forward_fill() == start) | (wanted.backward_fill() == start) | (field("place") == 0)
    end = pl.when(start.ne_missing(start.shift(-1))).then(field("place") + 1).backward_fill()
    gain = judgment.fill_null(0).clip(0)
    columns = {
        "grade": gain,
        "is_judged": judgment.is_not_null(),
        "rank": field("place") + 1,
        "above": start,
        "tied": end - start,
        "ideal_rank": gain.rank("ordinal", descending=True),
        "retrieved": field("retrieved"),
    }
    ranks = pl.struct(value.cast(pl.Float64).alias(name) for name, value in columns.items())
    return items.list.eval(placed).list.eval(pl.element().filter(kept)).list.eval(ranks)
