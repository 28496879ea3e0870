"""Expressions for two classes."""

lazy import polars as pl

from polars_imb.engines.labels import Label
from polars_imb.engines.native.inputs import (
    Column,
    as_expr,
    as_number,
    is_present,
    request_of,
    two_classes,
    weighted,
)
from polars_imb.engines.native.lists import ColumnPlan, ListPlan, field
from polars_imb.metrics.measure import measure
from polars_imb.metrics.request import Request
from polars_imb.metrics.statistics import Rows, Tally


def expression(
    name: str,
    label: Column,
    score: Column | None = None,
    *,
    weight: Column | None,
    positive: Label | None,
    **options: object,
) -> pl.Expr:
    request = request_of("binary", name, options)
    is_positive, check = two_classes(as_expr(label), positive)
    if request.metric.reads == "confusion" and request.cut is None:
        assert score is not None
        flagged, flags_check = two_classes(as_expr(score), positive, label=as_expr(label))
        value, check = flagged.cast(pl.Int8), check + flags_check
    else:
        value = pl.lit(0) if score is None else as_number(score)
    mass, usable, weights_check = weighted(weight, is_positive.is_not_null() & is_present(value))
    return (estimate(request, usable, is_positive, value, mass) + (check + weights_check)).alias(name)


def estimate(
    request: Request, usable: pl.Expr, positive: pl.Expr, score: pl.Expr, mass: pl.Expr | None
) -> pl.Expr:
    if not request.reads_tally:
        plan: ListPlan = ColumnPlan()
        positive, weight = pl.when(usable).then(positive), pl.when(usable).then(1.0 if mass is None else mass)
        pos, neg = weight * positive.cast(pl.Float64), weight * (~positive).cast(pl.Float64)
        rows = Rows(plan, pl.when(usable).then(score), pos, neg, positive, weight)
        return plan.finished(measure([request], rows)[0].estimate)
    by_ranks = request.metric.reads == "positive_cells" and mass is None
    cells = _ranks(usable, positive, score) if by_ranks else _tally(usable, positive, score, mass)
    plan = ListPlan()
    return plan.finished(
        measure([request], Tally(plan, *map(field, Tally.__match_args__[1:])))[0].estimate, cells
    )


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


def _tally(usable: pl.Expr, positive: pl.Expr, score: pl.Expr, mass: pl.Expr | None) -> pl.Expr:
    signed = (positive.cast(pl.Float64) * 2 - 1) * (1.0 if mass is None else mass)
    value, weight = field("score"), field("signed")
    rows = pl.struct(score=score, signed=signed).filter(usable).sort_by(score.filter(usable), descending=True)
    running = pl.struct(
        score=value,
        pos_above=weight.clip(lower_bound=0).cum_sum(),
        neg_above=(-weight).clip(lower_bound=0).cum_sum(),
    )
    pos_above, neg_above = field("pos_above"), field("neg_above")
    cells = pl.struct(
        value,
        pos_above,
        neg_above,
        pos=pos_above - pos_above.shift(fill_value=0),
        neg=neg_above - neg_above.shift(fill_value=0),
        all_pos=pos_above.max(),
        all_neg=neg_above.max(),
    )
    return rows.implode().list.eval(running.filter(value.ne_missing(value.shift(-1)))).list.eval(cells)
