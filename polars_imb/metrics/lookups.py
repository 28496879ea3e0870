"""Reads a table of constants by a row's group number. These have no NumPy form."""

from collections.abc import Sequence

lazy import numpy as np
lazy import polars as pl

from polars_imb.metrics.algebra import Value, without_nan
from polars_imb.metrics.arrays import Floats
from polars_imb.metrics.dialects import dialect
from polars_imb.metrics.sql_value import Sql, spelled

_FEW_EDGES = 32  # comparing with each of these is quicker than a search


def only_group(any_column: Value) -> Value:
    """The group number where there is no grouping."""
    return Sql("0") if isinstance(any_column, Sql) else pl.lit(0, pl.Int64)


def of_group(values: Floats, group: Value) -> Value:
    """Undefined where the value is."""
    if isinstance(group, Sql):
        return without_nan(spelled(dialect.get().element, constant(values), group))
    return pl.lit(pl.Series(values, nan_to_null=True)).gather(group)


def bin_of(score: Value, group: Value, edges: Floats) -> Value:
    """How many of its group's ascending edges a score reaches. `edges` is groups x edges."""
    # Each row halves its range of edges, which NaN pads to a power of two.
    depth = max(edges.shape[1], 1).bit_length()
    padded = np.pad(edges, ((0, 0), (0, (1 << depth) - edges.shape[1])), constant_values=np.nan).ravel()
    steps = 1 << np.arange(depth)[::-1]
    if isinstance(score, Sql):
        reached = dialect.get().reached.format(
            score=score,
            edges=constant(padded),
            first=(group * (1 << depth)).bracketed(),
            width=1 << depth,
            steps=", ".join(map(str, steps)),
        )
        return Sql(f"CASE WHEN {score} IS NOT NULL THEN {reached} END")

    def count(columns: Sequence[pl.Series]) -> pl.Series:
        scores = columns[0].to_numpy()
        if len(edges) == 1 and edges.size <= _FEW_EDGES:
            reached = np.zeros(len(scores), np.int8)
            for edge in edges[0]:
                reached += scores >= edge
            return pl.Series(reached, dtype=pl.Int64)
        if len(edges) == 1:
            return pl.Series(edges[0].searchsorted(scores, "right"))
        first = columns[1].fill_null(0).to_numpy() << depth
        at = first.copy()
        for step in steps:
            at += step * (padded[at + (step - 1)] <= scores)
        return pl.Series(at - first)

    found = pl.map_batches([score, group], count, pl.Int64, is_elementwise=True)
    return pl.when(score.is_not_null() & group.is_not_null()).then(found)


def constant(values: Floats) -> Sql:
    return Sql(dialect.get().doubles.format(",".join(map(repr, values.tolist()))))
