"""Spark, through the user's own session, whose settings and catalog stay as they are."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import polars as pl
from pyspark.errors import AnalysisException

from polars_imb.engines.databases.stored import Stored
from polars_imb.engines.sources import filters
from polars_imb.engines.sources.names import positions
from polars_imb.engines.sources.needs import Need
from polars_imb.engines.sql.engine import SqlEngine
from polars_imb.engines.sql.query import Query
from polars_imb.errors import InputError, first_line
from polars_imb.metrics.dialects import SPARK


class Spark:
    def __init__(self, rows: Any) -> None:
        self._session, self._tables = rows.sparkSession, {"rows": rows}
        self.dialect = replace(
            SPARK, searches=self._session.conf.get("spark.sql.codegen.wholeStage") == "true"
        )

    def fetch(self, sql: str) -> pl.DataFrame:
        return pl.DataFrame(self.planned(sql).toArrow())

    def planned(self, sql: str) -> Any:
        return self._session.sql(sql, **self._tables)

    def table(self, frame: pl.DataFrame) -> str:
        rows = frame.to_arrow(compat_level=pl.CompatLevel.oldest())
        self._tables[name := f"given{len(self._tables)}"] = self._session.createDataFrame(rows)
        return f"{{{name}}}"


@contextmanager
def opened(source: Any, needs: Sequence[Need], where: str | None) -> Iterator[SqlEngine]:
    rows = _frame_of(source) if isinstance(source, Stored) else source
    if where is not None:
        with filters.naming_the_filter(where, AnalysisException):
            rows = rows.filter(where)
    rows = _project(rows, needs)
    session, tag = rows.sparkSession, f"polars-imb-{uuid.uuid4().hex}"
    session.addTag(tag)
    try:
        schema = pl.DataFrame(rows.limit(0).toArrow()).schema
        yield SqlEngine(Spark(rows), Query(spread=True), "{rows}", schema)
    except KeyboardInterrupt:
        session.interruptTag(tag)
        raise
    finally:
        session.removeTag(tag)


def _frame_of(stored: Stored) -> Any:
    session = stored.connection
    try:
        # As a subquery, it cannot be a statement that writes.
        return session.sql(f"SELECT * FROM (\n{stored.sql}\n)") if stored.sql else session.table(stored.name)
    except AnalysisException as error:
        raise InputError(f"Cannot read {stored!r}: {first_line(error)}") from None


def _project(rows: Any, needs: Sequence[Need]) -> Any:
    columns, fields = [], rows.schema.fields
    for alias, at in positions(needs, rows.columns).items():
        stored = fields[at].dataType
        read = SPARK.in_bytes if stored.typeName().startswith(("string", "char", "varchar")) else "{}"
        if stored.typeName() == "array" and stored.elementType.typeName().startswith("string"):
            read = f"transform({{}}, member -> {SPARK.in_bytes.format('member')})"
        columns.append(f"{read.format(f'stored{at}')} AS {alias}")
    # Without a subquery, the planner works through a local table itself, parsing our constants for each row.
    rows = rows.toDF(*(f"stored{at}" for at in range(len(fields)))).filter("(SELECT true)")
    return rows.selectExpr(*columns)
