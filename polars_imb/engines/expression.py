"""Turns a request into one native Polars expression, which runs in any context and serialises."""

import math
import re
from collections.abc import Callable, Mapping

lazy import polars as pl

from polars_imb.engines import labels
from polars_imb.engines.labels import Label
from polars_imb.engines.plan import Level, Plan, Step
from polars_imb.errors import InputError
from polars_imb.metrics.cuts import CUT_KINDS, Cut
from polars_imb.metrics.measure import measure
from polars_imb.metrics.registry import METRICS
from polars_imb.metrics.request import Request, make_request
from polars_imb.metrics.statistics import Masses, Rows, Tally

type Column = str | pl.Expr


def metric_expression(
    name: str,
    label: Column,
    score: Column | None = None,
    *,
    weight: Column | None,
    positive: Label | None,
    **options: object,
) -> pl.Expr:
    request = _request(name, options)
    is_positive, check = _classes(_column(label), positive)
    if request.metric.reads == "confusion" and request.cut is None:
        assert score is not None
        flagged, flags_check = _classes(_column(score), positive, label=_column(label))
        value, check = flagged.cast(pl.Int8), check + flags_check
    else:
        # Multiplying refuses text, which would otherwise be ordered by its letters.
        value = pl.lit(0) if score is None else _column(score) * 1
    usable = is_positive.is_not_null() & value.cast(pl.Float64).is_not_nan()
    mass = None
    if weight is not None:
        mass = _column(weight).cast(pl.Float64)
        check += _refuse(((mass < 0) | mass.is_infinite()).any(), "weights must be finite and not negative")
        usable &= mass.is_not_nan() & (mass > 0)

    plan = Plan(_refer)
    if not request.reads_tally:
        statistics, reduce = _sums(plan, usable, is_positive, value, mass)
    elif request.metric.reads == "positive_cells" and mass is None:
        statistics, reduce = _ranks(plan, usable, is_positive, value)
    else:
        statistics, reduce = _tally(plan, usable, is_positive, value, mass)
    [measured] = measure([request], statistics)
    result = reduce()
    for step in plan.steps("result"):
        result = result.struct.with_fields(step.value.alias(step.name))
    return (result.struct.with_fields(estimate=measured.estimate).struct.field("estimate") + check).alias(
        name
    )


def _request(name: str, options: Mapping[str, object]) -> Request:
    cuts = [Cut(kind, options[kind]) for kind in CUT_KINDS if options.get(kind) is not None]
    cuts = [cut for cut in cuts if cut != Cut("best", False)]
    if len(cuts) > 1:
        raise InputError(f"{name} takes one cut, not {' and '.join(cut.kind for cut in cuts)}.")
    metric = METRICS[name]
    return make_request(metric, {key: options[key] for key in metric.parameters}, cuts[0] if cuts else None)


def _column(column: Column) -> pl.Expr:
    return pl.col(column) if isinstance(column, str) else column


def _refuse(condition: pl.Expr, message: str) -> pl.Expr:
    """Zero, or Polars' own error with the message in it."""
    return pl.when(condition).then(pl.lit(message)).otherwise(pl.lit("0")).cast(pl.Float64)


def _classes(
    column: pl.Expr, positive: Label | None, label: pl.Expr | None = None
) -> tuple[pl.Expr, pl.Expr]:
    """Whether each row is positive, and a check. Only the few distinct values are read as text."""
    wanted, each = labels.positive_words(positive), pl.element()
    words = _as_words(column.unique())
    if positive is None:
        valid = words.list.agg(pl.any_horizontal(each.is_in(list(pair)).all() for pair in labels.PLAIN_PAIRS))
        problem = f"must be {labels.PLAIN_NAMES}; name any other with positive="
    else:
        words = words if label is None else words.list.concat(_as_words(label.unique()))
        valid = words.list.agg(each.filter(~each.is_in(wanted)).n_unique() <= 1)
        problem = f"must be {positive!r} or one other value"
    subject = "labels" if label is None else "scores need a cut such as k= or threshold=; hard predictions"

    return _is_among(column, wanted), _refuse(~valid, f"{subject} {problem}")


