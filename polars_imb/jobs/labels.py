"""Attaches labels that arrive later, from a table of their own."""

from collections.abc import Sequence

import polars as pl

from polars_imb.engines.labels import WHOLE_FLOAT, class_key, word
from polars_imb.engines.sources.needs import Need
from polars_imb.engines.sources.opening import scan_source
from polars_imb.errors import InputError, listed
from polars_imb.jobs.file import Labels
from polars_imb.jobs.periods import Window, with_times


def known_labels(
    labels: Labels, source: str, keys: Sequence[Need], label: Need, window: Window | None, *, check: bool
) -> pl.DataFrame:
    """One row for each key that had a label by the time of the run."""
    needs = [
        *keys,
        *([] if labels.positives_only else [label]),
        *([Need(labels.time, "key", "known")] if labels.time else []),
    ]
    rows, aliases = scan_source(source, needs, head_only=check)[0], [key.alias for key in keys]
    if labels.time and window:
        rows = with_times(rows, "known", labels.time, window.time.format)
        known, dtype = pl.col("known"), rows.collect_schema()["known"]
        if undated := rows.select(known.null_count()).collect().item():
            raise InputError(
                f"{undated:,} labels have no {labels.time!r}, so it is unknown whether they had arrived."
            )
        rows = rows.filter(known < window.stored(window.as_of, dtype, labels.time))
    if labels.positives_only:
        return (
            rows.select(aliases).drop_nulls().unique().with_columns(pl.lit(True).alias(label.alias)).collect()
        )
    table = rows.select(*aliases, label.alias).drop_nulls().collect()
    spelled = pl.col(label.alias)
    if table.schema[label.alias] == pl.String:
        spelled = word(spelled) if label.kind == "label" else class_key(spelled)
    table = table.with_columns(spelled=spelled).drop_nulls().drop_nans()
    distinct = table.unique([*aliases, "spelled"], maintain_order=True)
    if (torn := distinct.filter(pl.struct(aliases).is_duplicated())).height:
        raise InputError(
            f"The labels conflict for {listed(key.name for key in keys)}: "
            f"{listed(torn.sort(aliases).select(*aliases, label.alias).rows())}. "
            "Keep one label for each."
        )
    return distinct.drop("spelled")


def with_labels(
    rows: pl.LazyFrame, known: pl.DataFrame, keys: Sequence[Need], label: Need, *, positives_only: bool
) -> pl.LazyFrame:
    aliases, schema = [key.alias for key in keys], rows.collect_schema()
    for alias in (alias for alias in aliases if schema[alias] != known.schema[alias]):
        as_text = pl.col(alias).cast(pl.String).str.replace(*WHOLE_FLOAT)
        rows, known = rows.with_columns(as_text), known.with_columns(as_text).unique(aliases)
    rows = rows.join(known.lazy(), aliases, "left")
    if not positives_only:
        return rows
    # A row without a key could never have been reported, so it is not known to be negative.
    keyed = pl.all_horizontal(pl.col(aliases).is_not_null())
    return rows.with_columns(pl.when(keyed).then(pl.col(label.alias).is_not_null()).alias(label.alias))
