"""The options of `evaluate` and `compare`, declared once for Python and the command line."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Concatenate, Literal

lazy import polars as pl

from polars_imb.engines.sources.opening import Source

type Columns = str | Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Options:
    """
    Parameters
    ----------
    label
        The column of true outcomes.
    score
        The column of scores, or one for each model.
    prediction
        The column of hard predictions, or one for each model.
    by
        Segments: a column, several (crossed), or a list of such lists, where [] is the whole table.
    metrics
        Spellings such as roc_auc, precision@100 or cost(fp=50,fn=5000)@best.
    weight
        The column of sampling weights.
    positive
        The positive label. Not needed for Boolean, 0/1, -1/1, true/false or yes/no.
    threshold
        The cut for metrics that name none.
    higher_is_positive
        Whether higher scores point to the positive class. If not, thresholds flag scores at or below them.
    interval
        How intervals are made.
    replicates
        The number of bootstrap replicates.
    confidence
        The intervals' level.
    seed
        Fixes the bootstrap's draws.
    strata
        Columns within which rows are resampled. Name the label to keep the class counts fixed.
    cluster
        The column whose groups of rows are resampled whole, such as a card or a user.
    task
        The kind of problem.
    engine
        Where the rows are reduced. With auto, DuckDB relations stay in DuckDB and all else goes to Polars.
    """

    label: str | None = None
    score: Columns | None = None
    prediction: Columns | None = None
    by: Columns | Sequence[Columns] | None = None
    metrics: Columns | None = None
    weight: str | None = None
    positive: str | int | float | bool | None = None
    threshold: float | None = None
    higher_is_positive: bool = True
    interval: Literal["auto", "percentile", "bca", "analytic"] | None = "auto"
    replicates: int = 2000
    confidence: float = 0.95
    seed: int = 0
    strata: Columns | None = None
    cluster: str | None = None
    task: Literal["binary"] = "binary"
    engine: Literal["auto", "polars", "duckdb"] = "auto"


@dataclass(frozen=True, kw_only=True)
class CompareOptions(Options):
    __doc__ = f"""{Options.__doc__}baseline
    The model, or the arm, that the others are set against. By default the first.
arm
    Compare separate rows instead of models: the values of this column.
"""

    baseline: str | int | float | bool | None = None
    arm: str | None = None


def taking[**Keywords, Given](
    options: Callable[Keywords, Given],
) -> Callable[
    [Callable[[Source, Given], pl.DataFrame]], Callable[Concatenate[Source, Keywords], pl.DataFrame]
]:
    """Gives a function of (source, options) the options as keywords, for type checkers and for help()."""

    def decorate(run: Callable[[Source, Given], pl.DataFrame]) -> Any:
        @functools.wraps(run)
        def with_keywords(source: Source, *extra: Keywords.args, **keywords: Keywords.kwargs) -> pl.DataFrame:
            return run(source, options(*extra, **keywords))

        source = inspect.Parameter("source", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        signature = inspect.Signature([source, *inspect.signature(options).parameters.values()])
        vars(with_keywords)["__signature__"] = signature
        with_keywords.__doc__ = f"{run.__doc__}\n{options.__doc__}"
        return with_keywords

    return decorate
