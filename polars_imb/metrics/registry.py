"""The list of metrics, from which the parser, the expressions, the macros and the docs are made."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from polars_imb.metrics.algebra import Value

# What a formula is given:
#   confusion       a Confusion, at any cut
#   tally           a Tally
#   positive_cells  a Tally, of which only the cells with positives count. These may repeat a score,
#                   once for each positive, which lets an engine answer from ranks.
#   row             one row's (positive, score); the metric is the weighted mean of the results
#   outcomes, bins, isotonic   the statistics of those names in calibration.py
#   classes         ClassCounts
#   probabilities   one row's Probabilities; the metric is the weighted mean of the results
#   sample          one row's Confusion over its labels; likewise
#   errors          Errors
#   error_sizes     a Tally whose scores are the absolute errors
#   ranks           Ranks; the metric is the weighted mean over queries
type Reads = Literal[
    "confusion", "tally", "positive_cells", "row", "outcomes", "bins", "isotonic",
    "classes", "probabilities", "sample", "errors", "error_sizes", "ranks",
]  # fmt: skip
type Task = Literal["binary", "regression", "ranking", "multiclass", "multilabel"]
type Analytic = Literal["delong", "wilson", "t"]


@dataclass(frozen=True, kw_only=True)
class Metric:
    formula: Callable[..., Value]
    reads: Reads
    better: Literal["higher", "lower"] | None
    range: tuple[float, float]
    undefined: str
    analytic: Analytic | None
    needs: Literal["probability", "column"] | None
    task: Task
    no_interval: str | None  # why it has none
    per_class: bool = False  # a binary formula, applied to each class against the rest

    @property
    def name(self) -> str:
        return self.formula.__name__

    @property
    def reads_scores(self) -> bool:
        return self.reads != "row" or self.needs is not None

    @property
    def reads_decisions(self) -> bool:
        return self.reads in {"confusion", "classes", "sample"}

    @property
    def has_expression(self) -> bool:
        return self.needs != "column" and self.reads not in {"outcomes", "bins", "isotonic"}

    @property
    def has_macro(self) -> bool:
        return self.has_expression and "amount" not in self.parameters

    @property
    def summary(self) -> str:
        return " ".join((self.formula.__doc__ or "").split())

    @cached_property
    def parameters(self) -> dict[str, object]:
        """The formula's keywords with their defaults; None marks one that must be given."""
        return {
            name: None if parameter.default is parameter.empty else parameter.default
            for name, parameter in inspect.signature(self.formula).parameters.items()
            if parameter.kind is parameter.KEYWORD_ONLY
        }


BY_TASK: frozendict[Task, dict[str, Metric]] = frozendict({task: {} for task in get_args(Task.__value__)})
METRICS = BY_TASK["binary"]

UNIT = (0.0, 1.0)
SIGNED = (-1.0, 1.0)
NON_NEGATIVE = (0.0, math.inf)
UNBOUNDED = (-math.inf, math.inf)
BOTH_CLASSES = "needs both positives and negatives"


def metric[Formula: Callable[..., Value]](
    reads: Reads,
    better: Literal["higher", "lower"] | None,
    range: tuple[float, float] = UNIT,
    *,
    undefined: str = "no usable rows",
    analytic: Analytic | None = None,
    needs: Literal["probability", "column"] | None = None,
    task: Task = "binary",
    no_interval: str | None = None,
) -> Callable[[Formula], Formula]:
    """Registers a formula. `undefined` is the note for a null; `analytic` names its closed-form interval."""

    def register(formula: Formula) -> Formula:
        BY_TASK[task][formula.__name__] = Metric(
            formula=formula,
            reads=reads,
            better=better,
            range=range,
            undefined=undefined,
            analytic=analytic,
            needs=needs,
            task=task,
            no_interval=no_interval,
        )
        return formula

    return register
