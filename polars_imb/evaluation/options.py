"""The options of `evaluate` and `compare`, declared once for Python and the command line."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Concatenate, Literal, Protocol

from polars_imb.engines.sources.kinds import Source, Where

type Columns = str | Sequence[str]
type Sources = Source | Sequence[Source] | Mapping[str, Source]  # several are runs of a ranking
type ByClass = Mapping[Any, str] | Sequence[str]
type Models = Columns | ByClass | Sequence[ByClass] | Mapping[str, ByClass]

# The options that only some tasks have.
TASKS_OF_OPTION: frozendict[str, tuple[str, ...]] = frozendict(
    score=("binary", "ranking", "multiclass", "multilabel"),
    prediction=("binary", "regression", "multiclass", "multilabel"),
    positive=("binary",),
    amount=("binary",),
    prevalence=("binary",),
    per=("binary",),
    threshold=("binary", "multilabel"),
    higher_is_positive=("binary", "ranking"),
) | dict.fromkeys(
    ("query", "item", "rank", "qrels", "queries", "relevance", "convention", "missing_queries"), ("ranking",)
)


@dataclass(frozen=True, kw_only=True)
class RowOptions:
    """
    Parameters
    ----------
    score
        The column of scores, or one for each model. With many classes, {class: column}.
    by
        Segments: a column, several (crossed), or a list of such lists, where [] is the whole table.
    weight
        The column of sampling weights.
    where
        Use only the rows that meet this condition: SQL, or a Polars expression.
    engine
        Where the rows are reduced. With auto, in the database that holds them, or else in Polars if they fit.
    memory_limit
        For DuckDB, which spills the rest to disk; or PostgreSQL's work_mem. Such as 4GB.
    """

    score: Models | None = None
    by: Columns | Sequence[Columns] | None = None
    weight: str | None = None
    where: Where = None
    engine: Literal["auto", "polars", "duckdb"] = "auto"
    memory_limit: str | None = None


@dataclass(frozen=True, kw_only=True)
class LabelOption:
    """
    Parameters
    ----------
    label
        The column of true outcomes. For multilabel, a list column or indicator columns.
    """

    label: str | ByClass | None = None


@dataclass(frozen=True, kw_only=True)
class PredictionOption:
    """
    Parameters
    ----------
    prediction
        The column of hard predictions or predicted values, or one for each model.
    """

    prediction: Models | None = None


@dataclass(frozen=True, kw_only=True)
class BinaryOptions(RowOptions, LabelOption):
    """
    Parameters
    ----------
    positive
        The positive label. Not needed for Boolean, 0/1, -1/1, true/false or yes/no.
    higher_is_positive
        Whether higher scores point to the positive class. If not, thresholds flag scores at or below them.
    """

    positive: str | int | float | bool | None = None
    higher_is_positive: bool = True


@dataclass(frozen=True, kw_only=True)
class MetricOptions:
    """
    Parameters
    ----------
    metrics
        Spellings such as roc_auc, precision@100 or cost(fp=50,fn=5000)@best.
    amount
        The column of each row's money value, for amount_recall.
    prevalence
        Restate the results at this share of positives.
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
    """

    metrics: Columns | None = None
    amount: str | None = None
    prevalence: float | None = None
    interval: Literal["auto", "percentile", "bca", "analytic"] | None = "auto"
    replicates: int = 2000
    confidence: float = 0.95
    seed: int = 0
    strata: Columns | None = None
    cluster: str | None = None


@dataclass(frozen=True, kw_only=True)
class MatrixOptions(PredictionOption, RowOptions, LabelOption):
    """
    Parameters
    ----------
    normalize
        Give shares of each true class, of each predicted class, or of all rows.
    """

    normalize: Literal["true", "predicted", "all"] | None = None


@dataclass(frozen=True, kw_only=True)
class Options(MetricOptions, PredictionOption, BinaryOptions):
    """
    Parameters
    ----------
    threshold
        The cut for metrics that name none.
    per
        Make top cuts within each value of these columns, such as a day, and then pool the counts.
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

    threshold: float | None = None
    per: Columns | None = None
    task: Literal["binary", "multiclass", "multilabel", "regression", "ranking"] = "binary"
    query: Columns | None = None
    item: str | None = None
    rank: Columns | None = None
    qrels: Source | None = None
    queries: Source | None = None
    relevance: float | None = None
    convention: Literal["trec"] | None = None
    missing_queries: Literal["zero", "skip"] | None = None

    @staticmethod
    def sharing(given: object, **changes: Any) -> Options:
        """Those of another analysis's options that `evaluate` has too."""
        return Options(**known_to(Options, vars(given)) | changes)


@dataclass(frozen=True, kw_only=True)
class FoldOptions:
    """
    Parameters
    ----------
    fold
        The column of cross-validation folds, whose out-of-fold rows are pooled.
    repeat
        The column of repeats of the cross-validation, which are never pooled.
    """

    fold: str | None = None
    repeat: str | None = None


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(FoldOptions, Options):
    pass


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


def known_to(options: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """Those that a class of options has."""
    return {each.name: given[each.name] for each in fields(options) if each.name in given}


def described(options: Any) -> str:
    """The docstrings of a class of options and of its bases, as one list of parameters."""
    heading = "Parameters\n----------\n"
    texts = (inspect.cleandoc(each.__doc__) for each in reversed(options.__mro__))
    return heading + "\n".join(text.removeprefix(heading) for text in texts if text.startswith(heading))


class _Decorator[**Keywords, Given](Protocol):
    def __call__[Result](
        self, run: Callable[[Any, Given], Result], /
    ) -> Callable[Concatenate[Sources, Keywords], Result]: ...


def taking[**Keywords, Given](
    options: Callable[Keywords, Given],
) -> _Decorator[Keywords, Given]:
    """Gives a function of (source, options) the options as keywords, for type checkers and for help()."""

    def decorate(run: Callable[[Source, Given], Any]) -> Any:
        @functools.wraps(run)
        def with_keywords(source: Source, *extra: Keywords.args, **keywords: Keywords.kwargs) -> Any:
            return run(source, options(*extra, **keywords))

        source = inspect.Parameter("source", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        signature = inspect.Signature([source, *inspect.signature(options).parameters.values()])
        vars(with_keywords).update(__signature__=signature, options=options)
        with_keywords.__doc__ = f"{run.__doc__}\n{described(options)}"
        return with_keywords

    return decorate
