"""Ranked results. Each metric is found for each query, and then is a mean over queries like any other."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from typing import Any

lazy import polars as pl

from polars_imb.engines.in_memory.engine import InMemoryEngine
from polars_imb.engines.protocol import Classes, Scores
from polars_imb.engines.sources import filters, trec
from polars_imb.engines.sources.faults import naming_unreadable_input
from polars_imb.engines.sources.kinds import Source
from polars_imb.engines.sources.names import folded
from polars_imb.engines.sources.needs import Need
from polars_imb.engines.sources.opening import open_source, read_source
from polars_imb.errors import InputError, listed, without_secrets
from polars_imb.evaluation.checks import CheckedColumns, check_head, check_types
from polars_imb.evaluation.estimates import Estimates, Evaluator
from polars_imb.evaluation.estimators.means import estimate_means
from polars_imb.evaluation.study import Asked, Study, names
from polars_imb.evaluation.tasks.queries import Layout, beside, check_ids, per_query, with_judgments
from polars_imb.intervals.means import Formula
from polars_imb.metrics.defaults import FOR_RANKING
from polars_imb.metrics.ranking import over_queries


class RankingTask:
    def __init__(self, study: Study, source: Any) -> None:
        self._study, options = study, study.options
        if options.score and options.rank:
            raise InputError("Both score and rank give the order. Use one of them.")
        self._scores = names("score", options.score or options.rank) or ["score"]
        self._runs = _runs(source)
        if len(self._runs) > 1 and (len(self._scores) > 1 or options.qrels is None):
            raise InputError(
                "Several runs need qrels, and one score column. Or give one table with several scores."
            )
        self.models = [*self._runs] if len(self._runs) > 1 else self._scores
        defaults: dict[str, object] = {"gain": "linear"} if options.convention == "trec" else {}
        defaults |= {} if options.relevance is None else {"relevance": options.relevance}
        self.asked = study.asked(FOR_RANKING, defaults)

        query = [
            Need(name, "key", f"query{at}")
            for at, name in enumerate(names("query", options.query or "query"))
        ]
        item = options.item or ("item" if options.qrels is not None or options.convention else None)
        # Filtering a run alone would leave its other queries in the qrels, to score 0.
        of_queries = options.qrels is not None or options.queries is not None
        self._of_queries = options.where if of_queries else None
        self._of_rows = None if of_queries else options.where
        filtered_by = filters.needs_of(self._of_queries)
        attributes = [*study.needs.all, *filtered_by]
        self._vital = [*filtered_by, *(need for need in study.needs.all if need.kind == "number")]
        # A segment or a cluster may be the query itself.
        known = {folded(need.name): need.alias for need in query}
        self._copies = {
            need.alias: known[folded(need.name)] for need in attributes if folded(need.name) in known
        }
        self._layout = Layout(
            query,
            None if item is None else Need(names("item", [item])[0], "key", "item"),
            Need(names("label", [options.label or "grade"])[0], "number", "grade"),
            [need for need in attributes if need.alias not in self._copies],
        )
        self._untyped: set[str] = set()

    @property
    def needs(self) -> Sequence[Need]:
        return self._needs_of_run([replace(need, optional=True) for need in self._layout.attributes])

    def check_columns(self, source: Any) -> None:
        options, layout, left = self._study.options, self._layout, [*self._layout.attributes]
        qrels = (
            None
            if options.qrels is None
            else self._unless_trec(options.qrels, trec.QRELS, layout.grade.name, head_only=True)
        )
        for table, needs in ((options.queries, layout.query), (qrels, [*layout.ids, layout.grade])):
            if table is not None:
                found = check_head(table, [*needs, *(replace(need, optional=True) for need in left)])
                left = [need for need in left if need.alias not in found]
        for run in _runs(source).values():
            check_head(self._as_table(run, head_only=True), self._needs_of_run(left), self._of_rows)

    def _needs_of_run(self, attributes: Sequence[Need]) -> list[Need]:
        scores = [Need(name, "number", f"order{at}") for at, name in enumerate(self._scores)]
        graded = [self._layout.grade] if self._study.options.qrels is None else []
        return [*scores, *self._layout.ids, *attributes, *graded]

    def _as_table(self, run: Source, *, head_only: bool = False) -> Source:
        return self._unless_trec(
            run, trec.RANKS if self._study.options.rank else trec.RUN, self._scores[0], head_only=head_only
        )

    @contextmanager
    def open(self) -> Iterator[Evaluator]:
        study, layout, queries = self._study, self._layout, self._queries()
        skip = study.options.missing_queries == "skip"
        answered = {
            m: pl.when((pl.col(f"results{m}") > 0) | (not skip)).then(0) for m in range(len(self.models))
        }
        engine = InMemoryEngine(
            queries.sort(layout.keys).with_columns(
                *(value.alias(f"answered{model}") for model, value in answered.items()),
                position=pl.when(pl.col("grade").is_not_null()).then(pl.int_range(pl.len())),
                relevant=pl.col("grade") > 0,
            )
        )
        columns = CheckedColumns(engine, study)

        def estimates(models: Sequence[int], grouping: Sequence[str]) -> Iterator[Estimates]:
            reading = replace(
                columns.reading,
                label=Classes.of_boolean("relevant"),
                models=tuple(Scores(f"answered{model}") for model in models),
                identity="position",
                values=tuple(f"value{model}_{each.order}" for model in models for each in self.asked),
            )
            view = columns.view(engine, reading, grouping)
            found = estimate_means(study, view, reading, self.asked, models, _formula)
            # One query is a fact, not a sample.
            alone = {self._copies.get(alias) for alias in study.need("key", grouping)} >= set(layout.keys)
            yield replace(found, intervals=None) if alone else found

        yield Evaluator(estimates, frozenset(self._untyped))

    def _queries(self) -> pl.DataFrame:
        """A query's attributes come from the first to have them: the table of queries, the qrels, the run."""
        options, layout = self._study.options, self._layout
        described = qrels = None
        left = list(layout.attributes)
        if options.queries is not None:
            described = self._read(options.queries, layout.query, left, "queries")
            left = [need for need in left if need.alias not in described]
        if options.qrels is not None:
            source = self._unless_trec(options.qrels, trec.QRELS, layout.grade.name)
            qrels = self._read(source, [*layout.ids, layout.grade], left, "qrels")
            left = [need for need in left if need.alias not in qrels]
        runs = [
            self._of_run(number, source, qrels, left) for number, source in enumerate(self._runs.values())
        ]
        found = reduce(lambda first, second: beside(first, second, layout, "full"), runs)
        found = found if described is None else beside(found, described, layout, "left")
        found = found.with_columns(pl.col(key).alias(alias) for alias, key in self._copies.items())
        for need in (need for need in self._vital if need in left and options.missing_queries != "skip"):
            unanswered = pl.sum_horizontal(pl.selectors.starts_with("results")) == 0
            if (
                lost := found.filter(unanswered, pl.col("grade").is_not_null(), pl.col(need.alias).is_null())
            ).height:
                raise InputError(
                    f"{need.name!r} is unknown for judged queries without results, such as "
                    f"{listed(lost.head(6).select(layout.keys).rows())}. Put that column in qrels or "
                    "in queries."
                )
        if self._of_queries is None:
            return found
        return filters.filtered(found, self._of_queries, self._untyped)

    def _of_run(
        self, first: int, source: Source, qrels: pl.DataFrame | None, wanted: Sequence[Need]
    ) -> pl.DataFrame:
        options, layout = self._study.options, self._layout
        needs = self._needs_of_run(wanted)
        with open_source(
            self._as_table(source), needs, options.engine, self._of_rows, options.memory_limit
        ) as opened:
            self._untyped |= opened.untyped
            items = opened.engine
            check_types(items, needs)
            check_ids(items, layout.ids, "the run", unique=layout.item is not None)
            items = items if qrels is None else with_judgments(items, qrels, layout)
            negated = options.rank is not None or not options.higher_is_positive
            read = {
                first + at: Scores(need.alias, negated) for at, need in enumerate(needs[: len(self._scores)])
            }
            found = per_query(items, layout, read, self.asked, ties_by_item=options.convention == "trec")
        judged = pl.col("grade").is_not_null()
        for model in read:
            if found.filter(judged, pl.col(f"results{model}") > 0).is_empty():
                examples = [
                    found.filter(side).head(3).select(layout.keys).rows() for side in (~judged, judged)
                ]
                raise InputError(
                    f"No query of {self.models[model]!r} has both results and grades. Without grades: "
                    f"{listed(examples[0]) or 'none'}. Without results: {listed(examples[1]) or 'none'}."
                )
        return found

    def _read(self, source: Source, needs: Sequence[Need], wanted: Sequence[Need], name: str) -> pl.DataFrame:
        frame, untyped = read_source(source, [*needs, *(replace(need, optional=True) for need in wanted)])
        self._untyped |= {alias for alias in untyped if alias in frame}
        check_types(InMemoryEngine(frame), [*needs, *wanted])
        check_ids(InMemoryEngine(frame), [need for need in needs if need.kind == "key"], name, unique=True)
        return frame

    def _unless_trec(self, source: Source, form: trec.Form, value: str, *, head_only: bool = False) -> Source:
        layout = self._layout
        with naming_unreadable_input():
            if not trec.is_trec(source, form):
                return source
            item = layout.item.name if layout.item else "item"
            return trec.read_trec(source, form, (layout.query[0].name, item, value), head_only=head_only)


def _runs(source: Any) -> dict[str, Source]:
    if isinstance(source, Mapping):
        runs = {str(name): run for name, run in source.items()}
    elif isinstance(source, list | tuple):
        paths = [isinstance(run, str | os.PathLike) for run in source]
        called = [os.fspath(run) if paths[at] else f"run {at + 1}" for at, run in enumerate(source)]
        runs = dict(zip(names("source", [*map(without_secrets, called)]), source, strict=True))
    else:
        return {"run": source}
    if not runs:
        raise InputError("The list of runs is empty.")
    return runs


def _formula(model: int, asked: Asked) -> Formula:
    return lambda rows: over_queries(asked.request.metric, rows, rows.column(f"value{model}_{asked.order}"))
