"""Checks the options that every task shares, before any row is read."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields, replace
from typing import Any, get_args, get_type_hints

from polars_imb.engines.sources.kinds import Source
from polars_imb.engines.sources.names import folded
from polars_imb.engines.sources.needs import Kind, Needs
from polars_imb.engines.sources.opening import Opened, open_source
from polars_imb.errors import InputError
from polars_imb.evaluation.options import TASKS_OF_OPTION, Options
from polars_imb.intervals.settings import MOST_REPLICATES, Settings, check_count
from polars_imb.metrics.cuts import Cut
from polars_imb.metrics.request import Request, checked_choice, checked_number
from polars_imb.metrics.spelling import parse


@dataclass(frozen=True)
class Asked:
    spelling: str
    request: Request
    order: int


class Study:
    def __init__(self, options: Options, *more_keys: str | None) -> None:
        _check_choices(options)
        self.options = options
        self.groupings = _groupings(options.by)
        label = folded(options.label) if isinstance(options.label, str) else None
        self.strata = [name for name in names("strata", options.strata) if folded(name) != label]
        self.settings = self._settings()
        self.needs = Needs()
        self.need("number", [options.weight])
        self.need(
            "key",
            [options.cluster, *(name for by in self.groupings for name in by), *self.strata, *more_keys],
        )

    def need(self, kind: Kind, columns: Iterable[str | None]) -> list[str]:
        """The aliases of those that are named."""
        return [
            self.needs.alias(names("A column option", [name])[0], kind)
            for name in columns
            if name is not None
        ]

    def open(self, source: Source) -> AbstractContextManager[Opened]:
        return open_source(
            source, self.needs.all, self.options.engine, self.options.where, self.options.memory_limit
        )

    def label(self) -> Any:
        if self.options.label is None:
            raise InputError("Name the column of true outcomes, with the option label.")
        return self.options.label

    def asked(self, default: Sequence[str], parameters: Mapping[str, object] = frozendict()) -> list[Asked]:
        options = self.options
        spellings = default if options.metrics is None else names("metrics", options.metrics)
        if not spellings:
            raise InputError("metrics is empty. Name some, or leave it out for the default set.")
        if options.threshold is not None and options.prediction:
            raise InputError(
                "Both threshold and prediction say what is flagged. Give one, or write f1@threshold=0.3."
            )
        requests = [parse(spelling, options.task, parameters) for spelling in spellings]
        if options.threshold is not None:
            cut = Cut("threshold", checked_number("threshold", options.threshold))
            requests = [
                replace(each, cut=cut) if each.reads_decisions and not each.cut else each for each in requests
            ]
        return [Asked(*pair, order) for order, pair in enumerate(zip(spellings, requests, strict=True))]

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
        fixed = len(self.strata) < len(names("strata", options.strata))
        if fixed and options.task not in {"binary", "multiclass"}:
            raise InputError(
                f"The label of a {options.task} task has no classes to keep fixed. Take it out of strata."
            )
        clustered = options.cluster is not None
        fixed |= options.prevalence is not None and not clustered
        return Settings(options.interval, options.replicates, confidence, options.seed, fixed, clustered)


def _check_choices(options: Options) -> None:
    for name, allowed in _CHOICES.items():
        checked_choice(name, getattr(options, name), allowed)
    for option in fields(options):
        tasks = TASKS_OF_OPTION.get(option.name, (options.task,))
        if options.task not in tasks and getattr(options, option.name) is not option.default:
            raise InputError(
                f"{option.name} is an option of the task {' or '.join(tasks)}, not of {options.task}."
            )


_HINTS = get_type_hints(Options)
_CHOICES = {
    "task": get_args(_HINTS["task"]),
    "engine": get_args(_HINTS["engine"]),
    "higher_is_positive": (True, False),
} | {
    name: (*get_args(get_args(_HINTS[name])[0]), None)
    for name in ("interval", "convention", "missing_queries")
}


def names(option: str, value: Any) -> list[str]:
    listed = [] if value is None else list(value) if isinstance(value, list | tuple) else [value]
    seen = set()
    for name in listed:
        if not isinstance(name, str):
            raise InputError(f"{option} takes names as text, not the type {type(name).__name__}.")
        if name in seen:
            raise InputError(f"{option} names {name!r} twice.")
        seen.add(name)
    return listed


def _groupings(by: Any) -> list[list[str]]:
    if isinstance(by, list | tuple) and any(isinstance(each, list | tuple) for each in by):
        groupings = [names("by", each) for each in by]
        names("by", [",".join(grouping) for grouping in groupings])
        return groupings
    return [names("by", by)]
