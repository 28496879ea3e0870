"""Many classes: one for each row (multiclass), or any number (multilabel)."""

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal

from polars_imb.engines.protocol import Classes, Reading, Scores
from polars_imb.engines.sources.kinds import Source
from polars_imb.errors import InputError
from polars_imb.evaluation.checks import CheckedColumns, OfOneTable
from polars_imb.evaluation.estimates import Estimates, Evaluator, counts_of
from polars_imb.evaluation.estimators.class_counts import Members, estimate_class_counts
from polars_imb.evaluation.estimators.means import estimate_means
from polars_imb.evaluation.estimators.one_vs_rest import estimate_one_vs_rest
from polars_imb.evaluation.estimators.tallies import estimate_binary
from polars_imb.evaluation.study import Asked, Study
from polars_imb.evaluation.tasks.class_options import read_class_options
from polars_imb.evaluation.tasks.class_table import ClassTable, need_columns
from polars_imb.intervals.means import Formula
from polars_imb.metrics import defaults, sets
from polars_imb.metrics.algebra import Value, combined, double
from polars_imb.metrics.averages import over_samples
from polars_imb.metrics.classes import Probabilities, confusion_of
from polars_imb.metrics.statistics import Records

# Metrics of one kind, and for decisions of one threshold, share their reduction.
type Part = tuple[Literal["decisions", "probabilities", "one_vs_rest", "pooled"], float | None]


class ClassesTask(OfOneTable):
    def __init__(self, study: Study, source: Source) -> None:
        self._study, self._source = study, source
        self.label, self.class_models = read_class_options(study)
        self.models = [model.name for model in self.class_models]
        self.asked = study.asked(self._default_set())
        self.parts: dict[Part, list[Asked]] = {}
        for each in self.asked:
            self.parts.setdefault(self._part(each), []).append(each)
        need_columns(study, self.label, self.class_models)

    @contextmanager
    def open(self) -> Iterator[Evaluator]:
        with self.table() as (table, columns, untyped):

            def estimates(models: Sequence[int], grouping: Sequence[str]) -> Iterator[Estimates]:
                work = _Work(self._study, table, columns, models, grouping)
                for (kind, threshold), asked in self.parts.items():
                    yield from (
                        work.decisions(asked, threshold)
                        if kind == "decisions"
                        else [getattr(work, kind)(asked)]
                    )

            yield Evaluator(estimates, untyped)

    @contextmanager
    def table(self) -> Iterator[tuple[ClassTable, CheckedColumns, frozenset[str]]]:
        with self._study.open(self._source) as opened:
            columns = CheckedColumns(opened.engine, self._study)
            yield (
                ClassTable(opened.engine, self._study, self.label, self.class_models),
                columns,
                opened.untyped,
            )

    def _default_set(self) -> Sequence[str]:
        options, model = self._study.options, self.class_models[0]
        if options.task == "multiclass":
            return (*defaults.FOR_MULTICLASS, *(["log_loss"] if model.scores else []))
        decided = model.prediction is not None or options.threshold is not None
        return defaults.FOR_MULTILABEL if decided else defaults.FOR_MULTILABEL_SCORES

    def _part(self, asked: Asked) -> Part:
        request, model, multilabel = (
            asked.request,
            self.class_models[0],
            self._study.options.task == "multilabel",
        )
        if request.reads_decisions and request.cut is None:
            if multilabel and model.prediction is None:
                raise InputError(
                    f"{asked.spelling} needs to know what is flagged. Give a threshold, or a prediction."
                )
            return "decisions", None
        if model.scores is None:
            raise InputError(
                f"{asked.spelling} needs scores. Name a column for each class with the option score."
            )
        if request.reads_decisions and not request.reads_tally:
            return "decisions", request.threshold
        if request.metric.reads == "probabilities":
            return "probabilities", None
        return "pooled" if request.average == "micro" else "one_vs_rest", None


