"""Reads a table of constants by a row's group number. These have no NumPy form."""

from collections.abc import Sequence

lazy import numpy as np
lazy import polars as pl

from polars_imb.metrics.algebra import Value
from polars_imb.metrics.arrays import Floats
from polars_imb.metrics.sql_value import Sql

_FEW_EDGES = 32  # comparing with each of these is quicker than a search


def only_group(any_column: Value) -> Value:
    """The group number where there is no grouping."""
    return Sql("0") if isinstance(any_column, Sql) else pl.lit(0, pl.Int64)


def of_group(values: Floats, group: Value) -> Value:
    """Undefined where the value is."""
    if isinstance(group, Sql):
        return Sql(f"nullif({_constant(values)}[{group} + 1], 'NaN')")
    return pl.lit(pl.Series(values, nan_to_null=True)).gather(group)


def bin_of(score: Value, group: Value, edges: Floats) -> Value:
    """How many of its group's ascending edges a score reaches. `edges` is groups x edges."""
    if isinstance(score, Sql):
        reached = f"list_filter({_constant(edges)}[{group} + 1], lambda imb_edge: imb_edge <= {score})"
        return Sql(f"CASE WHEN {score} IS NOT NULL THEN len({reached}) END")

    def count(columns: Sequence[pl.Series]) -> pl.Series:
        scores = columns[0].to_numpy()
        if len(edges) == 1 and edges.size <= _FEW_EDGES:
            reached = np.zeros(len(scores), np.int8)
            for edge in edges[0]:
                reached += scores >= edge
            return pl.Series(reached, dtype=pl.Int64)
        if len(edges) == 1:
            return pl.Series(edges[0].searchsorted(scores, "right"))
        # Every row halves its range of edges in step.
        depth = edges.shape[1].bit_length()
        padded = np.pad(edges, ((0, 0), (0, (1 << depth) - edges.shape[1])), constant_values=np.nan).ravel()
        first = columns[1].fill_null(0).to_numpy() << depth
        at = first.copy()
        for step in 1 << np.arange(depth)[::-1]:
            at += step * (padded[at + (step - 1)] <= scores)
        return pl.Series(at - first)

    found = pl.map_batches([score, group], count, pl.Int64, is_elementwise=True)
    return pl.when(score.is_not_null() & group.is_not_null()).then(found)


def _constant(values: Floats) -> str:
    # A list written as text is parsed far faster than one of literals.
    return f"CAST('{values.tolist()}' AS DOUBLE{'[]' * values.ndim})"
