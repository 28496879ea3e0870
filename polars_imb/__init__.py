"""Exact, weighted, per-segment model metrics with honest intervals, as Polars expressions and DuckDB SQL."""

from polars_imb import expressions
from polars_imb.engines.sql.install import install_macros
from polars_imb.errors import InputError
from polars_imb.evaluation.compare import compare
from polars_imb.evaluation.evaluate import evaluate
from polars_imb.expressions import *  # noqa: F403
from polars_imb.intervals.row_bootstrap import bootstrap, percentile_intervals

__all__ = ["InputError", "bootstrap", "compare", "evaluate", "install_macros", "percentile_intervals"]
__all__ += expressions.__all__
