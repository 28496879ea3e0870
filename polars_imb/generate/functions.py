"""The public expression functions, written out so that editors and type checkers see their parameters."""

import textwrap

from polars_imb.metrics.cuts import CUT_KINDS
from polars_imb.metrics.registry import METRICS, Metric

_CUTS = (
    "Give one cut: a `threshold`, the top `k` or `fraction`, a floor on `precision` or `recall`, a cap on "
    "`fpr`, or `best`. Without a cut, `score` holds hard predictions."
)


def module() -> str:
    metrics = [metric for metric in METRICS.values() if metric.needs != "column"]
    names = "".join(f'    "{name}",\n' for name in sorted(metric.name for metric in metrics))
    head = f'''\
"""Metrics as Polars expressions. Generated from the registry by `python -m polars_imb.generate`."""

lazy import polars as pl

from polars_imb.engines.expression import Column, metric_expression
from polars_imb.engines.labels import Label

__all__ = [
{names}]
'''
    return "\n\n".join([head, *map(_function, metrics)])


def _function(metric: Metric) -> str:
    parameters = ["label: Column", *(["score: Column"] if metric.reads_scores else []), "*"]
    for name, default in metric.parameters.items():
        parameters.append(
            f"{name}: float" if default is None else f"{name}: {type(default).__name__} = {default}"
        )
    paragraphs = [metric.summary]
    if metric.reads == "confusion":
        parameters += [
            "best: bool = False" if kind == "best" else f"{kind}: float | None = None" for kind in CUT_KINDS
        ]
        paragraphs.append(_CUTS)
    parameters += ["weight: Column | None = None", "positive: Label | None = None"]
    listed = "".join(f"    {parameter},\n" for parameter in parameters)
    text = "\n\n    ".join("\n    ".join(textwrap.wrap(each, 96)) for each in paragraphs)
    ending = "\n    " if "\n" in text else ""
    return f'''\
def {metric.name}(
{listed}) -> pl.Expr:
    """{text}{ending}"""
    return metric_expression("{metric.name}", **locals())
'''
