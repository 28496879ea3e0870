"""PostgreSQL, through psycopg. Every statement of a call reads one snapshot, and nothing is written."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import polars as pl
import psycopg
from psycopg.types.numeric import FloatLoader

from polars_imb.engines.databases.stored import Stored, name_parts
from polars_imb.engines.sources import filters
from polars_imb.engines.sources.names import positions
from polars_imb.engines.sources.needs import Need
from polars_imb.engines.sql.engine import SqlEngine
from polars_imb.engines.sql.query import Query, select
from polars_imb.errors import InputError, first_line
from polars_imb.metrics.dialects import POSTGRES, dialect

_TYPES: dict[str, pl.DataType] = {
    "bool": pl.Boolean(), "int2": pl.Int16(), "int4": pl.Int32(), "int8": pl.Int64(), "float4": pl.Float32(),
    "float8": pl.Float64(), "text": pl.String(), "date": pl.Date(), "time": pl.Time(),
    "timestamp": pl.Datetime("us"), "timestamptz": pl.Datetime("us", "UTC"),
}  # fmt: skip
# For the transaction only. The planner cannot estimate our steps, and would loop over them or compile them.
_SETTINGS = """
SET LOCAL jit = off; SET LOCAL enable_nestloop = off; SET LOCAL extra_float_digits = 3;
SET LOCAL DateStyle = ISO; SET LOCAL parallel_tuple_cost = 0.001;
SELECT set_config('work_mem', '64MB', true) WHERE pg_size_bytes(current_setting('work_mem')) < 1 << 26
"""


class Postgres:
    dialect = POSTGRES

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._cursor = psycopg.Cursor(connection, row_factory=psycopg.rows.tuple_row)
        self._cursor.adapters.register_loader("numeric", FloatLoader)

    def fetch(self, sql: str) -> pl.DataFrame:
        columns = self.execute(sql).description or ()
        schema = {column.name: _dtype(column.type_code) for column in columns}
        return pl.DataFrame(self._cursor.fetchall(), schema, orient="row")

    def table(self, frame: pl.DataFrame) -> str:
        names, columns = {dtype: name for name, dtype in _TYPES.items()}, []
        for each in frame:
            values = psycopg.sql.Literal(each.cast(pl.String).to_list()).as_string(self._cursor)
            columns.append(f"unnest(CAST({values} AS {names[each.dtype]}[])) AS {each.name}")
        return f"(SELECT {', '.join(columns)})"

    def described(self, source: str) -> Sequence[psycopg.Column]:
        # Asking for binary takes the extended protocol, in which the server refuses a second statement.
        sql: Any = f"SELECT * FROM {source} imb_stored LIMIT 0"
        return self._cursor.execute(sql, prepare=False, binary=True).description or ()

    def execute(self, sql: Any) -> psycopg.Cursor[Any]:
        return self._cursor.execute(sql, prepare=False)


@contextmanager
def opened(
    stored: Stored, needs: Sequence[Need], where: str | None, memory_limit: str | None
) -> Iterator[tuple[SqlEngine, frozenset[str]]]:
    """The engine, and its columns that are text only because Polars lacks their type."""
    with _naming_faults(), ExitStack() as stack:
        connection = stored.connection
        if isinstance(connection, str):
            connection = stack.enter_context(_connect(connection))
        database = stack.enter_context(_in_snapshot(connection))
        if memory_limit is not None:
            database.execute(f"SET LOCAL work_mem = {POSTGRES.string(memory_limit.replace('iB', 'B'))}")
        with dialect.set(POSTGRES):
            source = f"(\n{stored.sql}\n)" if stored.sql else _table_named(database, str(stored.name))
            found = _project(database, source, needs, where)
        yield found


def _connect(address: str) -> psycopg.Connection[Any]:
    # libpq's complaints about an address quote parts of it, which may be parts of a password.
    malformed = InputError(
        "The PostgreSQL address is malformed. Percent-encode any @ / ? % or space in its password."
    )
    if re.match(r"\w+://([^/@]*@[^/?]*@|[^/@]*:[^@]*[/?][^@=]*@)", address):
        raise malformed
    try:
        psycopg.conninfo.conninfo_to_dict(address)
    except psycopg.Error:
        raise malformed from None
    try:
        return psycopg.connect(address, fallback_application_name="polars-imb", client_encoding="utf8")
    except psycopg.Error as error:
        cause = first_line(error)
    # Outside the handler, since psycopg's error keeps the connection's password.
    raise ConnectionError(f"Cannot connect to PostgreSQL: {cause}")


@contextmanager
def _in_snapshot(connection: psycopg.Connection[Any]) -> Iterator[Postgres]:
    idle = connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
    with connection.transaction(force_rollback=True):
        database = Postgres(connection)
        database.execute("SET TRANSACTION READ ONLY" + ", ISOLATION LEVEL REPEATABLE READ" * idle)
        if database.fetch("SHOW transaction_isolation").item().startswith("read"):
            raise InputError(
                "The connection is in a transaction that has no single snapshot. Commit it first, "
                "or give it the isolation level REPEATABLE READ."
            )
        database.execute(_SETTINGS)
        yield database


def _table_named(database: Postgres, name: str) -> str:
    """As it is spelled, or else in lower case, as PostgreSQL reads a name without quotes."""
    exact = ".".join(map(POSTGRES.name, name_parts(name)))
    tables = ", ".join(f"to_regclass({POSTGRES.string(each)})" for each in (exact, exact.lower()))
    if (found := database.fetch(f"SELECT CAST(coalesce({tables}) AS TEXT)").item()) is None:
        raise InputError(
            f"PostgreSQL has no table or view {name!r}. Give it as schema.table if it is not on the "
            "search path."
        )
    return str(found)


def _project(
    database: Postgres, source: str, needs: Sequence[Need], where: str | None
) -> tuple[SqlEngine, frozenset[str]]:
    stored = database.described(source)
    if where is not None:
        source = f"(SELECT * FROM {source} imb_stored WHERE (\n{where}\n))"
        with filters.naming_the_filter(where, psycopg.ProgrammingError):
            database.described(source)
    kinds, columns, untyped = {need.alias: need.kind for need in needs}, [], set()
    for alias, at in positions(needs, [column.name for column in stored]).items():
        name, is_list = _type_name(stored[at].type_code)
        read = "{}"
        if kinds[alias] == "number" and name in {"numeric", "bool"} and not is_list:
            read = "CAST({} AS DOUBLE PRECISION)" if name == "numeric" else "CAST({} AS INTEGER)"
        elif name == "numeric" and not is_list:
            # Ids would lose digits as floats.
            read = POSTGRES.in_bytes.format("trim_scale({})")
            untyped.add(alias)
        elif name == "text" or name not in _TYPES:
            read = POSTGRES.in_bytes.replace("TEXT", "TEXT[]") if is_list else POSTGRES.in_bytes
        columns.append(f"{read.format(POSTGRES.name(stored[at].name))} AS {alias}")
    steps = Query()
    source = steps.add("source", select(columns, f"{source} imb_stored"), verbatim=True)
    schema = database.fetch(steps.text(f"SELECT * FROM {source} LIMIT 0")).schema
    return SqlEngine(database, steps, source, schema), frozenset(untyped)


def _type_name(code: int) -> tuple[str, bool]:
    """The name is empty for a type of the user's own."""
    known = psycopg.postgres.types.get(code)
    return (known.name, known.array_oid == code) if known else ("", False)


def _dtype(code: int) -> pl.DataType:
    name, is_list = _type_name(code)
    dtype = _TYPES["float8" if name == "numeric" else name]
    return pl.List(dtype) if is_list else dtype


@contextmanager
def _naming_faults() -> Iterator[None]:
    try:
        yield
    except (psycopg.ProgrammingError, psycopg.DataError) as error:
        raise InputError(f"PostgreSQL cannot read the rows: {first_line(error)}") from None
    except psycopg.Error as error:
        if error.sqlstate is None or error.sqlstate.startswith(("08", "57P")):
            raise ConnectionError(f"The connection to PostgreSQL was lost: {first_line(error)}") from None
        raise RuntimeError(f"PostgreSQL stopped the query: {first_line(error)}") from None
