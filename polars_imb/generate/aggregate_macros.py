"""Aggregate macros: sums, fixed thresholds, and the metrics of the positives' cells."""

from collections.abc import Callable, Iterator

from polars_imb.engines.sql.query import indented
from polars_imb.engines.sql.reductions import TALLY_COLUMNS
from polars_imb.generate.list_plans import named_in
from polars_imb.generate.macro import guarded, macro, parameter, passed, refusals
from polars_imb.metrics import cuts
from polars_imb.metrics.algebra import Value, only_if, where
from polars_imb.metrics.measure import measure
from polars_imb.metrics.registry import METRICS, Metric
from polars_imb.metrics.request import Request
from polars_imb.metrics.sql_value import Sql
from polars_imb.metrics.statistics import Aggregate, Confusion, Rows, Tally

CELLS = ("true_pos", "false_pos", "false_neg", "true_neg")
COMMON = frozendict(weight=None, positive=None)
_READ = "imb._is_positive(label, positive), {score}, imb._mass(weight)"


class Inline:
    """A `Table` that names nothing, since an aggregate macro is one expression."""

    def __init__(self, aggregate: Callable[[Aggregate, Value], str]) -> None:
        self._aggregate = aggregate

    def column(self, name: str, value: Value) -> Value:
        return value

    result = column

    def reduce(self, name: str, how: Aggregate, value: Value) -> Value:
        return Sql("\n" + self._aggregate(how, value))

    def beside(self, name: str, how: Aggregate, value: Value) -> Value:
        raise TypeError("an aggregate macro cannot nest aggregates")


def over_usable(*columns: str) -> Inline:
    """Aggregates the rows that have these columns and a `mass`. DuckDB runs this faster than FILTER."""
    usable = " AND ".join([*(f"{name} IS NOT NULL" for name in columns), "mass > 0"])
    names = {name: name for name in (*columns, "mass")}
    return Inline(lambda how, value: f"{how}({named_in(names, only_if(Sql(usable), value))})")


def request_of(metric: Metric) -> Request:
    """A request whose parameters are a macro's."""
    return Request(metric, {name: parameter(name) for name in metric.parameters})


def macros() -> Iterator[str]:
    counts = cuts.at_flags(_rows("is_flagged"), Sql("is_flagged")).counts.cells
    fields = (f"{name}: {value.text.strip()}" for name, value in zip(CELLS, counts, strict=True))
    body = "{\n" + indented(",\n".join(fields)) + "\n}"
    yield macro(
        "_counts", ["is_positive", "is_flagged", "mass"], {}, body, "Aggregate: the confusion counts."
    )
    flag = (
        "\n    CASE WHEN threshold IS NULL THEN imb._is_positive(score, positive)"
        "\n         ELSE imb._at_least(imb._score(score), threshold) END"
    )
    checks = [
        "WHEN threshold IS NULL AND NOT imb._predictions_ok("
        "\n    label, CASE WHEN threshold IS NULL THEN score END, positive) THEN NULL",
        *refusals({}, ["threshold"]),
    ]
    yield macro(
        "_confusion",
        ["label", "score", "threshold", *COMMON],
        {},
        guarded(checks, f"imb._counts({_READ.format(score=flag)})"),
        "Aggregate: the confusion counts at a threshold, or of hard predictions.",
    )
    for metric in METRICS.values():
        if metric.reads != "tally" and metric.has_macro:
            yield from _macros(metric)


def _rows(score: str) -> Rows:
    table = over_usable("is_positive", score)
    positive, mass = Sql("is_positive"), Sql("mass")
    return Rows(table, Sql(score), where(positive, mass, 0), where(positive, 0, mass), positive, mass)


def _macros(metric: Metric) -> Iterator[str]:
    request, optional = request_of(metric), metric.parameters | dict(COMMON)
    required = ["label", "score"] if metric.reads_scores else ["label"]
    read = _READ.format(score="imb._score(score)" if metric.reads_scores else "0")
    if metric.reads == "confusion":
        counts = Confusion(*(Sql(f"c.{name}") for name in CELLS))
        formula = only_if(counts.total > 0, request.apply(counts))
        value = named_in({"c": f"imb._confusion({passed('label', 'score', 'threshold', *COMMON)})"}, formula)
        optional = {"threshold": None} | optional
    elif metric.reads == "row":
        inner = ["is_positive", "score", "mass", *metric.parameters]
        body = str(measure([request], _rows("score"))[0].estimate)
        yield macro(f"_{metric.name}", inner, {}, body, f"Aggregate: {metric.name} of checked columns.")
        value = f"imb._{metric.name}({', '.join([read, *metric.parameters])})"
    else:
        table = Inline(lambda how, value: f"list_{how}(list_transform(imb_cells, lambda c: {value}))")
        formula = request.apply(Tally(table, *(Sql(f"c.{name}") for name in TALLY_COLUMNS)))
        value = named_in({"imb_cells": f"imb._cells_of({read})"}, formula)
    checks = ["WHEN NOT imb._labels_ok(label, positive) THEN NULL", *refusals(metric.parameters)]
    hint = " Without a threshold, score holds hard predictions." if metric.reads == "confusion" else ""
    yield macro(metric.name, required, optional, guarded(checks, value), metric.summary + hint)
