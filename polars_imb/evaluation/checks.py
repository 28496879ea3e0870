"""Checks the columns that every task shares, and tells the engine how to read them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

lazy import polars as pl

from polars_imb import progress
from polars_imb.engines.databases.stored import is_in_database
from polars_imb.engines.in_memory.engine import InMemoryEngine
from polars_imb.engines.protocol import Engine, Reading, View
from polars_imb.engines.sources import filters
from polars_imb.engines.sources.kinds import Source, Where
from polars_imb.engines.sources.needs import Need
from polars_imb.engines.sources.opening import open_source
from polars_imb.engines.sources.scanned import scan
from polars_imb.errors import InputError, listed
from polars_imb.evaluation.study import Study
from polars_imb.intervals.settings import MOST_STRATA


def check_types(engine: Engine, needs: Iterable[Need]) -> None:
    for need in (need for need in needs if need.alias in engine.schema):
        dtype = engine.schema[need.alias]
        if need.kind == "number" and not (dtype.is_numeric() or dtype in {pl.Boolean, pl.Null}):
            found = (
                ""
                if dtype.is_nested() or dtype == pl.Duration
                else f": {listed(engine.distinct(need.alias, 3))}"
            )
            raise InputError(f"Column {need.name!r} must hold numbers, but holds {dtype}{found}. Cast it.")
        if need.kind == "key" and (dtype.is_nested() or dtype == pl.Object):
            raise InputError(
                f"Column {need.name!r} holds {dtype}, which cannot name a group. Use plain values."
            )


def check_head(source: Source, needs: Sequence[Need], where: Where = None) -> list[str]:
    """Checks columns without reading a file's rows, and gives the aliases that it has."""
    if is_in_database(source):
        with open_source(source, needs, "auto", where) as opened:
            check_types(opened.engine, needs)
            return [*opened.engine.schema]
    rows = scan(source, [*needs, *filters.needs_of(where)], head_only=True).rows
    check_types(engine := InMemoryEngine(rows.lazy().clear().collect()), needs)
    return [*engine.schema]


class OfOneTable:
    """A task whose columns all lie in its source."""

    _study: Study

    @property
    def needs(self) -> Sequence[Need]:
        return self._study.needs.all

    def check_columns(self, source: Source) -> None:
        check_head(source, self.needs, self._study.options.where)


class CheckedColumns:
    def __init__(self, engine: Engine, study: Study) -> None:
        self._engine, self._study = engine, study
        check_types(engine, study.needs.all)
        self.reading = Reading(None, (), self._weight())  # for a task to add its label and models to
        if study.settings is not None:
            self.reading = replace(self.reading, strata=self._strata(), cluster=self._cluster())

    def view(self, engine: Engine, reading: Reading, grouping: Sequence[str], *within: str) -> View:
        """`engine` has the checked columns and perhaps more, of which those `within` divide the segments."""
        progress.listener.get()("Evaluating", 0, 0)
        study = self._study
        view = engine.view(reading, [*study.need("key", grouping), *within])
        if not view.counts["total_weight"].sum():
            raise InputError(self._why_empty(reading, view))
        if study.settings is None:
            return view
        study.settings.resamples(view.counts.height)  # refuses too much work before any is done
        if reading.cluster and (reading.strata or study.settings.fixed_classes):
            split = view.split_clusters(by_class=study.settings.fixed_classes)
            if len(split):
                raise InputError(
                    f"Clusters of {study.options.cluster!r} lie in more than one stratum: {listed(split)}. "
                    "Use strata that whole clusters belong to, or none."
                )
        return view

    def _weight(self) -> str | None:
        name = self._study.options.weight
        return None if name is None else self.not_negative(name, "weights")

    def not_negative(self, name: str, subject: str) -> str:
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
                    f"Column {name!r} holds negative or infinite {subject}: {listed(wrong)}. "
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
            return "No row is usable: the table is empty" + (
                "." if self._study.options.where is None else " once it is filtered."
            )
        used = {each.column for each in (reading.label, *reading.models) if each} | {reading.weight}
        needs = [need for need in self._study.needs.all if need.kind != "key"]
        names = [need.name for need in needs if need.alias in used or reading.identity]
        return f"No row is usable: each of the {rows:,} rows lacks a value in one of {listed(names)}."
