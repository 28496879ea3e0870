"""Averages of a per-class metric, and the mean of a metric over rows' own labels."""

from polars_imb.metrics.algebra import Value, coalesce, is_defined, only_if, ratio
from polars_imb.metrics.classes import ClassCounts
from polars_imb.metrics.request import Request
from polars_imb.metrics.statistics import Confusion, Table, Weighted

# A class that occurs counts as 0 in these, though its own value is undefined. Other metrics skip it.
_ZERO_IF_UNDEFINED = frozenset({"precision", "recall"})
_MEANS_OF_RECALLS = frozenset({"balanced_accuracy", "g_mean"})


def weighs_classes_alike(request: Request) -> bool:
    return request.average == "macro" or request.metric.name in _MEANS_OF_RECALLS


def averaged(request: Request, table: Table, value: Value, support: Value, counted: Value) -> Value:
    """The macro or the weighted average of the classes that are `counted`."""
    value = table.column("class_value", _in_average(request, value, counted))
    weight = only_if(is_defined(value), support * 0 + 1 if request.average == "macro" else support)
    return ratio(table.reduce("value_sum", "sum", weight * value), table.reduce("class_sum", "sum", weight))


def of_class_counts(request: Request, counts: ClassCounts) -> Value:
    """For each class if the metric is per class and has no average; otherwise for the segment."""
    if not request.metric.per_class:
        return request.apply(counts)
    if request.average == "micro":
        return request.apply(counts.pooled)
    value = request.apply(counts.each)
    if request.average is None:
        return value
    return averaged(request, counts.table, value, counts.actual, counts.actual + counts.flagged > 0)


def over_samples(request: Request, rows: Weighted, each: Confusion) -> Value:
    """As an absent class is skipped, so is a row with no label on either side."""
    if not request.metric.per_class:
        return rows.mean("sample", request.apply(each))
    value = _in_average(request, request.apply(each), each.positives + each.flagged > 0)
    return rows.mean_where_defined("sample", value)


def _in_average(request: Request, value: Value, counted: Value) -> Value:
    return only_if(counted, coalesce(value, 0.0) if request.metric.name in _ZERO_IF_UNDEFINED else value)
