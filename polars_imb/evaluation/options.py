"""The options of `evaluate` and `compare`, declared once for Python and the command line."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Concatenate, Literal

lazy import polars as pl

from polars_imb.engines.sources.opening import Source

type Columns = str | Sequence[str]
type Sources = Source | Sequence[Source] | Mapping[str, Source]  # several are runs of a ranking
type ByClass = Mapping[Any, str] | Sequence[str]
type Models = Columns | ByClass | Sequence[ByClass] | Mapping[str, ByClass]

# The options that only some tasks have.
TASKS_OF_OPTION: frozendict[str, tuple[str, ...]] = frozendict(
    score=("binary", "ranking", "multiclass", "multilabel"),
    prediction=("binary", "regression", "multiclass", "multilabel"),
    positive=("binary",),
    threshold=("binary", "multilabel"),
    higher_is_positive=("binary", "ranking"),
) | dict.fromkeys(
    ("query", "item", "rank", "qrels", "queries", "relevance", "convention", "missing_queries"), ("ranking",)
)


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """
    Parameters
    ----------
    label
        The column of true outcomes. For multilabel, a list column or indicator columns.
    score
        The column of scores, or one for each model. With many classes, {class: column}.
    prediction
        The column of hard predictions or predicted values, or one for each model.
    by
        Segments: a column, several (crossed), or a list of such lists, where [] is the whole table.
    weight
        The column of sampling weights.
    engine
        Where the rows are reduced. With auto, DuckDB relations stay in DuckDB and all else goes to Polars.
    """

    label: str | ByClass | None = None
    score: Models | None = None
    prediction: Models | None = None
    by: Columns | Sequence[Columns] | None = None
    weight: str | None = None
    engine: Literal["auto", "polars", "duckdb"] = "auto"


@dataclass(frozen=True, kw_only=True)
class MatrixOptions(TableOptions):
    """
    Parameters
    ----------
    normalize
        Give shares of each true class, of each predicted class, or of all rows.
    """

    normalize: Literal["true", "predicted", "all"] | None = None


@dataclass(frozen=True, kw_only=True)
class Options(TableOptions):
    """
    Parameters
    ----------
    metrics
        Spellings such as roc_auc, precision@100 or cost(fp=50,fn=5000)@best.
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
    query
        Ranking: the column that names the query, or several that do so together.
    item
        Ranking: the column that names the item.
    rank
        Ranking: a column of ranks to use instead of a score, or one for each model.
    qrels
        Ranking: a separate table of judgments, or a TREC file.
    queries
        Ranking: a table with a row for each query, holding its segments or weight.
    relevance
        Ranking: the least grade that is relevant, for metrics that name none. By default any above 0.
    convention
        Ranking: trec gives linear gain, and breaks ties by item id.
    missing_queries
        Ranking: whether a judged query without results scores zero (the default), or is skipped.
    """

    metrics: Columns | None = None
    positive: str | int | float | bool | None = None
    threshold: float | None = None
    higher_is_positive: bool = True
    interval: Literal["auto", "percentile", "bca", "analytic"] | None = "auto"
    replicates: int = 2000
    confidence: float = 0.95
    seed: int = 0
    strata: Columns | None = None
    cluster: str | None = None
    task: Literal["binary", "multiclass", "multilabel", "regression", "ranking"] = "binary"
    query: Columns | None = None
    item: str | None = None
    rank: Columns | None = None
    qrels: Source | None = None
    queries: Source | None = None
    relevance: float | None = None
    convention: Literal["trec"] | None = None
    missing_queries: Literal["zero", "skip"] | None = None


@dataclass(frozen=True, kw_only=True)
class CompareOptions(Options):
    """
    Parameters
    ----------
    baseline
        The model, or the arm, that the others are set against. By default the first.
    arm
        Compare separate rows instead of models: the values of this column.
    """

    baseline: str | int | float | bool | None = None
    arm: str | None = None


def described(options: Any) -> str:
    """The docstrings of a class of options and of its bases, as one list of parameters."""
    heading = "Parameters\n----------\n"
    own = (inspect.cleandoc(each.__doc__).removeprefix(heading) for each in reversed(options.__mro__[:-1]))
    return heading + "\n".join(own)


def taking[**Keywords, Given](
    options: Callable[Keywords, Given],
) -> Callable[[Callable[[Any, Given], pl.DataFrame]], Callable[Concatenate[Sources, Keywords], pl.DataFrame]]:
    """Gives a function of (source, options) the options as keywords, for type checkers and for help()."""

    def decorate(run: Callable[[Source, Given], pl.DataFrame]) -> Any:
        @functools.wraps(run)
        def with_keywords(source: Source, *extra: Keywords.args, **keywords: Keywords.kwargs) -> pl.DataFrame:
            return run(source, options(*extra, **keywords))

        source = inspect.Parameter("source", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        signature = inspect.Signature([source, *inspect.signature(options).parameters.values()])
        vars(with_keywords)["__signature__"] = signature
        with_keywords.__doc__ = f"{run.__doc__}\n{described(options)}"
        return with_keywords

    return decorate
