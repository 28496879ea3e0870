"""A metric with its parameters and its cut, checked."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real

from polars_imb.errors import InputError, nearest
from polars_imb.metrics.algebra import Value
from polars_imb.metrics.cuts import Cut
from polars_imb.metrics.registry import METRICS, Metric

type _Rule = tuple[str, Callable[[Value], Value]]
_SHARE: _Rule = ("between 0 and 1", lambda x: (x >= 0) & (x <= 1))
_PART: _Rule = ("above 0 and at most 1", lambda x: (x > 0) & (x <= 1))
_AMOUNT: _Rule = ("finite and not negative", lambda x: (x >= 0) & (x < math.inf))

# What each numeric parameter and cut accepts. The macros check the same conditions.
RULES: frozendict[str, _Rule] = frozendict(
    threshold=("a number", lambda x: x <= math.inf),
    k=("a count of at least 1 (write a share as 1%, and a score as threshold=0.3)", lambda x: x >= 1),
    fraction=_PART,
    precision=_SHARE,
    recall=_SHARE,
    fpr=_SHARE,
    max_fpr=_PART,
    beta=_AMOUNT,
    fp=_AMOUNT,
    fn=_AMOUNT,
    eps=("above 0 and below 0.5", lambda x: (x > 0) & (x < 0.5)),
    confidence=("above 0 and below 1", lambda x: (x > 0) & (x < 1)),
)


@dataclass(frozen=True)
class Request:
    metric: Metric
    parameters: Mapping[str, Value]
    cut: Cut | None = None  # a confusion metric without one reads hard predictions

    @property
    def reads_tally(self) -> bool:
        if self.metric.reads == "confusion":
            return self.cut is not None and self.cut.kind != "threshold"
        return self.metric.reads != "row"

    @property
    def is_searched(self) -> bool:
        return self.cut is not None and self.cut.is_searched

    @property
    def threshold(self) -> Value:
        """Of a fixed cut. Hard predictions arrive as the scores 0 and 1."""
        return 1 if self.cut is None else self.cut.value

    def apply(self, *statistics: Value) -> Value:
        return self.metric.formula(*statistics, **self.parameters)


def checked_number(name: str, value: object) -> float:
    description, accepts = RULES[name]
    if isinstance(value, bool) or not isinstance(value, Real) or not accepts(value):
        raise InputError(f"{name} must be {description}, not {value!r}.")
    return float(value)


def metric_named(name: str) -> Metric:
    if name not in METRICS:
        raise InputError(f"There is no metric {name!r}. {nearest(name, METRICS)}")
    return METRICS[name]


def make_request(metric: Metric, given: Mapping[str, object], cut: Cut | None) -> Request:
    for name in given.keys() - metric.parameters.keys():
        hint = nearest(name, metric.parameters) if metric.parameters else "It takes none."
        raise InputError(f"{metric.name} has no parameter {name!r}. {hint}")
    parameters = metric.parameters | dict(given)
    for name, value in parameters.items():
        if value is None:
            example = ",".join(f"{name}=..." for name in parameters)
            raise InputError(f"{metric.name} needs {name}: write {metric.name}({example}).")
        if name in RULES:
            parameters[name] = checked_number(name, value)
        elif isinstance(metric.parameters[name], bool) and not isinstance(value, bool):
            raise InputError(f"{name} must be true or false, not {value!r}.")
    if cut is not None:
        if metric.reads != "confusion":
            raise InputError(f"{metric.name} takes no cut: only metrics of the confusion counts do.")
        if cut.kind != "best":
            cut = Cut(cut.kind, checked_number(cut.kind, cut.value))
        elif metric.better is None:
            raise InputError(f"{metric.name} has no best threshold: neither higher nor lower is better.")
    return Request(metric, frozendict(parameters), cut)
