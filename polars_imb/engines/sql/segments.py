"""Usable rows in segments, and the way between their numbers in SQL and their positions in results."""

from dataclasses import dataclass

lazy import numpy as np
lazy import polars as pl
lazy from numpy.typing import NDArray

from polars_imb.engines.sql.database import Database
from polars_imb.engines.sql.query import Query
from polars_imb.metrics import lookups
from polars_imb.metrics.algebra import Value
from polars_imb.metrics.arrays import Floats
from polars_imb.metrics.sql_value import Sql


@dataclass(frozen=True)
class Segments:
    """A database sorts keys its own way, so its numbers need not be the positions among the sorted keys."""

    database: Database
    query: Query
    rows: str
    positions: NDArray[np.int64]  # by number
    size: int  # of all segments together

    @property
    def number(self) -> Sql:
        return Sql("segment" if self.query.keys else "0")

    def given(self, values: Floats) -> Value:
        """Each row's own, of values by position."""
        return lookups.of_group(values[self.positions], self.number)

    def bin_of(self, score: Value, edges: Floats) -> Value:
        return lookups.bin_of(score, self.number, edges[self.positions])

    def fetch(self, query: Query, final: str) -> pl.DataFrame:
        """With each row's position as `segment`."""
        found = self.database.fetch(query.text(final))
        return found.with_columns(segment=self.positions[found["segment"].to_numpy()] if query.keys else 0)
