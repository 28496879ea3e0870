"""Checks an opened source's columns, and tells the engine how to read them."""

import math
from collections.abc import Sequence
from dataclasses import replace

lazy import polars as pl

from polars_imb.engines.labels import read_classes
from polars_imb.engines.protocol import Classes, Engine, Reading, Scores, View
from polars_imb.errors import InputError, listed
from polars_imb.evaluation.study import Part, Study
from polars_imb.intervals.settings import MOST_STRATA
from polars_imb.metrics.cuts import Cut
from polars_imb.metrics.request import Request


class CheckedColumns:
    def __init__(self, engine: Engine, study: Study) -> None:
        self._engine, self._study = engine, study
        options, alias = study.options, study.needs.alias
        for need in study.needs.all:
            dtype = engine.schema[need.alias]
            if need.kind == "number" and not (dtype.is_numeric() or dtype in {pl.Boolean, pl.Null}):
                found = listed(engine.distinct(need.alias, 3))
                raise InputError(
                    f"Column {need.name!r} must hold numbers, but holds {dtype}: {found}. Cast it."
                )
            if need.kind == "key" and (dtype.is_nested() or dtype == pl.Object):
                raise InputError(
                    f"Column {need.name!r} holds {dtype}, which cannot name a group. Use plain values."
                )
        self._label = None
        if options.label is not None and any(part.input != "column" for part in study.parts):
            self._label = read_classes(engine, alias(options.label, "label"), options.label, options.positive)
        self._shared = Reading(self._label, (), self._weight())
        if study.settings is not None:
            self._shared = replace(self._shared, strata=self._strata(), cluster=self._cluster())

    def reading(self, part: Part, models: Sequence[int]) -> Reading:
        read = tuple(self._model(part, part.columns[model]) for model in models)
        return replace(self._shared, label=None if part.input == "column" else self._label, models=read)

    def view(self, reading: Reading, grouping: Sequence[str]) -> View:
        study = self._study
        view = self._engine.view(reading, [study.needs.alias(name, "key") for name in grouping])
        if not view.counts["total_weight"].sum():
            raise InputError(self._why_empty(reading, view))
        if study.settings and reading.cluster and (reading.strata or study.settings.fixed_classes):
            split = view.split_clusters(by_class=study.settings.fixed_classes)
            if len(split):
                raise InputError(
                    f"Clusters of {study.options.cluster!r} lie in more than one stratum: {listed(split)}. "
                    "Use strata that whole clusters belong to, or none."
                )
        return view

    def as_read(self, request: Request, model: Scores | Classes) -> Request:
        """The request with its threshold in the terms of the scores that the engine sees."""
        if request.cut is None or request.cut.kind != "threshold" or isinstance(model, Classes):
            return request
        threshold, dtype = request.cut.value, self._engine.schema[model.column]
        if dtype.is_float():
            # A Float32 0.7 is below 0.7 once widened, so the threshold is narrowed first.
            threshold = pl.Series([threshold]).cast(dtype).item()
        return replace(request, cut=Cut("threshold", -threshold if model.negated else threshold))

    def _model(self, part: Part, name: str) -> Scores | Classes:
        options, column = self._study.options, self._study.needs.alias(name, part.kind)
        if part.input == "prediction":
            return read_classes(self._engine, column, name, options.positive, self._label)
        return Scores(column, negated=part.input == "score" and not options.higher_is_positive)

    def _weight(self) -> str | None:
        name = self._study.options.weight
        if name is None:
            return None
        column = self._study.needs.alias(name, "number")
        dtype = self._engine.schema[column]
        if dtype.is_numeric():
            # NaN counts as above infinity in both engines, and is missing, not wrong.
            wrong = self._engine.distinct(
                column,
                6,
                lambda w: (w < 0) | (w >= math.inf) & (w <= math.inf) if dtype.is_float() else w < 0,
            )
            if len(wrong):
                raise InputError(
                    f"Column {name!r} holds negative or infinite weights: {listed(wrong)}. "
                    "Correct them, or make them null to leave those rows out."
                )
        return column

    def _strata(self) -> tuple[str, ...]:
        columns = tuple(self._study.needs.alias(name, "key") for name in self._study.strata)
        if math.prod(len(self._engine.distinct(column, MOST_STRATA + 1)) for column in columns) > MOST_STRATA:
            raise InputError(
                f"strata {listed(self._study.strata)} cross into more than {MOST_STRATA:,} strata. "
                "Use coarser ones. For ids such as a user or a card, use cluster."
            )
        return columns

    def _cluster(self) -> str | None:
        name = self._study.options.cluster
        if name is None:
            return None
        column = self._study.needs.alias(name, "key")
        if self._engine.has_nulls(column):
            raise InputError(
                f"Column {name!r} has missing values. Give every row a cluster, if only its own."
            )
        return column

    def _why_empty(self, reading: Reading, view: View) -> str:
        if view.counts["n"].sum():
            return f"No row is usable: every weight in {self._study.options.weight!r} is 0."
        if not (rows := view.counts["dropped"].sum()):
            return "No row is usable: the table is empty."
        used = {each.column for each in (reading.label, *reading.models) if each} | {reading.weight}
        names = [need.name for need in self._study.needs.all if need.alias in used]
        return f"No row is usable: each of the {rows:,} rows lacks a value in one of {listed(names)}."
