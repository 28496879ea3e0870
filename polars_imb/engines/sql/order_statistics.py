"""The scores at given places in their order. Only the ranges of scores that hold one are sorted."""

from collections.abc import Sequence
from dataclasses import replace

lazy import numpy as np
lazy import polars as pl
lazy from numpy.typing import NDArray

from polars_imb.engines.sql.query import Query, select
from polars_imb.engines.sql.segments import Segments
from polars_imb.metrics import lookups
from polars_imb.metrics.algebra import double
from polars_imb.metrics.arrays import Floats
from polars_imb.metrics.sql_value import Sql

_MOST_EDGES, _FEWEST_EDGES, _MOST_BUCKETS = 1024, 64, 16_384
_ROWS_A_BUCKET = 100  # at least


def sampled_edges(segments: Segments, score: str) -> Floats:
    """They only spread the work: no answer depends on them."""
    most = np.clip(_MOST_BUCKETS // len(segments.positions), _FEWEST_EDGES, _MOST_EDGES)
    wanted = int(min(most, segments.size // _ROWS_A_BUCKET))
    if segments.database.dialect.sorts_fast or not wanted:
        return np.zeros(0)
    final = select([str(double(Sql(score)))], segments.rows, where=f"random() < {wanted / segments.size:e}")
    sample = segments.database.fetch(segments.query.text(final)).to_series().to_numpy()
    edges, repeats = np.unique(sample, return_counts=True)
    # A common score gets a bucket of its own, which needs no sorting.
    return np.union1d(edges, np.nextafter(edges[repeats > 1], np.inf))


def of_positives(segments: Segments, score: str, negatives: NDArray[np.int64], size: int) -> OrderStatistics:
    """For when no place of a negative is wanted. `negatives` counts them by segment."""
    query = segments.query.copy()
    rows = query.add("positives", select(["*"], segments.rows, where="is_positive"))
    segments = replace(segments, query=query, rows=rows, size=size)
    ordered = OrderStatistics(segments, score, sampled_edges(segments, score), by_class=True)
    ordered.sizes[:, 0] = negatives
    return ordered


class OrderStatistics:
    """Of each segment's negatives and positives. Without `by_class`, all rows count as negatives."""

    def __init__(self, segments: Segments, score: str, edges: Floats, *, by_class: bool) -> None:
        self._segments, self._query = segments, segments.query.copy()
        self._has_edges = len(edges) > 0
        value, width = double(Sql(score)), len(edges) + 1
        side = Sql("CAST(is_positive AS INTEGER)" if by_class else "0")
        bucket = (Sql(f"CAST({segments.number} AS BIGINT)") * 2 + side) * width
        bucket += lookups.bin_of(value, Sql("0"), edges[None]) if len(edges) else 0
        self._rows = self._query.add_fenced(
            "bucketed", select([f"{bucket} AS bucket", f"{value} AS value"], segments.rows)
        )
        ends = ["bucket", "count(*) AS size", "min(value) AS lowest", "max(value) AS highest"]
        self._buckets = self._fetch(self._query, select(ends, self._rows, group=["bucket"])).sort("bucket")
        self._through = np.append(0, self._buckets["size"].to_numpy().cumsum())
        groups = np.arange(2 * len(segments.positions) + 1)
        starts = self._through[self._buckets["bucket"].to_numpy().searchsorted(groups * width)]
        numbers = np.argsort(segments.positions)
        self._starts = starts[:-1].reshape(-1, 2)[numbers]
        self.sizes: NDArray[np.int64] = np.diff(starts).reshape(-1, 2)[numbers]  # segments x classes

    def at(self, places: Sequence[Sequence[NDArray[np.int64]]]) -> list[list[Floats]]:
        """By segment and class. The lowest score has the place 0."""
        each = [
            start + at
            for starts, both in zip(self._starts, places, strict=True)
            for start, at in zip(starts, both, strict=True)
        ]
        overall = np.concatenate(each)
        at = self._through.searchsorted(overall, "right") - 1
        wanted = self._buckets[at].with_columns(place=overall - self._through[at])
        is_open = pl.col("lowest") < pl.col("highest")
        if (asked := wanted.filter(is_open).select("bucket", "place").unique()).height:
            found = wanted.join(self._sorted(asked), ["bucket", "place"], "left", maintain_order="left")
            wanted = found.with_columns(lowest=pl.coalesce("value", "lowest"))
        scores = np.split(wanted["lowest"].to_numpy(), np.cumsum([len(one) for one in each])[:-1])
        return [scores[first : first + 2] for first in range(0, len(scores), 2)]

    def _sorted(self, asked: pl.DataFrame) -> pl.DataFrame:
        query = self._query.copy()
        wanted = query.add("wanted", select(["*"], f"{self._segments.database.table(asked)} s"))
        place = "CAST(row_number() OVER (PARTITION BY bucket ORDER BY value) AS BIGINT) - 1 AS place"
        chosen = f"bucket IN ({', '.join(map(str, asked['bucket'].unique()))})" if self._has_edges else ""
        placed = query.add("placed", select(["*", place], self._rows, where=chosen))
        return self._fetch(query, select(["*"], f"{placed} JOIN {wanted} USING (bucket, place)"))

    def _fetch(self, query: Query, final: str) -> pl.DataFrame:
        return self._segments.database.fetch(query.text(final))
