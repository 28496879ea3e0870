"""Results over time, as one Parquet file in a fixed form. It is only ever replaced whole."""

import io
from pathlib import Path

import filelock
import polars as pl

from polars_imb.errors import InputError
from polars_imb.presentation import cells
from polars_imb.saving import remove_unfinished, replace_file

VERSION = 1
_TEXT, _COUNT, _NUMBER = pl.String(), pl.Int64(), pl.Float64()
SCHEMA = pl.Schema(
    {"format_version": _COUNT}
    | dict.fromkeys(["job", "evaluation", "kind", "scope"], _TEXT)
    | dict.fromkeys(["as_of", "period"], pl.Date())
    | dict.fromkeys(["grouping", "segment", "model", "baseline", "metric", "class"], _TEXT)
    | dict.fromkeys(["estimate", "baseline_estimate", "difference", "lower", "upper", "threshold"], _NUMBER)
    | dict.fromkeys(["p_value", "p_adjusted", "fold_mean", "fold_std", "total_weight", "value"], _NUMBER)
    | dict.fromkeys(["n", "baseline_n", "positives", "baseline_positives", "dropped", "folds"], _COUNT)
    | dict.fromkeys(["method", "verdict", "gate", "status", "note", "settings_hash", "versions"], _TEXT)
    | dict.fromkeys(["seed", "rows_read", "rows_dropped"], _COUNT)
    | {"run_at": pl.Datetime("us", "UTC")}
)
_WAIT = 600  # seconds, for another run to finish writing


def as_history(found: pl.DataFrame, kind: str, period: str | None) -> pl.DataFrame:
    """From a result of `evaluate` or `compare`. A segment becomes a JSON object of texts, without its
    period."""
    keys = found.columns[: found.columns.index("grouping")]
    parts = []
    for (grouping,), rows in found.group_by("grouping", maintain_order=True):
        own = cells.grouped_keys(keys, str(grouping))
        named = [pl.col(key).cast(pl.String) for key in own if key != period]
        parts.append(
            rows.select(
                pl.selectors.all() - pl.selectors.by_name(keys),
                kind=pl.lit(kind),
                scope=pl.lit("period" if period in own else "window"),
                period=period if period in own else None,
                segment=pl.struct(named).struct.json_encode() if named else pl.lit("{}"),
            )
        )
    return in_form(pl.concat(parts, how="vertical_relaxed"))


def in_form(rows: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([SCHEMA.to_frame(), rows], how="diagonal_relaxed").cast(SCHEMA)


def read_history(path: Path) -> pl.DataFrame:
    if not path.exists():
        return SCHEMA.to_frame()
    try:
        stored = pl.read_parquet(path.read_bytes())
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"Cannot read the history {str(path)!r}, so it is left as it is: {error}") from None
    if stored.schema != SCHEMA or (stored["format_version"] != VERSION).any():
        raise InputError(
            f"{str(path)!r} is not a history of version {VERSION}, so it is left as it is. A later "
            "release may read it."
        )
    return stored


def store(path: Path, rows: pl.DataFrame) -> None:
    """Replaces the periods that these rows are of, and the window of their day."""
    own, day = (
        ["job", "evaluation", "scope", "day"],
        pl.when(scope="period").then("period").otherwise("as_of").alias("day"),
    )
    with filelock.FileLock(path.resolve().with_name(f".{path.name}.lock"), timeout=_WAIT):
        remove_unfinished(path)
        stored = read_history(path).with_columns(day)
        kept = stored.join(rows.with_columns(day), own, "anti", maintain_order="left").drop("day")
        pl.concat([kept, rows]).write_parquet(content := io.BytesIO())
        replace_file(path, content.getvalue())
