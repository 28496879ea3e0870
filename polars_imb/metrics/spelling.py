"""Parses `name(parameters)@cut`. Nothing in a spelling is evaluated."""

import re
from collections.abc import Mapping
from contextlib import suppress

from polars_imb.errors import InputError, nearest
from polars_imb.metrics.cuts import CUT_KINDS, Cut
from polars_imb.metrics.registry import Metric, Task
from polars_imb.metrics.request import PRICED, Request, make_request, metric_named

_SPELLING = re.compile(r"(?P<name>[\w-]+)\s*(?:\((?P<parameters>.*)\))?\s*(?:@(?P<cut>.*))?", re.DOTALL)


def parse(spelling: str, task: Task = "binary", defaults: Mapping[str, object] = frozendict()) -> Request:
    """`defaults` replaces the default parameters of the metrics that have them."""
    parts = _SPELLING.fullmatch(spelling.strip())
    if parts is None:
        raise InputError(
            f"Cannot read the metric {spelling!r}. Write name(parameters)@cut, such as fbeta(beta=2)@1%."
        )
    metric = metric_named(parts["name"].lower(), task)
    given = {name: value for name, value in defaults.items() if name in metric.parameters}
    try:
        cut = None if parts["cut"] is None else _cut(parts["cut"].strip().lower())
        return make_request(metric, given | _parameters(metric, parts["parameters"] or ""), cut)
    except InputError as error:
        raise InputError(f"In {spelling!r}: {error}") from None


def _parameters(metric: Metric, text: str) -> dict[str, object]:
    if not text.strip():
        return {}
    if metric.needs == "column":
        return {"column": text.strip().removeprefix("column=")}
    given: dict[str, object] = {}
    for item in text.split(","):
        name, equals, value = (part.strip() for part in item.partition("="))
        if not equals or (name := name.lower()) in given:
            raise InputError("write each parameter once, as name=value.")
        read = constant(value.lower())
        given[name] = value if name in PRICED and isinstance(read, str) else read
    return given


def _cut(text: str) -> Cut:
    if text == "best":
        return Cut("best")
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        return Cut("fraction" if text.endswith("%") else "k", constant(text))
    kinds = {kind: kind for kind in CUT_KINDS if kind != "best"}
    for known, kind in kinds.items():
        if name == known:
            return Cut(kind, constant(value))
    raise InputError(f"there is no cut {name!r}. {nearest(name, kinds)}")


def constant(text: str) -> object:
    with suppress(ValueError):
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    return {"true": True, "false": False}.get(text, text)
