"""The public expression functions, written out so that editors and type checkers see their parameters."""

import math
import textwrap

from polars_imb.metrics.cuts import CUT_KINDS
from polars_imb.metrics.registry import BY_TASK, Metric, Task
from polars_imb.metrics.request import PRICED, averages_of

_CUTS = (
    "Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a cap on "
    "`fpr`, or `best`. Without a cut, `score` holds hard predictions."
)
_PER_CLASS = "Give an `average`, or one class as `positive`."
_LABEL = "lazy from polars_imb.engines.labels import Label\n"
_WEIGHT = "weight: Column | None = None"


def module(task: Task) -> str:
    metrics = [metric for metric in BY_TASK[task].values() if metric.has_expression]
    names = "".join(f'    "{name}",\n' for name in sorted(metric.name for metric in metrics))
    imports = "lazy from polars_imb.engines.native.inputs import Column\n"
    if task.startswith("multi"):
        imports = f"{_LABEL}lazy from polars_imb.engines.native.classes import ByClass, expression\n{imports}"
    else:
        own = f"lazy from polars_imb.engines.native.{task} import expression\n"
        imports = _LABEL + own + imports if task == "binary" else imports + own
    head = f'''\
"""{task.title()} metrics. Generated from the registry by `python -m polars_imb.generate`."""

lazy import polars as pl

{imports}
__all__ = [
{names}]
'''
    return "\n\n".join([head, *map(_function, metrics)])


def _signature(metric: Metric) -> tuple[list[str], list[str], list[str]]:
    """The columns, the keywords beyond the formula's, and what to say of them."""
    if metric.task == "regression":
        return ["label: Column", "prediction: Column"], [_WEIGHT], []
    if metric.task == "ranking":
        return ["label: Column", "score: Column"], [], []
    positive = "positive: Label | None = None"
    if metric.task == "binary":
        cuts = [
            "best: bool = False" if kind == "best" else f"{kind}: float | None = None" for kind in CUT_KINDS
        ]
        cut = metric.reads == "confusion"
        return (
            ["label: Column", "score: Column"][: 1 + metric.reads_scores],
            [*cuts * cut, _WEIGHT, positive],
            [_CUTS] * cut,
        )
    multilabel = metric.task == "multilabel"
    columns = [
        "label: Column | ByClass" if multilabel else "label: Column",
        "prediction: Column | ByClass" if metric.reads_decisions else "score: ByClass",
    ]
    keywords = ["average: str | None = None", positive] * metric.per_class
    keywords += ["threshold: float | None = None"] * (multilabel and metric.reads_decisions)
    hint = f"{_PER_CLASS} The averages are {', '.join(averages_of(metric))}."
    return columns, [*keywords, _WEIGHT], [hint] * metric.per_class


def _parameter(name: str, default: object) -> str:
    if name in PRICED:
        return f"{name}: {'Column' if name == 'amount' else 'float | Column'}" + (
            "" if default is None else f" = {default}"
        )
    if default is None:
        return f"{name}: {'int' if name == 'k' else 'float'}"
    if default == math.inf:
        return f"{name}: int | None = None"
    return f"{name}: {type(default).__name__} = {default!r}".replace("'", '"')


def _function(metric: Metric) -> str:
    columns, keywords, hints = _signature(metric)
    parameters = [*columns, "*", *(_parameter(*each) for each in metric.parameters.items()), *keywords]
    listed = "".join(f"    {parameter},\n" for parameter in parameters)
    text = "\n\n    ".join("\n    ".join(textwrap.wrap(each, 96)) for each in (metric.summary, *hints))
    ending = "\n    " if "\n" in text else ""
    task = f'"{metric.task}", ' if metric.task.startswith("multi") else ""
    return f'''\
def {metric.name}(
{listed}) -> pl.Expr:
    """{text}{ending}"""
    return expression({task}"{metric.name}", **locals())
'''
