"""What may be given as a source, and as its filter."""

import os
from typing import Any, Protocol

lazy import duckdb
lazy import polars as pl

from polars_imb.engines.databases.stored import Stored


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class SparkFrame(Protocol):
    @property
    def sparkSession(self) -> object: ...


type Source = (
    pl.DataFrame
    | pl.LazyFrame
    | duckdb.DuckDBPyRelation
    | ArrowStream
    | SparkFrame
    | Stored
    | str
    | os.PathLike[str]
)
type Where = str | pl.Expr | None
