"""Reads labels and thresholds where the columns' types are not known."""

lazy import polars as pl

from polars_imb.engines.labels import PLAIN_NAMES, Label, class_keys
from polars_imb.engines.precision import narrowed
from polars_imb.engines.sql.query import select
from polars_imb.metrics.algebra import Value, text, where
from polars_imb.metrics.dialects import dialect
from polars_imb.metrics.sql_value import Sql, literal, spelled
from polars_imb.standalone.script import Script

_YES, _NO = ("1", "1.0", "true", "yes"), ("0", "0.0", "-1", "-1.0", "false", "no")


def word(column: str) -> str:
    """Null where the label is missing."""
    return f"nullif(nullif(lower(trim({text(Sql(column))})), ''), 'nan')"


def class_of(column: str) -> str:
    return f"regexp_replace({word(column)}, '^(-?[0-9]+)[.]0+$', {literal(dialect.get().first_group)})"


def is_positive(script: Script, name: str, positive: Label | None, label: str | None = None) -> str:
    """Of a column of labels, or of hard predictions that must be spelled as the `label` is."""
    columns = script.study.need("label", [name, label if positive is not None else None])
    [key] = [None] if positive is None else class_keys([positive])
    wanted = (
        _YES
        if key is None
        else next((each for each in (_YES[:3], (*_NO[:2], "false")) if key in each), (key, f"{key}.0"))
    )
    words = "\nUNION\n".join(f"SELECT DISTINCT {word(each)} AS word FROM {script.source}" for each in columns)
    others = script.query.add(
        "others", select(["word"], script.query.add("words", words), where=f"word NOT IN ({_listed(wanted)})")
    )
    if positive is None:
        script.refuse(
            others,
            f"word NOT IN ({_listed(_NO)})",
            "word",
            f"{name} must be {PLAIN_NAMES}, or have positive named",
        )
    counted = script.query.add("size", select(["count(*) AS size", "max(word) AS word"], others))
    script.refuse(counted, "size > 1", "word", f"{name} must hold the positive class and one other")
    return f"({word(columns[0])} IN ({_listed(wanted)}))"


def threshold_for(column: str, threshold: float) -> Value:
    """In the column's own type."""
    single = narrowed(threshold, pl.Float32())
    return (
        threshold
        if single == threshold
        else where(spelled(dialect.get().is_single, Sql(column)), single, threshold)
    )


def _listed(words: tuple[str, ...]) -> str:
    return ", ".join(str(literal(each)) for each in words)
