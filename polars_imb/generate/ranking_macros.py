"""Macros for ranking: aggregates of one query's items, and tables of the mean over queries."""

from collections.abc import Iterator

from polars_imb.engines.sql import reductions
from polars_imb.engines.sql.query import Query, named, new_plan, select
from polars_imb.generate.aggregate_macros import request_of
from polars_imb.generate.list_plans import over_lists
from polars_imb.generate.macro import guarded, macro, macro_name, refusals
from polars_imb.generate.mean_macros import SEGMENTED, mean_over
from polars_imb.metrics.ranking import Ranks, over_queries
from polars_imb.metrics.registry import BY_TASK, Metric
from polars_imb.metrics.sql_value import Sql
from polars_imb.metrics.statistics import Weighted

_INPUT = ["source", "label", "score", "query"]
_GRADE = "CAST(imb._score(label) AS DOUBLE)"


def macros() -> Iterator[str]:
    yield from _readers()
    for metric in BY_TASK["ranking"].values():
        yield _aggregate(metric)
        yield _table(metric)


def _readers() -> Iterator[str]:
    query = Query(["query_key"])
    read = ["query AS query_key", "imb._score(score) AS value", f"{_GRADE} AS judgment"]
    items = query.add("items", select(read, "query_table(source)"))
    body = select(["*"], reductions.add_ranks(query, items, Sql("least_kept")))
    comment = "Items by rank, in the ties that hold a grade above least_kept."
    yield macro("_ranks", [*_INPUT, "least_kept"], {}, query.text(body), comment, table=True)

    checks = [
        "WHEN query_key IS NULL THEN error('query must not be NULL')",
        "WHEN min(keys) IS DISTINCT FROM max(keys) OR min(each_mass) < max(each_mass)\n"
        "    THEN error('by and weight must have one value for each query')",
    ]
    query = Query()
    read = ["query AS query_key", '"by" AS keys', "imb._mass(weight) AS each_mass", f"{_GRADE} AS judgment"]
    columns = ["query_key", "max(keys) AS segment_keys", "max(each_mass) AS mass"]
    columns += ["count(judgment) > 0 AND count(each_mass) > 0 AS usable"]
    body = select(columns, query.add("read", select(read, "query_table(source)")), group=["query_key"])
    body = query.text(f"{body}\nHAVING {guarded(checks, 'true')}")
    yield macro(
        "_queries", ["source", "label", "query", *SEGMENTED], {}, body, "A row for each query.", table=True
    )


def _aggregate(metric: Metric) -> str:
    request, fields = request_of(metric), {str(name): str(name) for name in Ranks.__match_args__[1:]}
    value = over_lists(
        f"imb._ranks_of({_GRADE}, imb._score(score))",
        fields,
        lambda table, **each: request.apply(Ranks(table, **each)),
    )
    checks = [*refusals(metric.parameters, ranks=True), f"WHEN count({_GRADE}) = 0 THEN NULL"]
    return macro(
        macro_name(metric),
        _INPUT[1:3],
        metric.parameters,
        guarded(checks, value),
        f"Of one query. {metric.summary}",
    )


def _table(metric: Metric) -> str:
    query, plan = Query(["query_key"]), new_plan()
    value = named({"query_value": request_of(metric).apply(reductions.ranks_of(plan))})
    ranks = f"imb._ranks({', '.join(_INPUT)}, {reductions.least_kept(metric.name == 'judged')})"
    found = query.add("valued", select(["query_key", *value], query.run(ranks, plan)))
    rows = f'imb._queries(source, label, query, weight, "by") JOIN {found} USING (query_key)'
    body = mean_over(
        rows,
        lambda table, mass: over_queries(metric, Weighted(table, mass), Sql("query_value")),
        refusals(metric.parameters, ranks=True),
        query,
    )
    comment = f"The mean over queries. {metric.summary}"
    return macro(macro_name(metric), _INPUT, metric.parameters | dict(SEGMENTED), body, comment, table=True)
