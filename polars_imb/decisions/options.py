"""The options of each analysis, declared once for Python and the command line."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from polars_imb.engines.sources.kinds import Source, Where
from polars_imb.evaluation.options import (
    BinaryOptions,
    Columns,
    FoldOptions,
    MetricOptions,
    PredictionOption,
    RowOptions,
)


@dataclass(frozen=True, kw_only=True)
class CurveOptions(MetricOptions, BinaryOptions):
    """
    Parameters
    ----------
    kind
        Which curve. Any of them also shows the confusion metrics that are named.
    points
        Thin each curve to at most this many. By default it is exact, or with intervals has 100.
    fp
        For the cost curve: the cost of a false positive, or its column.
    fn
        Likewise of a false negative.
    """

    kind: Literal["roc", "pr", "gains", "cost", "thresholds"] = field(kw_only=False)
    points: int | None = None
    fp: float | str | None = None
    fn: float | str | None = None
    interval: Literal["auto", "percentile", "bca"] | None = None


@dataclass(frozen=True, kw_only=True)
class BinOptions:
    """
    Parameters
    ----------
    bins
        The number of bins. Tied scores stay in one, and empty bins are left out.
    strategy
        Bins of equal weight, or of equal width from 0 to 1.
    edges
        The scores at which bins begin, instead of a number of them.
    """

    bins: int = 10
    strategy: Literal["quantile", "uniform"] = "quantile"
    edges: Sequence[float] | None = None


@dataclass(frozen=True, kw_only=True)
class BandOptions(BinOptions, BinaryOptions):
    """
    Parameters
    ----------
    confidence
        The level of the Wilson intervals.
    """

    confidence: float = 0.95


@dataclass(frozen=True, kw_only=True)
class StabilityOptions(BinOptions, RowOptions):
    """
    Parameters
    ----------
    current
        The table to set against the reference.
    current_where
        Use only these of its rows.
    smoothing
        The least share that a bin counts with, so that an empty one does not make the index infinite.
    detail
        Give a row for each bin.
    """

    current: Source = field(kw_only=False)
    current_where: Where = None
    smoothing: float = 1e-4
    detail: bool = False


@dataclass(frozen=True, kw_only=True)
class ThresholdOptions(MetricOptions, BinaryOptions):
    """
    Parameters
    ----------
    goal
        A metric with the cut to find, such as cost(fp=50,fn=5000)@best, recall@precision=0.9 or recall@1%.
    report_on
        Another table on which to judge the threshold.
    report_where
        The rows on which to judge it, of that table or else of this one.
    """

    goal: str = field(kw_only=False)
    report_on: Source | None = None
    report_where: Where = None


@dataclass(frozen=True, kw_only=True)
class CalibrationOptions(BinaryOptions):
    """
    Parameters
    ----------
    method
        A rising line through the observed rates, Platt's sigmoid of the score, or a sigmoid of its log-odds.
    """

    method: Literal["isotonic", "platt", "logit"] = "isotonic"


@dataclass(frozen=True, kw_only=True)
class AuditOptions(FoldOptions, PredictionOption, BinaryOptions):
    """
    Parameters
    ----------
    threshold
        The cut that is in use.
    id
        The columns that name what must not lie in two folds, such as a row's source or its customer.
    train
        The training table, whose ids must not be in this one.
    """

    threshold: float | None = None
    id: Columns | None = None
    train: Source | None = None