def _is_among(column: pl.Expr, words: list[str]) -> pl.Expr:
    """Null where the value is missing."""
    each = pl.element()

    def of_any_type(values: pl.Expr) -> pl.Expr:
        def among(condition: pl.Expr) -> pl.Expr:
            return values.is_in(values.unique().implode().list.eval(each.filter(condition)))

        return pl.when(~among(labels.word(each).is_null())).then(among(labels.word(each).is_in(words)))

    if not column.meta.is_column():
        return of_any_type(column)
    # Selectors pick the branch when the query is planned, so numbers are merely compared.
    named = pl.selectors.by_name(column.meta.output_name())
    whole, real = pl.selectors.integer() | pl.selectors.boolean(), pl.selectors.float()
    number = next((float(word) for word in words if re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?", word)), math.inf)
    return pl.coalesce(
        (named & whole).as_expr().cast(pl.Float64) == number,
        (named & real).as_expr().fill_nan(None) == number,
        of_any_type((named - whole - real).as_expr()),
    )


def _as_words(values: pl.Expr) -> pl.Expr:
    return values.implode().list.eval(labels.word(pl.element()))


def _refer(name: str, level: Level) -> pl.Expr:
    return pl.element().struct.field(name) if level == "row" else pl.field(name)


def _aggregate(step: Step) -> pl.Expr:
    value: pl.Expr = step.value if step.how is None else getattr(step.value, step.how)()
    return value.alias(step.name)


type _Reduction = tuple[Masses, Callable[[], pl.Expr]]


def _sums(plan: Plan, usable: pl.Expr, positive: pl.Expr, score: pl.Expr, mass: pl.Expr | None) -> _Reduction:
    positive, weight = pl.when(usable).then(positive), pl.when(usable).then(1.0 if mass is None else mass)
    pos, neg = weight * positive.cast(pl.Float64), weight * (~positive).cast(pl.Float64)
    rows = Rows(plan, pl.when(usable).then(score), pos, neg, positive, weight)
    return rows, lambda: pl.struct(map(_aggregate, plan.steps("reduce")))


def _of_cells(plan: Plan, cells: pl.Expr) -> _Reduction:
    """`cells` is a list of structs. Working inside it computes each step once, in any context."""

    def reduce() -> pl.Expr:
        table = cells
        for step in plan.steps("row"):
            table = table.list.eval(pl.element().struct.with_fields(_aggregate(step)))
        return table.list.agg(pl.struct(map(_aggregate, plan.steps("reduce"))))

    fields = ("score", "pos", "neg", "pos_above", "neg_above", "all_pos", "all_neg")
    return Tally(plan, *(_refer(name, "row") for name in fields)), reduce


def _ranks(plan: Plan, usable: pl.Expr, positive: pl.Expr, score: pl.Expr) -> _Reduction:
    """Sorts each class's values, not the rows, and looks the positives up among the negatives."""
    classes = pl.struct(
        positives=score.filter(usable & positive).sort().implode(),
        negatives=score.filter(usable & ~positive).sort().implode(),
    )
    positives, negatives = (
        _refer(name, "row").explode(empty_as_null=False) for name in ("positives", "negatives")
    )
    all_pos, all_neg = positives.len().cast(pl.Float64), negatives.len().cast(pl.Float64)
    found = pl.struct(
        pos_above=all_pos - positives.search_sorted(positives, "left"),
        below=negatives.search_sorted(positives, "left").cast(pl.Float64),
        up_to=negatives.search_sorted(positives, "right").cast(pl.Float64),
        all_pos=all_pos,
        all_neg=all_neg,
    )
    below, up_to = _refer("below", "row"), _refer("up_to", "row")
    cells = pl.element().struct.with_fields(
        pos=1.0, neg=up_to - below, neg_above=_refer("all_neg", "row") - below
    )
    return _of_cells(plan, classes.implode().list.eval(found).list.eval(cells))


def _tally(
    plan: Plan, usable: pl.Expr, positive: pl.Expr, score: pl.Expr, mass: pl.Expr | None
) -> _Reduction:
    signed = (positive.cast(pl.Float64) * 2 - 1) * (1.0 if mass is None else mass)
    value, weight = _refer("score", "row"), _refer("signed", "row")
    rows = pl.struct(score=score, signed=signed).filter(usable).sort_by(score.filter(usable), descending=True)
    running = pl.struct(
        score=value,
        pos_above=weight.clip(lower_bound=0).cum_sum(),
        neg_above=(-weight).clip(lower_bound=0).cum_sum(),
    )
    pos_above, neg_above = _refer("pos_above", "row"), _refer("neg_above", "row")
    cells = pl.struct(
        value,
        pos_above,
        neg_above,
        pos=pos_above - pos_above.shift(fill_value=0),
        neg=neg_above - neg_above.shift(fill_value=0),
        all_pos=pos_above.max(),
        all_neg=neg_above.max(),
    )
    return _of_cells(
        plan, rows.implode().list.eval(running.filter(value.ne_missing(value.shift(-1)))).list.eval(cells)
    )
