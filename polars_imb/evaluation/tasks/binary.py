"""Two classes, from scores or hard predictions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal

from polars_imb.engines.protocol import Engine, Scores
from polars_imb.engines.sources.kinds import Source
from polars_imb.errors import InputError
from polars_imb.evaluation.checks import OfOneTable
from polars_imb.evaluation.estimates import Estimates, Evaluator
from polars_imb.evaluation.estimators.tallies import estimate_binary
from polars_imb.evaluation.scored import Scored
from polars_imb.evaluation.study import Asked, Study, names
from polars_imb.metrics.algebra import double, is_missing
from polars_imb.metrics.cuts import Cut
from polars_imb.metrics.defaults import DECISIONS, FOR_AMOUNTS, FOR_SCORES
from polars_imb.metrics.request import checked_number
from polars_imb.metrics.spelling import parse
from polars_imb.metrics.statistics import Price
lazy from polars_imb.evaluation.estimators import calibration, pooled_cuts


@dataclass(frozen=True)
class Part:
    """Metrics of the same part share a reduction."""

    kind: Literal["score", "prediction", "column", "outcomes", "isotonic", "bins"]
    columns: tuple[str, ...]  # by model
    prices: frozenset[Price] = frozenset()
    pooled_cut: Cut | None = None
    bins: object = None


class BinaryTask(OfOneTable):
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
        amount = {} if options.amount is None else {"amount": options.amount}
        self.asked = study.asked(self._default_set() if options.metrics is None else (), amount)
        self._per = names("per", options.per)
        self.parts: dict[Part, list[Asked]] = {}
        for each in self.asked:
            self.parts.setdefault(self._part(each), []).append(each)
        if self._per and not any(part.pooled_cut for part in self.parts):
            raise InputError("per applies to top cuts, and no metric has one. Add one such as precision@100.")
        if options.prevalence is not None:
            checked_number("prevalence", options.prevalence)
        study.need("key", self._per)
        self._labelled = any(part.kind != "column" for part in self.parts)
        study.need("label", [study.label()] if self._labelled else [])
        for part in self.parts:
            study.need("label" if part.kind == "prediction" else "number", part.columns)
            study.need("number", (price.column for price in part.prices))

    @contextmanager
    def open(self) -> Iterator[Evaluator]:
        with Scored.open(self._study, self._source, labelled=self._labelled) as table:
            yield self.evaluator(table)

    def evaluator(self, table: Scored) -> Evaluator:
        parts = self._joined_parts(table.engine)

        def estimates(models: Sequence[int], grouping: Sequence[str]) -> Iterator[Estimates]:
            for part, asked in parts.items():
                yield self.estimate(self.read(table, part, models, grouping), part, asked)

        return Evaluator(estimates, table.untyped)

    def _joined_parts(self, engine: Engine) -> dict[Part, list[Asked]]:
        """Prices keep metrics apart only where a missing one would drop rows from the others."""
        joined: dict[Part, list[Asked]] = {}
        for part, asked in self.parts.items():
            columns = self._study.need("number", (price.column for price in part.prices))
            whole = not any(
                len(engine.distinct(each, 1, lambda x: is_missing(double(x)))) for each in columns
            )
            joined.setdefault(replace(part, prices=frozenset()) if whole else part, []).extend(asked)
        return {
            replace(part, prices=frozenset(price for each in asked for price in each.request.prices)): asked
            for part, asked in joined.items()
        }

    def read(self, table: Scored, part: Part, models: Sequence[int], grouping: Sequence[str]) -> Scored:
        chosen, prevalence = [part.columns[model] for model in models], self._study.options.prevalence
        if part.kind == "column":
            return replace(table, grouping=grouping).reads(
                label=None, models=tuple(map(Scores, self._study.need("number", chosen)))
            )
        prices = sorted(part.prices, key=repr)
        if part.kind == "prediction":
            table = table.of_scores([], grouping, prices).reads(models=tuple(map(table.classes, chosen)))
        else:
            table = table.of_scores(chosen, grouping, prices)
        return table if prevalence is None else table.at_prevalence(prevalence)

    def estimate(self, table: Scored, part: Part, asked: Sequence[Asked]) -> Estimates:
        if part.pooled_cut is not None:
            found = pooled_cuts.estimate_pooled(table, self._per, part.pooled_cut, asked)
        elif part.kind in {"outcomes", "isotonic", "bins"}:
            found = getattr(calibration, f"estimate_{part.kind}")(table, asked)
        else:
            found = estimate_binary(self._study, table.engine, table.view, table.reading, asked)
        if (prevalence := self._study.options.prevalence) is None or part.kind == "column":
            return found
        weightless = table.view.counts["total_weight"].to_numpy() == 0
        notes = [
            (~weightless, f"restated at a prevalence of {prevalence:g}"),
            (weightless, "restating needs both classes"),
        ]
        return replace(found, each=[replace(each, notes=[*each.notes, *notes]) for each in found.each])

    def _default_set(self) -> list[str]:
        options = self._study.options
        if not self._scores and not self._predictions:
            raise InputError("Name the column to evaluate, with the option score or prediction.")
        spellings = list(FOR_SCORES if self._scores else FOR_SCORES[:1])
        if not options.higher_is_positive:
            spellings = [each for each in spellings if parse(each).metric.needs != "probability"]
        decided = bool(self._predictions) or options.threshold is not None
        spellings += [*DECISIONS] * decided
        if options.amount is not None:
            spellings += [FOR_AMOUNTS[0]] * bool(self._scores) + [FOR_AMOUNTS[1]] * decided
        return spellings

    def _part(self, asked: Asked) -> Part:
        spelling, request, metric = asked.spelling, asked.request, asked.request.metric
        if metric.needs == "column":
            return Part("column", (request.parameters["column"],) * len(self.models))
        label, prices = self._study.label(), frozenset(request.prices)
        if metric.reads == "confusion" and request.cut is None:
            if not self._predictions:
                raise InputError(
                    f"{spelling} needs a cut, such as {spelling}@1%, @100, @threshold=0.3 "
                    "or @recall=0.8; or hard predictions. 0.5 is rarely right for rare events."
                )
            return Part("prediction", tuple(self._predictions), prices)
        if metric.needs == "probability" and not self._study.options.higher_is_positive:
            raise InputError(
                f"{spelling} needs probabilities of the positive class, but higher_is_positive is false."
            )
        if self._scores:
            match metric.reads:
                case "outcomes" | "isotonic" | "bins" as kind:
                    return Part(kind, tuple(self._scores), bins=request.parameters)
            return Part(
                "score", tuple(self._scores), prices, request.cut if self._per and request.tops else None
            )
        if not metric.reads_scores:
            return Part("prediction", tuple(self._predictions or names("label", [label])))
        raise InputError(f"{spelling} needs scores. Name their column with the option score.")
