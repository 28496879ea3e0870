"""What the SQL engine needs of a database."""

import functools
from collections.abc import Callable
from typing import Concatenate, Protocol

lazy import polars as pl

from polars_imb.metrics.dialects import Dialect, dialect


class Database(Protocol):
    @property
    def dialect(self) -> Dialect: ...

    def fetch(self, sql: str) -> pl.DataFrame: ...

    def table(self, frame: pl.DataFrame) -> str:
        """What a query calls a table of the client's. Nothing is written to the database."""


class _Connected(Protocol):
    @property
    def database(self) -> Database: ...


def in_dialect[Owner: _Connected, **Arguments, Result](
    method: Callable[Concatenate[Owner, Arguments], Result],
) -> Callable[Concatenate[Owner, Arguments], Result]:
    """While the method runs, formulas print themselves for its owner's database."""

    @functools.wraps(method)
    def speaking(owner: Owner, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with dialect.set(owner.database.dialect):
            return method(owner, *arguments, **keywords)

    return speaking
