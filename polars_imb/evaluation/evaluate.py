"""Many metrics from one reduction, by segment, with intervals."""

from collections.abc import Iterator

lazy import numpy as np
lazy import polars as pl

from polars_imb.evaluation import result
from polars_imb.evaluation.estimates import Estimates, interval_notes, with_intervals
from polars_imb.evaluation.options import Options, Sources, taking
from polars_imb.evaluation.study import Study
from polars_imb.evaluation.tasks import task_of

COLUMNS = (
    "model", "metric", "class", "estimate", "lower", "upper", "method", "threshold",
    "n", "positives", "dropped", "total_weight", "note",
)  # fmt: skip


@taking(Options)
def evaluate(source: Sources, options: Options) -> pl.DataFrame:
    """Evaluates scores or predictions against labels: one row for each segment, model and metric.

    The source is a Polars or pandas frame, an Arrow table or stream, a DuckDB relation, or a path, glob or
    folder of Parquet, CSV, NDJSON or IPC files. Bad input raises `InputError`.
    """
    study = Study(options)
    task, tables = task_of(study, source), []
    with task.open() as evaluator:
        for grouping in study.groupings:
            findings: dict[tuple[int, int], result.Finding] = {}
            for model, name in enumerate(task.models):
                for found in evaluator.estimates([model], grouping):
                    findings |= {
                        (model, order): finding for order, finding in _findings(options, found, name)
                    }
            keys = result.typed_keys(found.keys, evaluator.untyped)
            ordered = [findings[key] for key in sorted(findings)]
            tables.append(
                result.lay_out(keys, grouping, ordered, COLUMNS, result.order_of(keys, evaluator.untyped))
            )
    return result.joined(tables)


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
