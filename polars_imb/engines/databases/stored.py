"""Names rows that lie in a database."""

import csv
import os
import re
from dataclasses import dataclass
from typing import Any

from polars_imb.engines.sources.faults import is_instance
from polars_imb.errors import InputError, without_secrets


@dataclass(frozen=True, repr=False)
class Stored:
    """Made by `table` or `query`. It holds no open connection of its own."""

    connection: Any
    name: str | None = None
    sql: str | None = None

    def __repr__(self) -> str:
        where = self.connection if isinstance(self.connection, str) else type(self.connection).__name__
        return without_secrets(
            f"{'table' if self.sql is None else 'query'}({where!r}, {self.name or self.sql!r})"
        )


def table(connection: Any, name: str) -> Stored:
    """A table or view, such as `schema.table`, as a source whose rows stay in their database.

    `connection` is a PostgreSQL URL, a psycopg connection, a DuckDB file or connection, or a SparkSession.
    """
    return Stored(_as_text(connection), name=_checked("name", name))


def query(connection: Any, sql: str) -> Stored:
    """As `table`, for the rows of one SELECT. It runs several times, and must give the same rows each
    time."""
    return Stored(_as_text(connection), sql=_checked("SQL", sql).rstrip("; \t\r\n"))


def located(source: Any, name: str | None, sql: str | None) -> Any:
    """A source as a command or a job gives it: with a table's name or a query if it is a database."""
    if name is not None and sql is not None:
        raise InputError("Both table and sql name the rows. Give one of them.")
    return table(source, name) if name is not None else source if sql is None else query(source, sql)


def is_in_database(source: object) -> bool:
    return (
        isinstance(source, Stored) or is_instance(source, "duckdb", "DuckDBPyRelation") or is_of_spark(source)
    )


def is_of_spark(value: object) -> bool:
    # Spark Connect has classes of its own.
    return any(each.__module__.startswith("pyspark.sql") for each in type(value).__mro__)


def is_postgres_address(value: object) -> bool:
    return isinstance(value, str) and bool(
        re.match(r"postgres(ql)?://|\s*(host|dbname|service|user)\s*=", value)
    )


def name_parts(name: str) -> list[str]:
    """Split at dots, except in double quotes."""
    return next(csv.reader([name], delimiter="."))


def _as_text(connection: Any) -> Any:
    return os.fspath(connection) if isinstance(connection, os.PathLike) else connection


def _checked(subject: str, text: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"After the connection, give the {subject} as text.")
    return text
