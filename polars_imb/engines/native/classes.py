"""Expressions for many classes. Columns by class make a sum for each; plain columns are grouped by value."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

lazy import polars as pl

from polars_imb.engines.labels import Label, class_key, class_keys, in_class_order, keyed_by_class
from polars_imb.engines.native import binary
from polars_imb.engines.native.inputs import (
    Column,
    as_expr,
    as_number,
    is_among,
    is_present,
    refuse,
    request_of,
    two_classes,
    weighted,
)
from polars_imb.engines.native.lists import ColumnPlan, ListPlan, field
from polars_imb.errors import InputError, listed
from polars_imb.metrics import sets
from polars_imb.metrics.algebra import combined
from polars_imb.metrics.averages import averaged, of_class_counts, over_samples
from polars_imb.metrics.classes import ClassCounts, Probabilities, confusion_of
from polars_imb.metrics.request import Request
from polars_imb.metrics.statistics import Weighted

type ByClass = Mapping[Any, Column]


@dataclass(frozen=True)
class _Side:
    """Labels or predictions, by class."""

    values: Sequence[pl.Expr]
    present: pl.Expr
    checks: Sequence[pl.Expr] = ()


def expression(
    task: Literal["multiclass", "multilabel"],
    name: str,
    label: Column | ByClass,
    prediction: Column | ByClass | None = None,
    score: ByClass | None = None,
    *,
    weight: Column | None,
    positive: Label | None = None,
    threshold: float | None = None,
    **options: object,
) -> pl.Expr:
    request, given, lists = (
        request_of(task, name, options),
        prediction if score is None else score,
        task == "multilabel",
    )
    if request.metric.per_class and (request.average is None) == (positive is None):
        raise InputError(
            f"{name} needs either an average, such as average='macro', or one class as positive."
        )
    if not isinstance(given, Mapping) and (threshold is not None or not request.reads_decisions):
        raise InputError(f"{name} needs scores here: give {{class: column}}.")
    assert given is not None
    bound = [each for each in (given, label) if isinstance(each, Mapping)]
    if not bound and positive is None:
        found = _of_values(request, as_expr(label), as_expr(given), weight, lists)  # type: ignore[arg-type]
        return found.alias(name)

    keys = list(keyed_by_class(bound)) if bound else class_keys([positive])
    truth = _memberships(label, keys, lists, complete=bool(bound))
    if not isinstance(given, Mapping) or (lists and threshold is None and request.reads_decisions):
        said = _memberships(given, keys, lists, complete=bool(bound))
    else:
        said = _scores(request, in_class_order(given, keys), threshold)
    mass, usable, check = weighted(weight, truth.present & said.present)
    pairs = list(zip(truth.values, said.values, strict=True))
    if positive is not None:
        if (key := class_keys([positive])[0]) not in keys:
            raise InputError(f"positive must be one of the classes {listed(bound[0])}, not {positive!r}.")
        pairs, request = [pairs[keys.index(key)]], replace(request, average="micro")
    of = _of_curves if request.reads_tally else _of_sums
    return (of(request, pairs, usable, mass) + pl.sum_horizontal(check, *truth.checks, *said.checks)).alias(
        name
    )


def _memberships(given: Column | ByClass, keys: Sequence[str], lists: bool, *, complete: bool) -> _Side:
    """`complete` says that `keys` are all the classes."""
    if isinstance(given, Mapping):
        flags, checks = zip(
            *(two_classes(as_expr(each), None) for each in in_class_order(given, keys)), strict=True
        )
        return _Side(flags, pl.all_horizontal(flag.is_not_null() for flag in flags), checks)
    column = as_expr(given)
    distinct = (column.explode() if lists else column).unique().implode()
    unknown = distinct.list.agg((~class_key(pl.element()).is_in(keys)).any())
    checks = (refuse(unknown, "every class that occurs needs a column"),) if complete else ()
    if lists:
        members = sets.of_members(column, class_key)
        return _Side([members.list.contains(pl.lit(key)) for key in keys], column.is_not_null(), checks)
    flags = tuple(is_among(column, [key], class_key) for key in keys)
    return _Side(flags, flags[0].is_not_null(), checks)


def _scores(request: Request, columns: Sequence[Column], threshold: float | None) -> _Side:
    scores = list(map(as_number, columns))
    present = pl.all_horizontal(map(is_present, scores))
    if not request.reads_decisions:
        return _Side(scores, present)
    if threshold is not None:
        return _Side([score >= threshold for score in scores], present)
    tops = [score == pl.max_horizontal(scores) for score in scores]
    return _Side([top / pl.sum_horizontal(tops) for top in tops], present)


type _Pairs = Sequence[tuple[pl.Expr, pl.Expr]]


def _of_sums(request: Request, pairs: _Pairs, usable: pl.Expr, mass: pl.Expr | None) -> pl.Expr:
    weight = pl.when(usable).then(1.0 if mass is None else mass)
    pairs = [(truth.cast(pl.Float64), said.cast(pl.Float64)) for truth, said in pairs]
    marks = [(truth, said, truth * said) for truth, said in pairs]
    if request.metric.reads == "probabilities":
        plan: ListPlan = ColumnPlan()
        own = combined([pl.when(truth > 0).then(said).otherwise(0.0) for truth, said in pairs], operator.add)
        each = Probabilities(own, lambda of: combined([of(said) for _, said in pairs], operator.add))
        return plan.finished(Weighted(plan, weight).mean("row", request.apply(each)))
    if request.reads_samples:
        return _over_samples(
            request, weight, [combined(kind, operator.add) for kind in zip(*marks, strict=True)], len(pairs)
        )
    rows = (
        pl.struct(
            *((weight * value).sum().alias(kind) for kind, value in zip(_KINDS, each, strict=True)),
            total=weight.sum(),
        )
        for each in marks
    )
    return _of_counts(request, pl.concat_list(rows))


def _of_curves(request: Request, pairs: _Pairs, usable: pl.Expr, mass: pl.Expr | None) -> pl.Expr:
    if request.average == "micro":

        def pooled(values: Sequence[pl.Expr]) -> pl.Expr:
            return combined(values, lambda first, second: first.append(second))  # type: ignore[no-any-return]

        truth, score = (pooled(side) for side in zip(*pairs, strict=True))
        count = len(pairs)
        return binary.estimate(
            request, pooled([usable] * count), truth, score, None if mass is None else pooled([mass] * count)
        )
    rows = (
        pl.struct(
            value=binary.estimate(request, usable, truth, score, mass),
            support=(truth * (1.0 if mass is None else mass)).filter(usable).sum(),
        )
        for truth, score in pairs
    )
    plan, support = ListPlan(), field("support")
    return plan.finished(averaged(request, plan, field("value"), support, support > 0), pl.concat_list(rows))


_KINDS = ("actual", "flagged", "hit")


def _of_counts(request: Request, classes: pl.Expr) -> pl.Expr:
    plan = ListPlan()
    counts = ClassCounts(
        plan, field("actual"), field("flagged"), field("hit"), field("total"), pl.element().len()
    )
    return plan.finished(of_class_counts(request, counts), classes)


def _over_samples(
    request: Request, weight: pl.Expr, sizes: Sequence[pl.Expr], classes: pl.Expr | int
) -> pl.Expr:
    plan = ColumnPlan()
    return plan.finished(over_samples(request, Weighted(plan, weight), confusion_of(sizes, total=classes)))


def _of_values(
    request: Request, label: pl.Expr, prediction: pl.Expr, weight: Column | None, lists: bool
) -> pl.Expr:
    mass, usable, check = weighted(weight, label.is_not_null() & prediction.is_not_null())
    # Only the distinct pairs are read as text.
    if mass is None:
        counted = pl.struct(truth=label, said=prediction).alias("pair").value_counts().implode()
        rows = counted.list.eval(field("pair").struct.with_fields(mass=field("count").cast(pl.Float64)))
        rows = rows.list.eval(pl.element().filter(field("truth").is_not_null() & field("said").is_not_null()))
    else:
        rows = pl.struct(truth=label, said=prediction, mass=mass).filter(usable).implode()
        rows = rows if lists else _summed(rows, ["truth", "said"], ["mass"])
    truth, said, mass = map(field, ("truth", "said", "mass"))
    if lists:
        truth, said = sets.of_members(truth, class_key), sets.of_members(said, class_key)
        rows = rows.list.eval(pl.struct(mass, actual=truth, flagged=said))
    else:
        rows = rows.list.eval(pl.struct(mass, truth=class_key(truth), said=class_key(said)))
        keyed = pl.struct(mass, actual=pl.concat_list(truth), flagged=pl.concat_list(said))
        rows = rows.list.eval(keyed.filter(truth.is_not_null() & said.is_not_null()))
    rows = rows.list.eval(
        pl.element().struct.with_fields(hit=sets.intersection(field("actual"), field("flagged")))
    )
    if request.reads_samples:
        plan = ListPlan()
        classes = field("actual").explode().append(field("flagged").explode()).drop_nulls().n_unique()
        each = confusion_of(
            (sets.size(field(kind)) for kind in _KINDS), total=plan.column("classes", classes)
        )
        return plan.finished(over_samples(request, Weighted(plan, mass), each), rows) + check

    def marks(kind: str) -> pl.Expr:
        own = mass.repeat_by(field(kind).list.len()).explode(empty_as_null=False)
        masses = [(own * (other == kind)).alias(other) for other in _KINDS]
        return pl.struct(masses, key=field(kind).explode(empty_as_null=False), total=own * 0 + mass.sum())

    marked = rows.list.eval(marks("actual").append(marks("flagged")).append(marks("hit")))
    return _of_counts(request, _summed(marked, ["key"], _KINDS)) + check


def _summed(rows: pl.Expr, keys: Sequence[str], values: Sequence[str]) -> pl.Expr:
    """GROUP BY, in a list of structs."""
    group = [field(key) for key in keys]
    totals = pl.element().struct.with_fields(field(name).sum().over(group).alias(name) for name in values)
    return rows.list.eval(totals.filter(pl.struct(group).is_first_distinct()))
