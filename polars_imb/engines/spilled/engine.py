"""Files too large for memory. DuckDB reads them, but its sort is the slowest way, and so the last."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from polars_imb.engines.databases.duck import DuckDB
from polars_imb.engines.protocol import MOST_IN_MEMORY, Reading, View
from polars_imb.engines.spilled.parted import PartedView
from polars_imb.engines.spilled.streamed import StreamedView
from polars_imb.engines.sql.database import in_dialect
from polars_imb.engines.sql.engine import SqlEngine
from polars_imb.engines.sql.query import select


@dataclass(frozen=True)
class SpilledEngine(SqlEngine):
    database: DuckDB

    @in_dialect
    def view(self, reading: Reading, by: Sequence[str]) -> View:
        if not by:
            return StreamedView(self.database, self.steps, self.source, self.schema, reading, by)
        found = self._sorted(self._fetch(select([*by, "count(*) AS size"], self.source, group=by)), by)
        keys, sizes = found.select(by), found["size"].to_numpy()
        if sizes.max() > MOST_IN_MEMORY:
            return super().view(reading, by)
        return PartedView(self._batches(keys, reading.columns), reading, keys, sizes)

    def _batches(self, keys: pl.DataFrame, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        numbered = self.numbered(keys)
        return self.database.batches(numbered.steps.text(select([*columns, "group_number"], numbered.source)))
