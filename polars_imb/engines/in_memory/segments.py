"""Numbers each row's segment, in the order of the keys."""

from typing import Any, cast

lazy import numpy as np
lazy import polars as pl
lazy from numpy.typing import NDArray

from polars_imb.engines.protocol import sorted_keys

type Numbered = tuple[pl.DataFrame, NDArray[Any]]  # the distinct keys in order, and each row's position there


def number_segments(keys: pl.DataFrame) -> Numbered:
    distinct, number = _number(keys.to_series())
    for column in keys.get_columns()[1:]:
        values, inner = _number(column)
        pairs, number = _number(pl.Series(number.astype(np.int64) * values.height + inner))
        outer, inner = np.divmod(pairs.to_series().to_numpy(), values.height)
        distinct = distinct[outer].hstack(values[inner])
    return distinct, number


def _number(column: pl.Series) -> Numbered:
    counted = column.dtype.is_integer() or column.dtype in {pl.Date, pl.Boolean}
    if counted and len(column) and not column.has_nulls():
        # Whole numbers in a narrow range index a table, which is quicker than hashing them.
        integers = column.cast(pl.Int64, strict=False)
        lowest, highest = cast("tuple[int, int]", (integers.min(), integers.max()))
        if not integers.has_nulls() and highest - lowest <= 4 * len(column):
            offset = (integers - lowest if lowest else integers).to_numpy()
            present = np.zeros(highest - lowest + 1, np.bool)
            present[offset] = True
            values = pl.Series(column.name, np.flatnonzero(present) + lowest).cast(column.dtype)
            return values.to_frame(), offset if present.all() else (np.cumsum(present) - 1)[offset]
    frame = column.to_frame()
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        # Categories hash each text once, where finding the distinct ones and joining would do so twice.
        dtype = pl.Categorical(pl.Categories.random()) if column.dtype == pl.String else column.dtype
        coded = frame.lazy().cast(dtype).collect().to_series()
        distinct = sorted_keys(coded.unique().to_frame())
        codes = distinct.to_series().drop_nulls().to_physical().to_numpy()
        position = np.zeros(codes.max(initial=0) + np.int64(1), np.uint32)
        position[codes] = np.arange(len(codes))
        number = pl.Series(position).gather(coded.to_physical()).fill_null(len(codes))
        return distinct.cast(column.dtype), number.to_numpy()
    distinct = sorted_keys(frame.lazy().unique().collect())
    numbered = frame.lazy().join(
        distinct.with_row_index("segment").lazy(), column.name, nulls_equal=True, maintain_order="left"
    )
    return distinct, numbered.select("segment").collect().to_series().to_numpy()
