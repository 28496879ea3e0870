"""The steps of two classes, of regression and of ranking."""

from collections.abc import Sequence
from dataclasses import replace

from polars_imb.engines.protocol import Reading
from polars_imb.engines.sql import reductions
from polars_imb.engines.sql.query import named, new_plan, select
from polars_imb.engines.sql.reading import number
from polars_imb.errors import InputError
from polars_imb.evaluation.study import Asked, names
from polars_imb.evaluation.tasks.binary import BinaryTask
from polars_imb.evaluation.tasks.ranking import RankingTask
from polars_imb.evaluation.tasks.regression import RegressionTask
from polars_imb.metrics.algebra import text
from polars_imb.metrics.cuts import Cut
from polars_imb.metrics.dialects import dialect
from polars_imb.metrics.measure import Measured, measure
from polars_imb.metrics.ranking import over_queries
from polars_imb.metrics.regression import Errors, error_size
from polars_imb.metrics.request import Request
from polars_imb.metrics.sql_value import Sql
from polars_imb.metrics.statistics import Weighted
from polars_imb.standalone.columns import is_positive, threshold_for
from polars_imb.standalone.script import Script, Usable


def add_binary(script: Script, task: BinaryTask) -> None:
    options = script.study.options
    for model, name in enumerate(task.models):
        for part, asked in task.parts.items():
            if part.kind not in {"score", "prediction", "column"}:
                raise InputError(
                    f"{asked[0].spelling} needs several passes, so it has no standalone query. Use evaluate."
                )
            label = (
                "false"
                if part.kind == "column"
                else is_positive(script, script.study.label(), options.positive)
            )
            negated = part.kind == "score" and not options.higher_is_positive
            if part.kind == "prediction":
                stored, flag = (
                    None,
                    is_positive(script, part.columns[model], options.positive, script.study.label()),
                )
                value = f"CAST({flag} AS INTEGER)"
            else:
                [stored] = script.study.need("number", [part.columns[model]])
                value = "-" * negated + number(stored)
            prices = {price: script.not_negative(price.column) for price in sorted(part.prices, key=repr)}
            reading = Reading(None, (), script.weight, values=(stored,) if stored else (), prices=prices)
            usable = script.usable(name, reading, label, {"value": value})
            _add_scored(script, usable, asked, reading, stored, negated=negated)


def _add_scored(
    script: Script,
    usable: Usable,
    asked: Sequence[Asked],
    reading: Reading,
    stored: str | None,
    *,
    negated: bool = False,
) -> None:
    def as_read(request: Request) -> Request:
        if stored is None or request.cut is None or request.cut.kind != "threshold":
            return request
        threshold = threshold_for(stored, request.cut.value)
        return replace(request, cut=Cut("threshold", -threshold if negated else threshold))

    def as_given(request: Request, found: Measured) -> Measured:
        if request.cut is None or request.cut.kind == "threshold":
            return Measured(found.estimate, request.cut and request.cut.value)
        return Measured(found.estimate, 0 - found.threshold) if negated else found

    prices = dict(zip(reading.prices, reading.worths, strict=True))
    for of_tally in (False, True):
        if chosen := [each for each in asked if each.request.reads_tally == of_tally]:
            plan = new_plan()
            source = (
                reductions.add_every_score(script.query, usable.rows, "value", prices)
                if of_tally
                else usable.rows
            )
            statistics = (
                reductions.tally_of(plan, prices) if of_tally else reductions.rows_of(plan, "value", prices)
            )
            found = measure([as_read(each.request) for each in chosen], statistics)
            pairs = [(each, as_given(each.request, one)) for each, one in zip(chosen, found, strict=True)]
            script.report(usable, script.query.run(source, plan), pairs)


def add_regression(script: Script, task: RegressionTask) -> None:
    reading = Reading(None, (), script.weight)
    for name in task.models:
        actual, predicted = (
            script.study.needs.alias(each, "number") for each in (script.study.label(), name)
        )
        if asked := [each for each in task.asked if each.request.metric.reads == "errors"]:
            usable = script.usable(
                name, reading, "false", {"actual": number(actual), "predicted": number(predicted)}
            )
            errors = Errors(plan := new_plan(), *map(Sql, ("mass", "actual", "predicted")))
            found = [(each, Measured(each.request.apply(errors))) for each in asked]
            script.report(usable, script.query.run(usable.rows, plan), found)
        if asked := [each for each in task.asked if each.request.metric.reads == "error_sizes"]:
            usable = script.usable(
                name, reading, "false", {"value": str(error_size(Sql(actual), Sql(predicted)))}
            )
            _add_scored(script, usable, asked, reading, None)


def add_ranking(script: Script, task: RankingTask) -> None:
    study, options, query = script.study, script.study.options, script.query
    keys = study.need("key", names("query", options.query or "query"))
    ids = keys + study.need("key", [options.item or ("item" if options.convention else None)])
    carried = [*dict.fromkeys([*keys, *script.by, *filter(None, [script.weight])])]
    script.refuse(script.source, " OR ".join(f"{each} IS NULL" for each in ids), keys[0], "an id is missing")
    distinct = f"(SELECT DISTINCT {', '.join(carried)} FROM {script.source}) imb_queries"
    once = [(distinct, keys, "by and weight must have one value for each query")] * (carried != keys)
    for source, columns, message in once + [(script.source, ids, "an item comes twice in a query")] * (
        ids != keys
    ):
        counted = query.add("repeats", select([*columns, "count(*) AS size"], source, group=columns))
        script.refuse(counted, "size > 1", keys[0], message)
    [grade] = study.need("number", names("label", options.label or "grade"))
    sign = "-" * (options.rank is not None or not options.higher_is_positive)
    tie_break = dialect.get().in_bytes.format(text(Sql(ids[-1]))) if options.convention else None
    for name in task.models:
        read = [f"{sign}{number(study.needs.alias(name, 'number'))} AS value", f"{number(grade)} AS judgment"]
        items, plan = query.add("items", select(["*", *read], script.source)), new_plan()
        with query.within_each(carried):
            ranks = reductions.add_ranks(query, items, reductions.least_kept(every_judged=True), tie_break)
            values = {
                f"value{each.order}": each.request.apply(reductions.ranks_of(plan)) for each in task.asked
            }
            judged = plan.reduce("any_judged", "max", Sql("is_judged"))
            queries = query.add(
                "queries", select([*carried, str(judged), *named(values)], query.run(ranks, plan))
            )
        reading = Reading(None, (), script.weight, values=tuple(values))
        usable = script.usable(name, reading, "false", {"judged": f"nullif({judged}, 0)"}, queries)
        rows = Weighted(plan := new_plan(), Sql("mass"))
        found = [
            (each, Measured(over_queries(each.request.metric, rows, Sql(f"value{each.order}"))))
            for each in task.asked
        ]
        script.report(usable, query.run(usable.rows, plan), found)
