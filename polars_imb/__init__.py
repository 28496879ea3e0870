"""Exact, weighted, per-segment model metrics with honest intervals, as Polars expressions and DuckDB SQL."""

from polars_imb.engines.sql.install import install_macros
from polars_imb.errors import InputError
from polars_imb.evaluation.compare import compare
from polars_imb.evaluation.confusion_matrix import confusion_matrix
from polars_imb.evaluation.evaluate import evaluate
from polars_imb.expressions import binary, multiclass, multilabel, ranking, regression
from polars_imb.expressions.binary import *  # noqa: F403
from polars_imb.expressions.regression import *  # noqa: F403
from polars_imb.intervals.row_bootstrap import bootstrap, percentile_intervals

__all__ = [
    "InputError",
    "bootstrap",
    "compare",
    "confusion_matrix",
    "evaluate",
    "install_macros",
    "multiclass",
    "multilabel",
    "percentile_intervals",
    "ranking",
    "regression",
]
__all__ += binary.__all__
__all__ += regression.__all__
