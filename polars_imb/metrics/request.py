"""A metric with its parameters and its cut, checked."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

from polars_imb.errors import InputError, listed, nearest
from polars_imb.metrics.algebra import Value, floor
from polars_imb.metrics.cuts import Cut
from polars_imb.metrics.registry import BY_TASK, Metric, Task
from polars_imb.metrics.regression import MIDDLE
from polars_imb.metrics.statistics import Price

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
    tp=_AMOUNT,
    prevalence=("above 0 and below 1", lambda x: (x > 0) & (x < 1)),
    bins=("a whole number from 1 to 1,000", lambda x: (x >= 1) & (x <= floor(x)) & (x <= 1000)),
    eps=("above 0 and below 0.5", lambda x: (x > 0) & (x < 0.5)),
    alpha=_SHARE,
    relevance=_AMOUNT,
    depth=("a whole number of at least 1", lambda x: (x >= 1) & (x <= floor(x))),
    labels=("a whole number", lambda x: (x >= 0) & (x <= floor(x)) & (x < math.inf)),
    confidence=("above 0 and below 1", lambda x: (x > 0) & (x < 1)),
)
CHOICES = frozendict(gain=("exponential", "linear"), strategy=("quantile", "uniform"))
# The parameters that may name a column, and whether it is read on the positives.
PRICED = frozendict(fp=False, fn=True, tp=True, amount=True)
AVERAGES: frozendict[str, tuple[str, ...]] = frozendict(
    multiclass=("macro", "micro", "weighted"), multilabel=("macro", "micro", "weighted", "samples")
)


def rule_of_parameter(name: str) -> str:
    # A cut's k is a mass, which may be fractional. A parameter's k is a rank.
    return "depth" if name == "k" else name


@dataclass(frozen=True)
class Request:
    metric: Metric
    parameters: Mapping[str, Value]
    cut: Cut | None = None  # a confusion metric without one reads hard predictions
    average: str | None = None  # a per-class metric without one gives each class

    @property
    def reads_tally(self) -> bool:
        if self.metric.reads == "confusion":
            return self.cut is not None and self.cut.kind != "threshold"
        return self.metric.reads in {"tally", "positive_cells", "error_sizes"}

    @property
    def reads_decisions(self) -> bool:
        return self.metric.reads_decisions

    @property
    def reads_samples(self) -> bool:
        return self.average == "samples" or self.metric.reads == "sample"

    @property
    def is_by_class(self) -> bool:
        return self.metric.per_class and self.average is None

    @property
    def prices(self) -> list[Price]:
        return [value for value in self.parameters.values() if isinstance(value, Price)]

    @property
    def tops(self) -> tuple[Cut, ...]:
        """The top cuts that the tally must have a cell for."""
        if self.metric.reads == "error_sizes":
            return MIDDLE
        return (self.cut,) if self.cut is not None and self.cut.is_top else ()

    @property
    def is_searched(self) -> bool:
        return self.cut is not None and self.cut.is_searched

    @property
    def threshold(self) -> Value:
        """Of a fixed cut. Hard predictions arrive as the scores 0 and 1."""
        return 1 if self.cut is None else self.cut.value

    def apply(self, *statistics: Value) -> Value:
        return self.metric.formula(*statistics, **self.parameters)


def checked_number(name: str, value: object, rule: str | None = None) -> float:
    description, accepts = RULES[rule or name]
    if isinstance(value, bool) or not isinstance(value, Real) or not accepts(value):
        raise InputError(f"{name} must be {description}, not {value!r}.")
    return float(value)


def checked_choice(name: str, value: object, allowed: Sequence[object]) -> None:
    if value not in allowed:
        raise InputError(f"{name} must be one of {listed(allowed, 10)}, not {value!r}.")


def averages_of(metric: Metric) -> tuple[str, ...]:
    """A row's labels have confusion counts, but no curve."""
    offered = AVERAGES[metric.task] if metric.per_class else ()
    return tuple(each for each in offered if each != "samples" or metric.reads == "confusion")


def metric_named(name: str, task: Task) -> Metric:
    if name in BY_TASK[task]:
        return BY_TASK[task][name]
    if others := [other for other, metrics in BY_TASK.items() if name in metrics]:
        raise InputError(f"{name} is not a {task} metric. Set the option task to {' or '.join(others)}.")
    raise InputError(f"There is no metric {name!r}. {nearest(name, BY_TASK[task])}")


def make_request(metric: Metric, given: Mapping[str, object], cut: Cut | None) -> Request:
    given = dict(given)
    average = given.pop("average", None) if metric.per_class else None
    if average is not None:
        checked_choice("average", average, averages_of(metric))
    if "k" in metric.parameters and cut is not None:
        if cut.kind != "k" or "k" in given:
            raise InputError(f"{metric.name} takes one cut, which is a rank: write {metric.name}@10.")
        given["k"], cut = cut.value, None
    for name in given.keys() - metric.parameters.keys():
        hint = nearest(name, metric.parameters) if metric.parameters else "It takes none."
        raise InputError(f"{metric.name} has no parameter {name!r}. {hint}")
    parameters = metric.parameters | given
    for name, value in parameters.items():
        if value is None and name == "k":
            raise InputError(f"{metric.name} needs k: write {metric.name}@3.")
        if value is None:
            example = ",".join(
                f"{name}=..." for name, default in metric.parameters.items() if default is None
            )
            raise InputError(f"{metric.name} needs {name}: write {metric.name}({example}).")
        if name in PRICED and (isinstance(value, str) or name not in RULES):
            parameters[name] = Price(str(value), PRICED[name])
        elif name in RULES:
            parameters[name] = checked_number(name, value, rule_of_parameter(name))
        elif name in CHOICES:
            checked_choice(name, value, CHOICES[name])
        elif isinstance(metric.parameters[name], bool) and not isinstance(value, bool):
            raise InputError(f"{name} must be true or false, not {value!r}.")
    if cut is not None:
        thresholded = metric.task == "multilabel" and metric.reads_decisions and cut.kind == "threshold"
        if metric.reads != "confusion" and not thresholded:
            raise InputError(f"{metric.name} takes no cut: only metrics of the confusion counts do.")
        if average == "samples" and cut.kind != "threshold":
            raise InputError("the average over samples takes a threshold, and no other cut.")
        if cut.kind != "best":
            cut = Cut(cut.kind, checked_number(cut.kind, cut.value))
        elif metric.better is None:
            raise InputError(f"{metric.name} has no best threshold: neither higher nor lower is better.")
    return Request(metric, frozendict(parameters), cut, None if average is None else str(average))
