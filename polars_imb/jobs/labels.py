"""Attaches labels that arrive later, from a table of their own."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from polars_imb.engines.labels import PLAIN_PAIRS, WHOLE_FLOAT, class_key, word
from polars_imb.engines.sources.needs import Need
from polars_imb.engines.sources.scanned import scan
from polars_imb.errors import InputError, listed
from polars_imb.jobs.file import Labels
from polars_imb.jobs.periods import Window, with_times


def known_labels(
    labels: Labels, source: str, keys: Sequence[Need], label: Need, window: Window | None, *, check: bool
) -> pl.DataFrame:
    """One row for each key that had a label by the time of the run."""
    needs = [
        *keys,
        replace(label, optional=labels.positives_only),
        *([Need(labels.time, "key", "known")] if labels.time else []),
    ]
    rows, aliases = scan(source, needs, head_only=check).rows.lazy(), [key.alias for key in keys]
    if labels.time and window:
        rows = with_times(rows, "known", labels.time, window.time.format)
        known, dtype = pl.col("known"), rows.collect_schema()["known"]
        if undated := rows.select(known.null_count()).collect().item():
            raise InputError(
                f"{undated:,} labels have no {labels.time!r}, so it is unknown whether they had arrived."
            )
        rows = rows.filter(known < window.stored(window.as_of, dtype, labels.time))
    if labels.positives_only:
        if label.alias in rows.collect_schema():
            words = (
                rows.select(word(pl.col(label.alias).unique()).drop_nulls().unique()).collect().to_series()
            )
            if len(words) > 1 or words.is_in([no for _, no in PLAIN_PAIRS]).any():
                raise InputError(
                    f"The labels are said to be positives_only, but their column {label.name!r} holds "
                    "others too."
                )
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
    aliases = [key.alias for key in keys]
    rows, known = _alike(rows, known, aliases)
    rows = rows.join(known.lazy(), aliases, "left")
    if not positives_only:
        return rows
    # A row without a key could never have been reported, so it is not known to be negative.
    keyed = pl.all_horizontal(pl.col(aliases).is_not_null())
    return rows.with_columns(pl.when(keyed).then(pl.col(label.alias).is_not_null()).alias(label.alias))


def check_match(
    window: pl.LazyFrame, everything: pl.LazyFrame, known: pl.DataFrame, keys: Sequence[Need]
) -> None:
    """Keys that are spelled differently would make every row negative. A quiet window is no sign of that."""
    aliases = [key.alias for key in keys]
    for rows in (window, everything):
        own, listed_keys = _alike(rows.select(aliases), known, aliases)
        if known.is_empty() or own.join(listed_keys.lazy(), aliases, "semi").head(1).collect().height:
            return
    raise InputError(
        f"None of the {known.height:,} labels matches a row by {listed(key.name for key in keys)}. "
        f"Their keys look like {listed(known.head(3).select(aliases).rows())}."
    )


def _alike(rows: pl.LazyFrame, known: pl.DataFrame, keys: Sequence[str]) -> tuple[pl.LazyFrame, pl.DataFrame]:
    """Keys of two types are matched as text."""
    schema = rows.collect_schema()
    for key in (key for key in keys if schema[key] != known.schema[key]):
        as_text = pl.col(key).cast(pl.String).str.replace(*WHOLE_FLOAT)
        rows, known = rows.with_columns(as_text), known.with_columns(as_text).unique(keys)
    return rows, known
