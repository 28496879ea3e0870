"""Thresholds are compared with scores in the scores' own type."""

from typing import Any

lazy import polars as pl


def narrowed[Thresholds: Any](thresholds: Thresholds, dtype: pl.DataType) -> Thresholds:
    """One or an array. A Float32 0.7 is below 0.7 once widened, so a threshold is rounded alike."""
    if not dtype.is_float() or dtype == pl.Float64:
        return thresholds
    is_one = isinstance(thresholds, int | float)
    found: Any = pl.Series([thresholds] if is_one else thresholds).cast(dtype).cast(pl.Float64)
    return found.item() if is_one else found.to_numpy()  # type: ignore[no-any-return]
