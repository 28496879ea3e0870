"""Finds the database that holds a source's rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

lazy import polars as pl

from polars_imb import extras
from polars_imb.engines.databases.stored import Stored, is_of_spark, is_postgres_address
from polars_imb.engines.sources.faults import is_instance
from polars_imb.engines.sources.needs import Need
from polars_imb.engines.sql.engine import SqlEngine
from polars_imb.errors import InputError
lazy from polars_imb.engines.databases import duck, postgres, spark


@contextmanager
def open_database(
    source: Any, needs: Sequence[Need], where: str | pl.Expr | None, memory_limit: str | None
) -> Iterator[tuple[SqlEngine, frozenset[str]]]:
    """The engine, and its untyped columns."""
    if not isinstance(where, str | None):
        raise InputError("A database cannot run a Polars expression. Give where as text, in its own SQL.")
    connection = source.connection if isinstance(source, Stored) else source
    if is_postgres_address(connection) or is_instance(connection, "psycopg", "Connection"):
        extras.require("postgres")
        with postgres.opened(source, needs, where, memory_limit) as opened:
            yield opened
    elif isinstance(connection, str):
        with duck.connected(memory_limit, connection) as (own, _):
            yield duck.engine_of(duck.relation_of(own, source), needs, where), frozenset()
    elif memory_limit is not None:
        raise InputError("Your own connection or session keeps its settings. Set the memory limit there.")
    elif is_of_spark(connection):
        with spark.opened(source, needs, where) as engine:
            yield engine, frozenset()
    elif is_instance(connection, "duckdb", "DuckDBPyConnection"):
        yield duck.engine_of(duck.relation_of(connection, source), needs, where), frozenset()
    elif not isinstance(source, Stored):
        yield duck.engine_of(source, needs, where), frozenset()
    else:
        raise InputError(
            f"Cannot connect through a {type(connection).__name__}. Give a PostgreSQL URL, a psycopg 3 "
            "connection, a DuckDB file or connection, or a SparkSession."
        )
