"""Two classes, from scores or hard predictions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal

from polars_imb.engines.labels import read_classes
from polars_imb.engines.protocol import Classes, Engine, Reading, Scores
from polars_imb.engines.sources.opening import Source, open_source
from polars_imb.errors import InputError
from polars_imb.evaluation.checks import CheckedColumns
from polars_imb.evaluation.estimates import Estimates, Evaluator
from polars_imb.evaluation.estimators.tallies import estimate_binary
from polars_imb.evaluation.study import Asked, Study, names
from polars_imb.metrics.defaults import DECISIONS, FOR_SCORES
from polars_imb.metrics.spelling import parse


@dataclass(frozen=True)
class Input:
    """Metrics that have the same input share a reduction."""

    kind: Literal["score", "prediction", "column"]
    columns: tuple[str, ...]  # by model


class BinaryTask:
    def __init__(self, study: Study, source: Source) -> None:
        self._study, self._source, options = study, source, study.options
        self._scores, self._predictions = (
            names("score", options.score),
            names("prediction", options.prediction),
        )
        if self._scores and self._predictions and len(self._scores) != len(self._predictions):
            raise InputError(
                "Give one prediction column for each score column, or only one of the two options."
            )
        self.models: list[str | None] = [*(self._scores or self._predictions)] or [None]
        self.asked = study.asked(self._default_set() if options.metrics is None else ())
        self._parts: dict[Input, list[Asked]] = {}
        for each in self.asked:
            self._parts.setdefault(self._input(each), []).append(each)
        self._labelled = any(part.kind != "column" for part in self._parts)
        study.need("label", [study.label()] if self._labelled else [])
        for part in self._parts:
            study.need("label" if part.kind == "prediction" else "number", part.columns)

    @contextmanager
    def open(self) -> Iterator[Evaluator]:
        study = self._study
        with open_source(self._source, study.needs.all, study.options.engine) as opened:
            engine = opened.engine
            columns = CheckedColumns(engine, study)
            label = self._classes(engine, study.label()) if self._labelled else None

            def estimates(models: Sequence[int], grouping: Sequence[str]) -> Iterator[Estimates]:
                for part, asked in self._parts.items():
                    reading = self._reading(engine, columns.reading, label, part, models)
                    yield estimate_binary(
                        study, engine, columns.view(engine, reading, grouping), reading, asked
                    )

            yield Evaluator(estimates, opened.untyped)

    def _reading(
        self, engine: Engine, shared: Reading, label: Classes | None, part: Input, models: Sequence[int]
    ) -> Reading:
        chosen, negated = (
            [part.columns[model] for model in models],
            not self._study.options.higher_is_positive,
        )
        if part.kind == "prediction":
            return replace(
                shared, label=label, models=tuple(self._classes(engine, name, label) for name in chosen)
            )
        scores = (
            Scores(each, negated and part.kind == "score") for each in self._study.need("number", chosen)
        )
        return replace(shared, label=label if part.kind == "score" else None, models=tuple(scores))

    def _classes(self, engine: Engine, name: str, label: Classes | None = None) -> Classes:
        return read_classes(
            engine, self._study.needs.alias(name, "label"), name, self._study.options.positive, label
        )

    def _default_set(self) -> list[str]:
        options = self._study.options
        if not self._scores and not self._predictions:
            raise InputError("Name the column to evaluate, with the option score or prediction.")
        spellings = list(FOR_SCORES if self._scores else FOR_SCORES[:1])
        if not options.higher_is_positive:
            spellings = [each for each in spellings if parse(each).metric.needs != "probability"]
        return [*spellings, *(DECISIONS if self._predictions or options.threshold is not None else ())]

    def _input(self, asked: Asked) -> Input:
        spelling, request, metric = asked.spelling, asked.request, asked.request.metric
        if metric.needs == "column":
            return Input("column", (request.parameters["column"],) * len(self.models))
        label = self._study.label()
        if metric.reads == "confusion" and request.cut is None:
            if not self._predictions:
                raise InputError(
                    f"{spelling} needs a cut, such as {spelling}@1%, @100, @threshold=0.3 "
                    "or @recall=0.8; or hard predictions. 0.5 is rarely right for rare events."
                )
            return Input("prediction", tuple(self._predictions))
        if metric.needs == "probability" and not self._study.options.higher_is_positive:
            raise InputError(
                f"{spelling} needs probabilities of the positive class, but higher_is_positive is false."
            )
        if self._scores:
            return Input("score", tuple(self._scores))
        if not metric.reads_scores:
            return Input("prediction", tuple(self._predictions or names("label", [label])))
        raise InputError(f"{spelling} needs scores. Name their column with the option score.")
