"""DuckDB, in this process."""

import glob
import os
import re
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from polars_imb.engines.databases.stored import Stored, name_parts
from polars_imb.engines.sources import filters
from polars_imb.engines.sources.names import positions
from polars_imb.engines.sources.needs import Need
from polars_imb.engines.sources.scanned import Scanned
from polars_imb.engines.sql.engine import SqlEngine
from polars_imb.engines.sql.query import Query
from polars_imb.errors import InputError, first_line
from polars_imb.metrics.dialects import DUCKDB

_MIB_A_THREAD = 512
_NOT_IN_POLARS = r"(INTERVAL|BIGNUM|BIT)(\[\d*\])*"


class DuckDB:
    dialect = DUCKDB

    def __init__(self, relation: duckdb.DuckDBPyRelation) -> None:
        self.name = f"imb_source_{uuid.uuid4().hex}"
        self._names: dict[str, Any] = {"imb_relation": relation}

    def fetch(self, sql: str) -> pl.DataFrame:
        found: pl.DataFrame = self._relation(sql).pl()
        return found

    def batches(self, sql: str) -> Iterator[pl.DataFrame]:
        return map(pl.DataFrame, self._relation(sql).to_arrow_reader())

    def _relation(self, sql: str) -> Any:
        # A relation cannot register tables, but DuckDB finds them among its caller's variables.
        return eval("imb_relation.query(*imb_query)", self._names | {"imb_query": (self.name, sql)})

    def table(self, frame: pl.DataFrame) -> str:
        self._names[name := f"imb_given_{len(self._names)}"] = as_arrow(frame)
        return name


@contextmanager
def connected(
    memory_limit: str | None, path: str = ":memory:"
) -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    """A connection of our own, and the folder that it spills into."""
    if path != ":memory:" and not Path(path).is_file():
        raise InputError(f"There is no DuckDB file {path!r}. A PostgreSQL URL begins with postgresql://.")
    with tempfile.TemporaryDirectory(prefix="polars-imb-") as spill:
        # DuckDB would spill into the working directory, and fetch extensions, unless told otherwise.
        config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": spill}
        config["memory_limit"] = memory_limit or f"{_MIB_A_THREAD * max(os.process_cpu_count() or 1, 2)}MiB"
        try:
            connection = duckdb.connect(path, read_only=path != ":memory:", config=config)
        except duckdb.Error as error:
            raise InputError(f"Cannot open DuckDB: {first_line(error)}") from None
        with connection:
            connection.execute("SET enable_progress_bar = false")
            yield connection, Path(spill)


def relation_of(connection: duckdb.DuckDBPyConnection, stored: Stored) -> duckdb.DuckDBPyRelation:
    sql = stored.sql or "FROM " + ".".join(map(DUCKDB.name, name_parts(str(stored.name))))
    try:
        # As a subquery, it cannot be a statement that writes.
        if len(connection.extract_statements(sql := f"FROM (\n{sql}\n)")) > 1:
            raise InputError("The query must be one SELECT.")
        return connection.sql(sql)
    except duckdb.Error as error:
        raise InputError(f"Cannot read {stored!r}: {first_line(error)}") from None


def engine_of(
    relation: duckdb.DuckDBPyRelation, needs: Sequence[Need], where: str | None = None
) -> SqlEngine:
    if where is not None:
        with filters.naming_the_filter(where, duckdb.Error):
            relation = relation.filter(where)
    columns = []
    for alias, at in positions(needs, relation.columns).items():
        read = {"varchar": DUCKDB.in_bytes}.get(relation.types[at].id, "{}")
        if re.fullmatch(_NOT_IN_POLARS, str(relation.types[at])):
            read = "CAST({} AS VARCHAR)"
        columns.append(f"{read.format(f'#{at + 1}')} AS {alias}")
    database = DuckDB(relation := relation.project(", ".join(columns)))
    return SqlEngine(database, Query(), database.name, relation.limit(0).pl().schema)


def engine_of_files(connection: duckdb.DuckDBPyConnection, files: Scanned) -> SqlEngine:
    paths = ", ".join(DUCKDB.string(glob.escape(str(path))) for path in files.parquet)
    relation = connection.sql(
        f"FROM read_parquet([{paths}], union_by_name = true, hive_types_autocast = false)"
    )
    return engine_of(relation, files.needs)


def engine_of_frame(connection: duckdb.DuckDBPyConnection, frame: pl.DataFrame) -> SqlEngine:
    database = DuckDB(connection.from_arrow(as_arrow(frame)))
    return SqlEngine(database, Query(), database.name, frame.schema)


def as_arrow(frame: pl.DataFrame) -> Any:
    # These types do not make the way to DuckDB and back.
    plain = frame.cast({pl.Float16: pl.Float32, pl.Int128: pl.Int64, pl.UInt128: pl.UInt64})
    return plain.cast({pl.selectors.duration(): pl.Int64}).to_arrow()
