"""The rows of one evaluation: those of its mature periods, with their labels."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_imb.engines.sources import filters
from polars_imb.engines.sources.names import folded, typed_keys
from polars_imb.engines.sources.needs import Need
from polars_imb.engines.sources.scanned import scan
from polars_imb.errors import InputError
from polars_imb.evaluation.study import names
from polars_imb.jobs.file import Evaluation
from polars_imb.jobs.labels import check_match, known_labels, with_labels
from polars_imb.jobs.periods import Window, with_times
from polars_imb.jobs.places import Places
from polars_imb.reporting.sections import Coverage

PERIOD = "period"


@dataclass(frozen=True)
class Prepared:
    rows: pl.DataFrame
    coverage: Coverage


def prepare(
    evaluation: Evaluation, wanted: Sequence[Need], places: Places, as_of: datetime.datetime, *, check: bool
) -> Prepared:
    """`wanted` are the columns that the metrics need. With `check`, no row is read."""
    time, labels, where = evaluation.time, evaluation.labels, evaluation.options.get("where")
    if not isinstance(evaluation.source, str):
        raise InputError("Time and labels need one source, not several runs.")
    if time and evaluation.options.get("qrels") and evaluation.options.get("missing_queries") != "skip":
        raise InputError(
            'With time, judged queries of other periods would score 0. Set missing_queries = "skip".'
        )
    window = Window.of(time, as_of, (labels and labels.maturity_days) or 0) if time else None
    # One column may be needed as a key and as a value, and is then read as the value.
    by_name = {folded(need.name): need for need in sorted(wanted, key=lambda need: need.kind != "key")}
    by_name.pop(PERIOD if time else "", None)
    label = by_name.pop(folded(str(evaluation.options.get("label"))), None) if labels else None
    if labels and label is None:
        raise InputError("With labels, the key label names the one column that they fill.")
    keys = [
        Need(name, "key", f"key{at}") for at, name in enumerate(names("key", labels.key) if labels else [])
    ]
    needs = [*by_name.values(), *keys, *([Need(time.column, "key", "when")] if time else [])]
    scanned = scan(places.source(evaluation.source), needs + filters.needs_of(where or None), head_only=check)
    rows = everything = scanned.rows.lazy()
    untyped = scanned.untyped
    if window:
        rows = _within(with_times(rows, "when", window.time.column, window.time.format), window)
    if labels and label:
        known = known_labels(labels, places.source(labels.source), keys, label, window, check=check)
        check_match(rows, everything, known, keys)
        rows = with_labels(rows, known, keys, label, positives_only=labels.positives_only)
    table = rows.drop([key.alias for key in keys]).collect()
    read = table.height
    table = filters.filtered(table, where, untyped) if where and not check else table
    coverage = Coverage(read=read, filtered=read - table.height)
    if window:
        mature = table[PERIOD] < window.mature_end
        waiting, undated = table.filter(~mature), mature.null_count()
        last = window.mature_end - datetime.timedelta(1)
        coverage = replace(
            coverage,
            first=window.start,
            last=last,
            undated=undated,
            immature=waiting.height,
            immature_periods=waiting[PERIOD].n_unique(),
        )
        table = table if mature.all(ignore_nulls=False) else table.filter(mature)
        present = set(table[PERIOD].unique())
        coverage = replace(
            coverage, empty_periods=[day for day in window.starts if day <= last and day not in present]
        )
        if table.is_empty() and not check:
            raise InputError(f"No row lies from {window.start} to {last}. {coverage.sentence()}")
    if label:
        coverage = replace(coverage, unlabelled=table[label.alias].null_count())
    kept = {
        need.alias: need.name
        for need in (*by_name.values(), *([label] if label else []))
        if need.alias in table
    }
    plain = {need.alias for need in by_name.values() if need.kind == "key" and need.alias.startswith("c")}
    table = typed_keys(table[[*kept, *[PERIOD] * bool(time)]], untyped & plain)
    # In one chunk, NumPy reads a column without copying it for each grouping and model.
    return Prepared(table.rename(kept).rechunk(), coverage)


def _within(rows: pl.LazyFrame, window: Window) -> pl.LazyFrame:
    """Rows without a time are kept, to be counted."""
    when, dtype, name = pl.col("when"), rows.collect_schema()["when"], window.time.column
    start, end = (window.stored(day, dtype, name) for day in (window.start, window.end))
    inside = rows.filter(when.is_between(start, end, "left") | when.is_null())
    return inside.with_columns(window.period_of("when", dtype, name).alias(PERIOD)).drop("when")
