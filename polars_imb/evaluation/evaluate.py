"""Many metrics from one reduction, by segment, with intervals."""

from collections.abc import Iterator

lazy import polars as pl

from polars_imb.engines.sources.opening import Source, open_source
from polars_imb.evaluation import result
from polars_imb.evaluation.checks import CheckedColumns
from polars_imb.evaluation.estimates import Estimates, estimate
from polars_imb.evaluation.options import Options, taking
from polars_imb.evaluation.study import Study

COLUMNS = (
    "model", "metric", "class", "estimate", "lower", "upper", "method", "threshold",
    "n", "positives", "dropped", "total_weight", "note",
)  # fmt: skip


@taking(Options)
def evaluate(source: Source, options: Options) -> pl.DataFrame:
    """Evaluates scores or predictions against labels: one row for each segment, model and metric.

    The source is a Polars or pandas frame, an Arrow table or stream, a DuckDB relation, or a path, glob or
    folder of Parquet, CSV, NDJSON or IPC files. Bad input raises `InputError`.
    """
    study = Study(options)
    tables = []
    with open_source(source, study.needs.all, options.engine) as opened:
        columns = CheckedColumns(opened.engine, study)
        for grouping in study.groupings:
            findings: dict[tuple[int, int], result.Finding] = {}
            for model, name in enumerate(study.models):
                for part in study.parts:
                    found = estimate(study, columns, part, [model], grouping)
                    findings |= {(model, order): finding for order, finding in _findings(found, name)}
            keys = result.typed_keys(found.view.keys, opened.untyped)
            ordered = [findings[key] for key in sorted(findings)]
            tables.append(
                result.lay_out(keys, grouping, ordered, COLUMNS, result.order_of(keys, opened.untyped))
            )
    return result.joined(tables)


def _findings(found: Estimates, model: str | None) -> Iterator[tuple[int, result.Finding]]:
    counts = {column.name: column.to_numpy() for column in found.view.counts}
    for number, (asked, interval) in enumerate(zip(found.asked, found.intervals(), strict=True)):
        value = found.values[0, number]
        yield (
            asked.order,
            {
                "model": model,
                "metric": asked.spelling,
                "estimate": value,
                "threshold": found.threshold(0, number),
                "note": found.notes(number) + found.interval_notes(interval, value),
                **result.interval_columns(interval, value),
                **counts,
            },
        )
