"""Exact, weighted, per-segment model metrics with honest intervals, as Polars expressions and DuckDB SQL."""

from polars_imb.decisions.audit import audit
from polars_imb.decisions.bands import bands, reliability
from polars_imb.decisions.calibrating import calibrate
from polars_imb.decisions.calibrator import Calibrator, prior_shift
from polars_imb.decisions.curves import curve
from polars_imb.decisions.splitting import class_weights, stratified_folds, undersample
from polars_imb.decisions.stability import psi
from polars_imb.decisions.thresholds import break_even, choose_threshold
from polars_imb.engines.databases.stored import query, table
from polars_imb.engines.sql.install import install_macros
from polars_imb.errors import InputError
from polars_imb.evaluation.compare import compare
from polars_imb.evaluation.confusion_matrix import confusion_matrix
from polars_imb.evaluation.evaluate import evaluate
from polars_imb.expressions import binary, multiclass, multilabel, ranking, regression
from polars_imb.expressions.binary import *  # noqa: F403
from polars_imb.expressions.regression import *  # noqa: F403
from polars_imb.intervals.row_bootstrap import bootstrap, percentile_intervals
from polars_imb.jobs.run import run
from polars_imb.reporting.report import plot, report
from polars_imb.standalone.to_sql import to_sql

__all__ = [
    "Calibrator",
    "InputError",
    "audit",
    "bands",
    "bootstrap",
    "break_even",
    "calibrate",
    "choose_threshold",
    "class_weights",
    "compare",
    "confusion_matrix",
    "curve",
    "evaluate",
    "install_macros",
    "multiclass",
    "multilabel",
    "percentile_intervals",
    "plot",
    "prior_shift",
    "psi",
    "query",
    "ranking",
    "regression",
    "reliability",
    "report",
    "run",
    "stratified_folds",
    "table",
    "to_sql",
    "undersample",
]
__all__ += binary.__all__
__all__ += regression.__all__
