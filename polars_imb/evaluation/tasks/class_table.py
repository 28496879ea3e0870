"""Numbers the classes, and derives the columns that their metrics read."""

import operator
from collections.abc import Callable, Sequence
from functools import cached_property

lazy import polars as pl

from polars_imb.engines.labels import class_key, in_class_order, is_positive, keyed_by_class, read_classes
from polars_imb.engines.precision import narrowed
from polars_imb.engines.protocol import Classes, Engine, Outputs
from polars_imb.errors import InputError, listed
from polars_imb.evaluation.estimators.class_counts import Decisions, Members
from polars_imb.evaluation.study import Study
from polars_imb.evaluation.tasks.class_options import Bound, Model
from polars_imb.metrics import sets
from polars_imb.metrics.algebra import (
    Value,
    combined,
    double,
    equals,
    is_defined,
    only_if,
    where,
    without_nan,
)

MOST_CLASSES = 100_000

type Column = Callable[[str], Value]


def need_columns(study: Study, label: str | Bound, models: Sequence[Model]) -> None:
    for given in (label, *(model.prediction for model in models)):
        study.need("class", [given]) if isinstance(given, str) else study.need(
            "label", (given or {}).values()
        )
    for model in models:
        study.need("number", (model.scores or {}).values())


class ClassTable:
    """Its engines have `truth` (a class, or a set of them) and `identity` (null where a value is missing)."""

    def __init__(self, engine: Engine, study: Study, label: str | Bound, models: Sequence[Model]) -> None:
        self._engine, self._study, self._label, self._models = engine, study, label, models
        self.multilabel = study.options.task == "multilabel"
        given = [
            label,
            *(each for model in models for each in (model.scores, model.prediction) if each is not None),
        ]
        self._stored = {name: self._values(name) for name in given if isinstance(name, str)}
        bound = [each for each in given if not isinstance(each, str)]
        spelled = keyed_by_class(bound) if bound else self._found_classes()
        self._numbers = {key: number for number, key in enumerate(spelled)}
        self.names = list(spelled.values())
        for name, stored in self._stored.items():
            if len(unknown := stored.filter(~pl.col("key").is_in(list(spelled)))["value"]):
                raise InputError(
                    f"Column {name!r} holds {listed(unknown)}, but the classes that have columns are "
                    f"{listed(self.names)}. Give a column for every class."
                )

    def scores(self, model: int) -> list[str]:
        return self._study.need("number", in_class_order(self._models[model].scores or {}, self._numbers))

    def scored(self, models: Sequence[int]) -> Engine:
        read = [name for model in models for name in self.scores(model)]
        return self._identified(self._labelled, [], read)

    def one_vs_rest(self, models: Sequence[int]) -> Engine:
        """With the Boolean `is<number>` for each class."""

        def truths(column: Column) -> Outputs:
            if not isinstance(self._label, str):
                return {
                    f"is{number}": flag for number, flag in enumerate(self._indicators(self._label, column))
                }
            holds = sets.contains if self.multilabel else equals
            return {f"is{number}": holds(column("truth"), number) for number in range(len(self.names))}

        return self.scored(models).derived(truths)

    def with_true_scores(self, models: Sequence[int]) -> Engine:
        """With `true<model>`: the score of each row's own class."""

        def of_truth(column: Column, model: int) -> Value:
            scores = enumerate(double(column(name)) for name in self.scores(model))
            return combined(
                [where(equals(column("truth"), n), score, 0.0) for n, score in scores], operator.add
            )

        return self.scored(models).derived(lambda column: {f"true{m}": of_truth(column, m) for m in models})

    def decided(self, models: Sequence[int], threshold: float | None) -> tuple[Engine, list[Decisions]]:
        """By a threshold on the scores; else by the predictions; else by the highest score, ties sharing."""
        engine, flagged = self._labelled, [f"flagged{model}" for model in models]
        by_scores = threshold is not None or self._models[0].prediction is None
        by_highest = by_scores and threshold is None
        if by_highest:
            engine = engine.derived(
                lambda column: {
                    f"top{m}": sets.highest([double(column(s)) for s in self.scores(m)]) for m in models
                }
            )

        def flags(column: Column, model: int) -> Value:
            if not by_scores:
                return self._read(self._models[model].prediction or {}, column)
            floors = (
                column(f"top{model}") if threshold is None else narrowed(threshold, engine.schema[name])
                for name in self.scores(model)
            )
            return sets.set_of(
                [double(column(s)) >= floor for s, floor in zip(self.scores(model), floors, strict=True)]
            )

        def outcomes(column: Column) -> Outputs:
            truth, found = column("truth"), {}
            for model, flag in zip(models, map(column, flagged), strict=True):
                if self.multilabel:
                    found[f"hit{model}"] = sets.intersection(truth, flag)
                else:
                    found[f"hit{model}"] = only_if(
                        (sets.contains if by_scores else equals)(flag, truth), truth
                    )
                found |= {f"share{model}": 1 / sets.size(flag)} if by_highest else {}
            return found

        engine = engine.derived(lambda column: {f"flagged{m}": flags(column, m) for m in models}).derived(
            outcomes
        )
        scores = [name for model in models for name in self.scores(model)] if by_scores else []
        shares = [f"share{model}" if by_highest else None for model in models]
        decisions = [
            Decisions(Members(f"flagged{model}", share), Members(f"hit{model}", share))
            for model, share in zip(models, shares, strict=True)
        ]
        return self._identified(engine, flagged, scores), decisions

    @cached_property
    def _labelled(self) -> Engine:
        return self._engine.derived(lambda column: {"truth": self._read(self._label, column)})

    def _identified(self, engine: Engine, classes: Sequence[str], scores: Sequence[str]) -> Engine:
        weight = self._study.need("number", [self._study.options.weight])

        def identity(column: Column) -> Outputs:
            read = [
                *map(column, ("truth", *classes)),
                *(without_nan(double(column(name))) for name in scores),
            ]
            order = sets.fingerprint([*read, *map(column, weight)]) if self._study.settings else 0
            return {"identity": only_if(combined([*map(is_defined, read)], operator.and_), order)}

        return engine.derived(identity)

    def _read(self, given: str | Bound, column: Column) -> Value:
        if not isinstance(given, str):
            flags = self._indicators(given, column)
            return only_if(combined([*map(is_defined, flags)], operator.and_), sets.set_of(flags))
        stored, value = self._stored[given], column(self._study.needs.alias(given, "class"))

        def number(member: Value) -> Value:
            return sets.looked_up(member, stored["value"], [self._numbers[key] for key in stored["key"]])

        return sets.of_members(value, number) if self.multilabel else number(value)

    def _indicators(self, given: Bound, column: Column) -> list[Value]:
        flags = []
        for name in in_class_order(given, self._numbers):
            alias = self._study.needs.alias(name, "label")
            dtype = self._engine.schema[alias]
            classes = (
                Classes.of_boolean(alias)
                if dtype == pl.Boolean
                else read_classes(self._engine, alias, name, None)
            )
            flags.append(is_positive(column(alias), classes, dtype))
        return flags

    def _values(self, name: str) -> pl.DataFrame:
        """A column's distinct stored `value`s, and the `key` of each one's class."""
        alias = self._study.needs.alias(name, "class")
        dtype = self._engine.schema[alias]
        if self.multilabel and not isinstance(dtype, pl.List):
            raise InputError(
                f"Column {name!r} holds {dtype}, not lists of labels. Give lists, or indicator columns."
            )
        member = dtype.inner if self.multilabel and isinstance(dtype, pl.List) else dtype
        if member.is_nested() or member in {pl.Binary, pl.Object}:
            hint = "" if self.multilabel else " For several labels a row, set the option task to multilabel."
            raise InputError(
                f"Column {name!r} holds {dtype}, not classes. Use text, numbers or Booleans.{hint}"
            )
        values = self._engine.distinct(alias, MOST_CLASSES + 1).rename("value")
        if len(values) > MOST_CLASSES:
            raise InputError(f"Column {name!r} has over {MOST_CLASSES:,} classes. Is it a score, or an id?")
        return values.to_frame().with_columns(key=class_key(pl.first())).drop_nulls()

    def _found_classes(self) -> dict[str, str]:
        """Names by key: in order of number if all are numbers, and as the labels spell them."""
        labels, *others = self._stored.values()
        for name, stored in list(self._stored.items())[1:]:
            if min(labels.height, stored.height) > 1 and set(labels["key"]).isdisjoint(stored["key"]):
                raise InputError(
                    f"Column {name!r} holds {listed(stored['value'].sort())}, and the labels are "
                    f"{listed(labels['value'].sort())}. Spell predictions as the labels are spelled."
                )
        shown = pl.col("value").cast(pl.String).str.strip_chars()
        spelled = pl.concat(each.select("key", name=shown).sort("name") for each in (labels, *others))
        number = pl.col("key").cast(pl.Float64, strict=False)
        first = spelled.unique("key", keep="first").sort(number, "key", nulls_last=True)
        if first.is_empty():
            raise InputError(f"No row is usable: {listed(self._stored)} hold no classes.")
        return dict(
            first.select("key", pl.when(number.is_null()).then("name").otherwise("key").alias("name")).rows()
        )
