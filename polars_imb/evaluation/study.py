"""Checks the options, before any row is read, and says which columns each metric needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args, get_type_hints

from polars_imb.engines.sources.names import folded
from polars_imb.engines.sources.needs import Kind, Needs
from polars_imb.errors import InputError, listed
from polars_imb.evaluation.options import Options
from polars_imb.intervals.settings import MOST_REPLICATES, Settings, check_count
from polars_imb.metrics.cuts import Cut
from polars_imb.metrics.defaults import DECISIONS, FOR_SCORES
from polars_imb.metrics.request import Request, checked_number
from polars_imb.metrics.spelling import parse

type Input = Literal["score", "prediction", "column"]


@dataclass(frozen=True)
class Asked:
    spelling: str
    request: Request
    order: int


@dataclass(frozen=True)
class Part:
    """The metrics that read the same column of each model."""

    input: Input
    columns: Sequence[str]  # by model
    asked: Sequence[Asked]

    @property
    def kind(self) -> Kind:
        return "label" if self.input == "prediction" else "number"


class Study:
    def __init__(self, options: Options, *more_keys: str) -> None:
        _check_choices(options)
        self.options = options
        self.groupings = _groupings(options.by)
        self.strata = [
            name for name in _names("strata", options.strata) if not _same_name(name, options.label)
        ]
        self.settings = self._settings()
        self._scores, self._predictions = (
            _names("score", options.score),
            _names("prediction", options.prediction),
        )
        if self._scores and self._predictions and len(self._scores) != len(self._predictions):
            raise InputError(
                "Give one prediction column for each score column, or only one of the two options."
            )
        self.models: list[str | None] = [*(self._scores or self._predictions)] or [None]
        self.parts = self._parts()

        self.needs = Needs()
        singles: list[tuple[str | None, Kind]] = [(options.weight, "number"), (options.cluster, "key")]
        if any(part.input != "column" for part in self.parts):
            singles.append((options.label, "label"))
        keys = [*(name for grouping in self.groupings for name in grouping), *self.strata, *more_keys]
        singles += [(name, "key") for name in keys]
        singles += [(name, part.kind) for part in self.parts for name in part.columns]
        for name, kind in singles:
            if name is not None:
                self.needs.alias(_names("A column option", [name])[0], kind)

    def _settings(self) -> Settings | None:
        options = self.options
        check_count("replicates", options.replicates, 2, MOST_REPLICATES)
        check_count("seed", options.seed, 0, 2**63 - 1)
        confidence = checked_number("confidence", options.confidence)
        if options.interval is None:
            return None
        if options.interval == "analytic" and options.cluster is not None:
            raise InputError(
                "Analytic intervals take rows to be independent. With cluster, use another interval."
            )
        fixed = len(self.strata) < len(_names("strata", options.strata))
        return Settings(options.interval, options.replicates, confidence, options.seed, fixed)

    def _spellings(self) -> list[str]:
        options = self.options
        if options.metrics is not None:
            if not (spellings := _names("metrics", options.metrics)):
                raise InputError("metrics is empty. Name some, or leave it out for the default set.")
            return spellings
        if not self._scores and not self._predictions:
            raise InputError("Name the column to evaluate, with the option score or prediction.")
        spellings = list(FOR_SCORES if self._scores else FOR_SCORES[:1])
        if not options.higher_is_positive:
            spellings = [each for each in spellings if parse(each).metric.needs != "probability"]
        return [*spellings, *(DECISIONS if self._predictions or options.threshold is not None else ())]

    def _parts(self) -> list[Part]:
        if self.options.threshold is not None and self._predictions:
            raise InputError(
                "Both threshold and prediction say what is flagged. Give one, or write f1@threshold=0.3."
            )
        grouped: dict[tuple[Input, tuple[str, ...]], list[Asked]] = {}
        for order, spelling in enumerate(self._spellings()):
            request = parse(spelling)
            if (
                request.metric.reads == "confusion"
                and request.cut is None
                and self.options.threshold is not None
            ):
                request = replace(
                    request, cut=Cut("threshold", checked_number("threshold", self.options.threshold))
                )
            kind, columns = self._input(spelling, request)
            grouped.setdefault((kind, tuple(columns)), []).append(Asked(spelling, request, order))
        return [Part(kind, columns, asked) for (kind, columns), asked in grouped.items()]

    def _input(self, spelling: str, request: Request) -> tuple[Input, list[str]]:
        metric, label = request.metric, self.options.label
        if metric.needs == "column":
            return "column", [request.parameters["column"]] * len(self.models)
        if label is None:
            raise InputError("Name the column of true outcomes, with the option label.")
        if metric.reads == "confusion" and request.cut is None:
            if not self._predictions:
                raise InputError(
                    f"{spelling} needs a cut, such as {spelling}@1%, @100, @threshold=0.3 "
                    "or @recall=0.8; or hard predictions. 0.5 is rarely right for rare events."
                )
            return "prediction", self._predictions
        if metric.needs == "probability" and not self.options.higher_is_positive:
            raise InputError(
                f"{spelling} needs probabilities of the positive class, but higher_is_positive is false."
            )
        if self._scores:
            return "score", self._scores
        if not metric.reads_scores:
            return "prediction", self._predictions or [label]
        raise InputError(f"{spelling} needs scores. Name their column with the option score.")


def _check_choices(options: Options) -> None:
    for name, allowed in _CHOICES.items():
        if getattr(options, name) not in allowed:
            raise InputError(f"{name} must be one of {listed(allowed)}, not {getattr(options, name)!r}.")


_HINTS = get_type_hints(Options)
_CHOICES = {
    "task": get_args(_HINTS["task"]),
    "engine": get_args(_HINTS["engine"]),
    "interval": (*get_args(get_args(_HINTS["interval"])[0]), None),
    "higher_is_positive": (True, False),
}


def _names(option: str, value: Any) -> list[str]:
    names = [] if value is None else list(value) if isinstance(value, list | tuple) else [value]
    for at, name in enumerate(names):
        if not isinstance(name, str):
            raise InputError(f"{option} takes names as text, not a {type(name).__name__}.")
        if name in names[:at]:
            raise InputError(f"{option} names {name!r} twice.")
    return names


def _groupings(by: Any) -> list[list[str]]:
    if isinstance(by, list | tuple) and any(isinstance(each, list | tuple) for each in by):
        groupings = [_names("by", each) for each in by]
        _names("by", [",".join(grouping) for grouping in groupings])
        return groupings
    return [_names("by", by)]


def _same_name(name: str, other: str | None) -> bool:
    return other is not None and folded(name) == folded(other)
