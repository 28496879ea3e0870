"""Macros for regression."""

from collections.abc import Iterator

from polars_imb.engines.sql import reductions
from polars_imb.engines.sql.query import Query, new_plan, select
from polars_imb.generate import table_macros
from polars_imb.generate.aggregate_macros import over_usable, request_of
from polars_imb.generate.list_plans import named_in, over_lists
from polars_imb.generate.macro import guarded, macro, macro_name, refusals
from polars_imb.generate.mean_macros import SEGMENTED, mean_over
from polars_imb.generate.shared_steps import SEGMENTS, after_reading
from polars_imb.metrics.registry import BY_TASK, Metric
from polars_imb.metrics.regression import Errors, error_size
from polars_imb.metrics.sql_value import Sql

_COLUMNS = ["label", "prediction"]
_ACTUAL, _PREDICTED = (Sql(f"CAST(imb._score({name}) AS DOUBLE)") for name in _COLUMNS)
_USABLE = "actual IS NOT NULL AND predicted IS NOT NULL"


def macros() -> Iterator[str]:
    query = Query()
    read = [
        '"by" AS segment_keys',
        f"{_ACTUAL} AS given",
        f"{_PREDICTED} AS predicted",
        "imb._mass(weight) AS mass",
    ]
    usable = "given IS NOT NULL AND predicted IS NOT NULL AND mass IS NOT NULL"
    marks = ["*", f"{usable} AS usable", f"CASE WHEN {usable} AND mass > 0 THEN given END AS actual"]
    body = query.text(select(marks, query.add("read", select(read, "query_table(source)"))))
    yield macro(
        "_errors",
        ["source", *_COLUMNS, *SEGMENTED],
        {},
        body,
        "Every row, with its checked values.",
        table=True,
    )
    size = error_size(Sql("imb_actual"), Sql("imb_predicted"))
    body = named_in({"imb_actual": "actual", "imb_predicted": "predicted"}, size)
    yield macro("_error_size", ["actual", "predicted"], {}, body, "The absolute error of checked columns.")
    for metric in BY_TASK["regression"].values():
        if metric.reads == "errors":
            yield from _aggregate(metric)
        body = _of_sums(metric) if metric.reads == "errors" else _of_sizes(metric)
        yield macro(
            macro_name(metric),
            ["source", *_COLUMNS],
            metric.parameters | dict(SEGMENTED),
            body,
            metric.summary,
            table=True,
        )


def _aggregate(metric: Metric) -> Iterator[str]:
    request, plan, columns = request_of(metric), new_plan(), ("mass", "actual", "predicted")
    usable = f"FILTER ({_USABLE} AND mass > 0)"
    request.apply(Errors(plan, *map(Sql, columns)))
    if plan.steps("row"):  # one aggregate cannot hold another
        lists = "{" + ",\n    ".join(f"imb_{name}: list({name}) {usable}" for name in columns) + "}"
        fields = {
            field: f"imb_{name}" for field, name in zip(Errors.__match_args__[1:], columns, strict=True)
        }
        body = over_lists(lists, fields, lambda table, **values: request.apply(Errors(table, **values)))
    else:
        body = str(request.apply(Errors(over_usable("actual", "predicted"), *map(Sql, columns))))
    yield macro(
        f"_{metric.name}",
        [*columns, *metric.parameters],
        {},
        body,
        f"Aggregate: {metric.name} of checked columns.",
    )
    checked = ["imb._mass(weight)", str(_ACTUAL), str(_PREDICTED), *metric.parameters]
    value = f"imb._{metric.name}({', '.join(checked)})"
    optional = metric.parameters | {"weight": None}
    yield macro(
        macro_name(metric), _COLUMNS, optional, guarded(refusals(metric.parameters), value), metric.summary
    )


def _of_sums(metric: Metric) -> str:
    return mean_over(
        'imb._errors(source, label, prediction, weight, "by")',
        lambda table, mass: request_of(metric).apply(Errors(table, mass, Sql("actual"), Sql("predicted"))),
        refusals(metric.parameters),
    )


def _of_sizes(metric: Metric) -> str:
    query, found = table_macros.reduced(
        table_macros.tally(), reductions.tally_of, lambda t: {"estimate": request_of(metric).apply(t)}
    )
    body = select(
        ["segment_keys.*", "estimate", "n", "dropped"], f"{SEGMENTS} LEFT JOIN {found} USING (segment)"
    )
    # With every row a positive, each size has a cell of its own.
    return after_reading(
        query.text(f"{body}\nORDER BY segment_keys"),
        label="true",
        score=f"\n    imb._error_size({_ACTUAL}, {_PREDICTED})",
        positive="NULL",
    )
