"""Expressions for two classes."""

from collections.abc import Mapping

lazy import polars as pl

from polars_imb.engines.labels import Label
from polars_imb.engines.native.inputs import (
    Column,
    as_expr,
    as_number,
    is_present,
    refuse_negative,
    request_of,
    two_classes,
    weighted,
)
from polars_imb.engines.native.lists import ColumnPlan, ListPlan, field
from polars_imb.metrics.measure import measure
from polars_imb.metrics.request import PRICED, Request
from polars_imb.metrics.statistics import Price, Rows, Tally, Worth


def expression(
    name: str,
    label: Column,
    score: Column | None = None,
    *,
    weight: Column | None,
    positive: Label | None,
    **options: object,
) -> pl.Expr:
    # A column of prices goes by its parameter's name.
    columns = {
        key: value for key, value in options.items() if key in PRICED and isinstance(value, str | pl.Expr)
    }
    request = request_of("binary", name, options | {key: key for key in columns})
    is_positive, check = two_classes(as_expr(label), positive)
    if request.metric.reads == "confusion" and request.cut is None:
        assert score is not None
        flagged, flags_check = two_classes(as_expr(score), positive, label=as_expr(label))
        value, check = flagged.cast(pl.Int8), check + flags_check
    else:
        value = pl.lit(0) if score is None else as_number(score)
    mass, usable, weights_check = weighted(weight, is_positive.is_not_null() & is_present(value))
    worth = {}
    for price in request.prices:
        each = as_expr(columns[price.column]).cast(pl.Float64)
        check += refuse_negative(each, "costs and amounts")
        each = pl.when(is_positive == price.positive).then(each).otherwise(0.0)
        worth[price], usable = each if mass is None else each * mass, usable & each.is_not_nan()
    return (estimate(request, usable, is_positive, value, mass, worth) + (check + weights_check)).alias(name)


def estimate(
    request: Request,
    usable: pl.Expr,
    positive: pl.Expr,
    score: pl.Expr,
    mass: pl.Expr | None,
    worth: Mapping[Price, pl.Expr] = frozendict(),
) -> pl.Expr:
    if not request.reads_tally:
        return _of_sums(request, usable, positive, score, mass, worth)
    by_ranks = request.metric.reads == "positive_cells" and mass is None
    cells = (
        _ranks(usable, positive, score)
        if by_ranks
        else _tally(usable, positive, score, mass, {price.column: each for price, each in worth.items()})
    )
    plan = ListPlan()
    priced = {
        price: Worth(field(price.column), field(f"{price.column}_above"), field(f"all_{price.column}"))
        for price in worth
    }
    tally = Tally(plan, *map(field, Tally.__match_args__[1:]), worth=priced)
    return plan.finished(measure([request], tally)[0].estimate, cells)


def _of_sums(
    request: Request,
    usable: pl.Expr,
    positive: pl.Expr,
    score: pl.Expr,
    mass: pl.Expr | None,
    worth: Mapping[Price, pl.Expr],
) -> pl.Expr:
    columns = [usable.alias("usable"), positive.alias("positive"), score.alias("score")]
    columns += [] if mass is None else [mass.alias("mass")]
    plan = ColumnPlan(pl.struct(*columns, *(each.alias(price.column) for price, each in worth.items())))
    only, positive = pl.when(pl.field("usable")).then, pl.field("positive")
    weight = only(1.0 if mass is None else pl.field("mass"))
    pos, neg = weight * positive.cast(pl.Float64), weight * (~positive).cast(pl.Float64)
    priced = {price: Worth(only(pl.field(price.column))) for price in worth}
    rows = Rows(plan, only(pl.field("score")), pos, neg, positive, weight, worth=priced)
    return plan.finished(measure([request], rows)[0].estimate)


def _ranks(usable: pl.Expr, positive: pl.Expr, score: pl.Expr) -> pl.Expr:
    """Sorts each class's values, not the rows, and looks the positives up among the negatives."""
    classes = pl.struct(
        positives=score.filter(usable & positive).sort().implode(),
        negatives=score.filter(usable & ~positive).sort().implode(),
    )
    positives, negatives = (field(name).explode(empty_as_null=False) for name in ("positives", "negatives"))
    all_pos, all_neg = positives.len().cast(pl.Float64), negatives.len().cast(pl.Float64)
    found = pl.struct(
        pos_above=all_pos - positives.search_sorted(positives, "left"),
        below=negatives.search_sorted(positives, "left").cast(pl.Float64),
        up_to=negatives.search_sorted(positives, "right").cast(pl.Float64),
        all_pos=all_pos,
        all_neg=all_neg,
    )
    below, up_to = field("below"), field("up_to")
    cells = pl.element().struct.with_fields(pos=1.0, neg=up_to - below, neg_above=field("all_neg") - below)
    return classes.implode().list.eval(found).list.eval(cells)


def _tally(
    usable: pl.Expr, positive: pl.Expr, score: pl.Expr, mass: pl.Expr | None, worth: Mapping[str, pl.Expr]
) -> pl.Expr:
    signed = (positive.cast(pl.Float64) * 2 - 1) * (1.0 if mass is None else mass)
    rows = pl.struct(
        score.alias("score"), signed.alias("signed"), *(each.alias(name) for name, each in worth.items())
    )
    rows = rows.filter(usable).sort_by(score.filter(usable), descending=True).implode()
    value, masses = field("score"), {"pos": field("signed").clip(0), "neg": (-field("signed")).clip(0)}
    masses |= {name: field(name) for name in worth}
    running = pl.struct(value, *(each.cum_sum().alias(f"{name}_above") for name, each in masses.items()))
    cells = []
    for name in masses:
        above = field(f"{name}_above")
        cells += [above, (above - above.shift(fill_value=0)).alias(name), above.max().alias(f"all_{name}")]
    return rows.list.eval(running.filter(value.ne_missing(value.shift(-1)))).list.eval(
        pl.struct(value, *cells)
    )