@dataclass(frozen=True)
class _Work:
    study: Study
    table: ClassTable
    columns: CheckedColumns
    models: Sequence[int]
    grouping: Sequence[str]

    @property
    def _reading(self) -> Reading:
        reading, settings = replace(self.columns.reading, identity="identity"), self.study.settings
        textbook = settings and settings.method in {"percentile", "bca"} and reading.cluster is None
        if settings and not self.table.multilabel and (textbook or settings.fixed_classes):
            return replace(reading, strata=(*reading.strata, "truth"))
        return reading

    def decisions(self, asked: Sequence[Asked], threshold: float | None) -> Iterator[Estimates]:
        engine, decisions = self.table.decided(self.models, threshold)
        read = [
            name
            for each in decisions
            for name in (each.flagged.column, each.hit.column, each.hit.share)
            if name
        ]
        reading = replace(self._reading, values=("truth", *read))
        view = self.columns.view(engine, reading, self.grouping)
        of_rows = [each for each in asked if each.request.reads_samples]
        if of_classes := [each for each in asked if each not in of_rows]:
            names = self.table.names
            yield estimate_class_counts(
                self.study, view, reading, of_classes, names, Members("truth"), decisions
            )
        if of_rows:
            sized = engine.derived(
                lambda column: {f"{name}_size": sets.size(column(name)) for name in reading.values}
            )
            reading = replace(reading, values=tuple(f"{name}_size" for name in reading.values))
            view = self.columns.view(sized, reading, self.grouping)
            yield estimate_means(self.study, view, reading, of_rows, self.models, self._over_samples)

    def probabilities(self, asked: Sequence[Asked]) -> Estimates:
        read = [name for model in self.models for name in (f"true{model}", *self.table.scores(model))]
        reading = replace(self._reading, values=tuple(read))
        view = self.columns.view(self.table.with_true_scores(self.models), reading, self.grouping)
        return estimate_means(self.study, view, reading, asked, self.models, self._of_probabilities)

    def one_vs_rest(self, asked: Sequence[Asked]) -> Estimates:
        engine = self.table.one_vs_rest(self.models)
        readings = [
            replace(self._reading, label=Classes.of_boolean(f"is{number}"), models=tuple(map(Scores, scores)))
            for number, scores in enumerate(zip(*map(self.table.scores, self.models), strict=True))
        ]
        self.columns.view(engine, replace(readings[0], label=None), self.grouping)  # for its checks
        by = self.study.need("key", self.grouping)
        return estimate_one_vs_rest(
            self.study, engine, readings, lambda reading: engine.view(reading, by), asked, self.table.names
        )

    def pooled(self, asked: Sequence[Asked]) -> Estimates:
        """The micro average: every pair of a row and a class, resampled by row."""
        engine, shared, by = (
            self.table.one_vs_rest(self.models),
            self._reading,
            self.study.need("key", self.grouping),
        )
        counts = counts_of(self.columns.view(engine, shared, self.grouping), shared)
        layers = {f"pooled{model}": self.table.scores(model) for model in self.models}
        kept = [name for name in (*by, *shared.strata, shared.weight, shared.cluster) if name]
        truths = [f"is{number}" for number in range(len(self.table.names))]
        pairs = engine.stacked(layers | {"is_member": truths}, [*dict.fromkeys(kept)], "identity")
        reading = replace(
            shared,
            label=Classes.of_boolean("is_member"),
            models=tuple(map(Scores, layers)),
            cluster=shared.cluster or "identity",
        )
        found = estimate_binary(self.study, pairs, pairs.view(reading, by), reading, asked)
        return replace(found, each=[replace(each, counts=counts) for each in found.each])

    def _over_samples(self, model: int, asked: Asked) -> Formula:
        def formula(rows: Records) -> Value:
            sizes = (rows.column(f"{name}_size") for name in ("truth", f"flagged{model}", f"hit{model}"))
            return over_samples(asked.request, rows, confusion_of(sizes, total=float(len(self.table.names))))

        return formula

    def _of_probabilities(self, model: int, asked: Asked) -> Formula:
        def formula(rows: Records) -> Value:
            scores = [double(rows.column(name)) for name in self.table.scores(model)]
            each = Probabilities(
                rows.column(f"true{model}"), lambda of: combined([*map(of, scores)], operator.add)
            )
            return rows.mean(asked.request.metric.name, asked.request.apply(each))

        return formula
