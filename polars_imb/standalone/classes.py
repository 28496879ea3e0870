"""The steps of many classes: from a column of classes, or from a column for each class."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace

from polars_imb.engines.labels import in_class_order, keyed_by_class
from polars_imb.engines.protocol import Reading
from polars_imb.engines.sql import reductions
from polars_imb.engines.sql.query import new_plan, select
from polars_imb.engines.sql.reading import number
from polars_imb.errors import InputError
from polars_imb.evaluation.study import Asked
from polars_imb.evaluation.tasks.class_options import Bound, Model
from polars_imb.evaluation.tasks.classes import ClassesTask
from polars_imb.metrics import sets
from polars_imb.metrics.algebra import Value, combined, double, equals, where
from polars_imb.metrics.averages import averaged, of_class_counts, over_samples
from polars_imb.metrics.classes import ClassCounts, Probabilities, confusion_of
from polars_imb.metrics.measure import Measured, measure
from polars_imb.metrics.sql_value import Sql, literal
from polars_imb.metrics.statistics import Weighted
from polars_imb.standalone.columns import class_of, is_positive, threshold_for
from polars_imb.standalone.script import Script, Usable


@dataclass(frozen=True)
class _ByClass:
    """Usable rows, and for each class what they hold of it."""

    usable: Usable
    names: Sequence[str]
    actual: Sequence[Value]
    values: Sequence[Value]  # scores, or how much of the row is flagged


def add_classes(script: Script, task: ClassesTask) -> None:
    multilabel = script.study.options.task == "multilabel"
    for model in task.class_models:
        if multilabel and (isinstance(task.label, str) or isinstance(model.prediction, str)):
            raise InputError("A standalone query reads indicator columns, not lists of labels. Use evaluate.")
        for (kind, threshold), asked in task.parts.items():
            if kind == "decisions" and isinstance(task.label, str) and isinstance(model.prediction, str):
                _add_predicted(script, task.label, model, asked)
                continue
            table = _by_class(script, task.label, model, threshold, decided=kind == "decisions")
            if kind == "decisions":
                _add_decided(script, table, asked)
            elif kind == "probabilities":
                _add_probabilities(script, table, asked)
            else:
                _add_curves(script, table, asked, pooled=kind == "pooled")


def _add_predicted(script: Script, label: str, model: Model, asked: Sequence[Asked]) -> None:
    truth, guess = (
        class_of(script.study.needs.alias(str(each), "class")) for each in (label, model.prediction)
    )
    usable = script.usable(
        model.name, Reading(None, (), script.weight), "false", {"truth": truth, "guess": guess}
    )
    hit = "CASE WHEN truth = guess THEN mass ELSE 0 END AS hit"
    sides = (["truth AS class", "mass AS actual", "0 AS flagged", hit], ["guess", "0", "mass", "0"])
    marks = "\nUNION ALL\n".join(select([*script.query.keys, *each], usable.rows) for each in sides)
    _add_counts(script, usable, script.query.add("marks", marks), asked)


def _by_class(
    script: Script, label: str | Bound, model: Model, threshold: float | None, *, decided: bool
) -> _ByClass:
    flagged = decided and threshold is None and model.prediction is not None
    given = (model.prediction if flagged else model.scores) or {}
    assert not isinstance(given, str)
    classes = keyed_by_class([given] if isinstance(label, str) else [label, given])
    columns, needs = in_class_order(given, classes), script.study.needs
    if isinstance(label, str):
        read = {"truth": class_of(needs.alias(label, "class"))}
        known = f"{read['truth']} NOT IN ({', '.join(str(literal(key)) for key in classes)})"
        script.refuse(script.source, known, read["truth"], f"{label} holds a class that has no column")
        actual = [equals(Sql("truth"), key) for key in classes]
    else:
        read = {
            f"is{at}": is_positive(script, name, None)
            for at, name in enumerate(in_class_order(label, classes))
        }
        actual = [Sql(name, is_flag=True) for name in read]
    for at, name in enumerate(columns):
        value = (
            double(Sql(is_positive(script, name, None), is_flag=True))
            if flagged
            else Sql(number(needs.alias(name, "number")))
        )
        if threshold is not None:
            value = double(value >= threshold_for(needs.alias(name, "number"), threshold))
        read[f"value{at}"] = str(value)
    usable, values = (
        script.usable(model.name, Reading(None, (), script.weight), "false", read),
        [Sql(f"value{at}") for at in range(len(columns))],
    )
    if decided and threshold is None and not flagged:
        plan = new_plan()
        top = plan.column("top_score", sets.highest(values))
        tied = plan.column("tied_at_top", _sum([double(value >= top) for value in values]))
        usable = replace(usable, rows=script.query.with_columns(usable.rows, plan))
        values = [double(value >= top) / tied for value in values]
    return _ByClass(usable, [*classes.values()], actual, values)


def _add_pairs(script: Script, table: _ByClass) -> str:
    """A row for each row and class."""

    def chosen(values: Sequence[Value]) -> str:
        return (
            "CASE class_place"
            + "".join(f"\n    WHEN {at} THEN {each}" for at, each in enumerate(values))
            + "\nEND"
        )

    classes = ", ".join(f"({at}, {literal(name)})" for at, name in enumerate(table.names))
    columns = [
        *script.query.keys,
        "class",
        "mass",
        f"{chosen(table.actual)} AS is_positive",
        f"{chosen(table.values)} AS value",
    ]
    source = f"{table.usable.rows}\nCROSS JOIN (VALUES {classes}) AS imb_classes (class_place, class)"
    return script.query.add(
        "pairs", select(["*", *reductions.CLASS_MASSES], script.query.add("pairs", select(columns, source)))
    )


def _add_decided(script: Script, table: _ByClass, asked: Sequence[Asked]) -> None:
    if of_classes := [each for each in asked if not each.request.reads_samples]:
        marks = [
            *script.query.keys,
            "class",
            "pos AS actual",
            "mass * value AS flagged",
            "pos * value AS hit",
        ]
        _add_counts(
            script,
            table.usable,
            script.query.add("marks", select(marks, _add_pairs(script, table))),
            of_classes,
        )
    if of_rows := [each for each in asked if each.request.reads_samples]:
        plan, actual = new_plan(), [*map(double, table.actual)]
        sizes = {
            "labels": actual,
            "flags": table.values,
            "hits": [*map(operator.mul, actual, table.values, strict=True)],
        }
        counts = confusion_of(
            (plan.column(name, _sum(each)) for name, each in sizes.items()), float(len(actual))
        )
        found = [
            (each, Measured(over_samples(each.request, Weighted(plan, Sql("mass")), counts)))
            for each in of_rows
        ]
        script.report(table.usable, script.query.run(table.usable.rows, plan), found)


def _add_counts(script: Script, usable: Usable, marks: str, asked: Sequence[Asked]) -> None:
    query, sums = script.query, ("actual", "flagged", "hit")
    keys = [*query.keys, "class"]
    counted = query.add(
        "counted", select([*keys, *(f"sum({each}) AS {each}" for each in sums)], marks, group=keys)
    )
    columns = [*keys, *sums, "total_weight", f"(SELECT count(DISTINCT class) FROM {counted}) AS classes"]
    counted = query.add("counted", select(columns, query.join(counted, usable.segments)))
    for by_class in (True, False):
        if chosen := [each for each in asked if each.request.is_by_class == by_class]:
            counts = ClassCounts(plan := new_plan(), *map(Sql, (*sums, "total_weight", "classes")))
            found = [
                (
                    each,
                    Measured(
                        of_class_counts(each.request, counts), each.request.cut and each.request.cut.value
                    ),
                )
                for each in chosen
            ]
            script.report(usable, counted if by_class else query.run(counted, plan), found, by_class=by_class)


def _add_probabilities(script: Script, table: _ByClass, asked: Sequence[Asked]) -> None:
    plan = new_plan()
    of_truth = plan.column(
        "of_truth", _sum([where(*each, 0.0) for each in zip(table.actual, table.values, strict=True)])
    )
    scores, rows = (
        Probabilities(of_truth, lambda of: _sum([*map(of, table.values)])),
        Weighted(plan, Sql("mass")),
    )
    found = [
        (each, Measured(rows.mean(each.request.metric.name, each.request.apply(scores)))) for each in asked
    ]
    script.report(table.usable, script.query.run(table.usable.rows, plan), found)


def _add_curves(script: Script, table: _ByClass, asked: Sequence[Asked], *, pooled: bool) -> None:
    query, plan, pairs = script.query, new_plan(), _add_pairs(script, table)
    with query.within_each([*query.keys, *["class"] * (not pooled)], spread=query.spread):
        tally = reductions.tally_of(plan)
        found = list(zip(asked, measure([each.request for each in asked], tally), strict=True))
        support = plan.reduce("support", "max", tally.all_pos)
        source = query.run(reductions.add_every_score(query, pairs, "value"), plan)
    if own := [(each, one) for each, one in found if pooled or each.request.is_by_class]:
        script.report(table.usable, source, own, by_class=not pooled)
    plan = new_plan()
    means = [
        (each, Measured(averaged(each.request, plan, one.estimate, support, support > 0)))
        for each, one in found
        if not (pooled or each.request.is_by_class)
    ]
    if means:
        script.report(table.usable, query.run(source, plan), means)


def _sum(values: Sequence[Value]) -> Value:
    return combined(values, operator.add)
