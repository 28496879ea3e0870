"""Many metrics from one reduction, by segment, with intervals."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

lazy import numpy as np
lazy import polars as pl

from polars_imb.errors import InputError
from polars_imb.evaluation.options import EvaluateOptions, Options, Sources, taking
lazy from polars_imb.evaluation import result
lazy from polars_imb.evaluation.estimates import Estimates, Evaluator, interval_notes, with_intervals
lazy from polars_imb.evaluation.study import Study
lazy from polars_imb.evaluation.tasks import task_of

COLUMNS = (
    "model", "metric", "class", "estimate", "lower", "upper", "method", "threshold",
    "n", "positives", "dropped", "total_weight", "note",
)  # fmt: skip


@taking(EvaluateOptions)
def evaluate(source: Sources, options: EvaluateOptions) -> pl.DataFrame:
    """Evaluates scores or predictions against labels: one row for each segment, model and metric.

    The source is a Polars, pandas or Spark frame, an Arrow table or stream, a DuckDB relation, what `table`
    or `query` names, or a path, glob, folder or URL of files. Bad input raises `InputError`.
    """
    study = Study(options, options.fold, options.repeat)
    if options.fold is not None and any(options.fold in grouping for grouping in study.groupings):
        raise InputError(f"{options.fold!r} is the fold, so it cannot be in by as well.")
    task, tables = task_of(study, source), []
    with task.open() as evaluator:
        for by in study.groupings:
            grouping = [*by, *([options.repeat] if options.repeat and options.repeat not in by else [])]
            table = table_of(options, evaluator, task.models, grouping)
            if options.fold is not None:
                by_fold = table_of(options, evaluator, task.models, [*grouping, options.fold], bare=True)
                table = _beside_folds(
                    table, by_fold, [*table.columns[: len(grouping)], "model", "metric", "class"]
                )
            tables.append(table)
    return result.joined(tables)


def table_of(
    options: Options,
    evaluator: Evaluator,
    models: Sequence[str | None],
    grouping: Sequence[str],
    *,
    bare: bool = False,
) -> pl.DataFrame:
    findings: dict[tuple[int, int], result.Finding] = {}
    for model, name in enumerate(models):
        for found in evaluator.estimates([model], grouping):
            wanted = replace(found, intervals=None) if bare else found
            findings |= {(model, order): finding for order, finding in _findings(options, wanted, name)}
    return result.in_order(found.keys, evaluator.untyped, grouping, findings, COLUMNS)


def _beside_folds(pooled: pl.DataFrame, by_fold: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    value = pl.col("estimate")
    spread = by_fold.group_by(keys).agg(
        fold_mean=value.mean(), fold_std=value.std(), folds=value.count().cast(pl.Int64)
    )
    return pooled.join(spread, keys, "left", nulls_equal=True, maintain_order="left")


def _findings(options: Options, found: Estimates, model: str | None) -> Iterator[tuple[int, result.Finding]]:
    for one, interval in with_intervals(found, None):
        value = one.values[0]
        yield (
            one.asked.order,
            {
                "model": model,
                "metric": one.asked.spelling,
                "class": result.Texts.by_line(one.classes),
                "estimate": value,
                "threshold": np.full(1, np.nan) if one.threshold is None else one.threshold,
                "note": one.notes + interval_notes(found, one, interval, value, options.interval),
                **result.interval_columns(interval, value),
                **one.counts,
            },
        )
