"""Table macros for many classes. They read the helpers of classes.sql."""

from collections.abc import Iterator
from dataclasses import replace

from polars_imb.engines.plan import Plan
from polars_imb.engines.sql.query import Query, named, new_plan, select
from polars_imb.generate.aggregate_macros import request_of
from polars_imb.generate.macro import macro, macro_name, preceded, refusals
from polars_imb.generate.mean_macros import SEGMENTED, finished, mean_over
from polars_imb.metrics.algebra import Value, where
from polars_imb.metrics.averages import averaged, of_class_counts, over_samples
from polars_imb.metrics.classes import ClassCounts, Probabilities
from polars_imb.metrics.registry import BY_TASK, Metric
from polars_imb.metrics.request import averages_of
from polars_imb.metrics.sql_value import Sql, literal
from polars_imb.metrics.statistics import Weighted

_COUNTS = ("actual", "flagged", "hit", "total", "classes")
_UNPOOLED = Sql("average IN ('macro', 'weighted', 'samples')")


def macros() -> Iterator[str]:
    for metric in (*BY_TASK["multiclass"].values(), *BY_TASK["multilabel"].values()):
        optional = metric.parameters | ({"average": None} if metric.per_class else {})
        optional |= {"threshold": None} if metric.task == "multilabel" and metric.reads_decisions else {}
        checks = refusals(metric.parameters, ranks=True)
        if metric.per_class:
            allowed = ", ".join(str(literal(each)) for each in averages_of(metric))
            message = literal(f"average must be one of {allowed}")
            checks.append(f"WHEN average NOT IN ({allowed})\n    THEN error({message})")
        body = {"probabilities": _of_probabilities, "positive_cells": _of_curves}.get(
            metric.reads, _of_counts
        )
        required = ["source", "label", "prediction" if metric.reads_decisions else "score"]
        comment = metric.summary + (" Without an average, a row for each class." if metric.per_class else "")
        yield macro(
            macro_name(metric),
            required,
            optional | dict(SEGMENTED),
            body(metric, checks),
            comment,
            table=True,
        )


def _of_counts(metric: Metric, checks: list[str]) -> str:
    request, plan, multilabel = request_of(metric), new_plan(), metric.task == "multilabel"
    counts = ClassCounts(plan, *map(Sql, _COUNTS))
    if metric.per_class:
        # A class alone is pooled with nothing. Every other average weighs the helper's rows by their shares.
        weighted, occurs = replace(request, average="weighted"), counts.actual + counts.flagged > 0
        mean = averaged(weighted, plan, request.apply(counts.each), Sql("share"), occurs)
        estimate, average = where(_UNPOOLED, mean, request.apply(counts.pooled)), "average"
    elif metric.reads == "sample":
        estimate, average = over_samples(request, Weighted(plan, Sql("share")), counts.each), "'samples'"
    else:
        estimate, average = of_class_counts(request, counts), "'micro'"
    threshold = "threshold" if multilabel else "NULL"
    read = f'source, label, prediction, {threshold}, weight, "by", {literal(multilabel)}'
    return _by_class(metric, Query(), f"imb._class_counts({read}, {average})", plan, estimate, checks)


def _of_curves(metric: Metric, checks: list[str]) -> str:
    query, plan, multilabel = Query(), new_plan(), literal(metric.task == "multilabel")
    pairs, read = "imb_pairs", f'imb._class_pairs(source, label, score, weight, "by", {multilabel}, average)'
    parameters = "".join(f"{name} := {name}, " for name in metric.parameters)
    curves = f"imb.{metric.name}('{pairs}', is_member, class_score, {parameters}"
    curves += "weight := pair_mass, by := {pair: pair})"
    sums = query.add("sums", select(["*"], f"imb._class_supports('{pairs}', average)"))
    source = query.add(
        "curves", select([f"{sums}.*", "estimate AS curve"], f"{sums} JOIN {curves} USING (pair)")
    )
    mean = averaged(
        replace(request_of(metric), average="weighted"), plan, Sql("curve"), Sql("share"), Sql("actual") > 0
    )
    estimate = where(_UNPOOLED, mean, plan.reduce("only_curve", "max", Sql("curve")))
    body = _by_class(metric, query, source, plan, estimate, checks)
    return preceded([f"{pairs} AS MATERIALIZED (FROM {read})"], body)


def _by_class(
    metric: Metric, query: Query, source: str, plan: Plan, estimate: Value, checks: list[str]
) -> str:
    query = query.copy(["segment_keys", "class", "n", "dropped", "total_weight"])
    found = query.add("found", select([*query.keys, *named({"estimate": estimate})], query.run(source, plan)))
    columns = ["class", "estimate"] if metric.per_class else ["estimate"]
    return finished(query, found, columns, checks, ", TRY_CAST(class AS DOUBLE), lower(class)")


def _of_probabilities(metric: Metric, checks: list[str]) -> str:
    each = Probabilities(
        Sql("true_score"),
        lambda of: Sql(f"list_sum(list_transform(scores, lambda imb_p: {of(Sql('imb_p'))}))"),
    )
    return mean_over(
        'imb._class_scores(source, label, score, weight, "by")',
        lambda table, mass: Weighted(table, mass).mean(metric.name, request_of(metric).apply(each)),
        checks,
    )
