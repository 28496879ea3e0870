"""Gives a DuckDB connection the macros."""

from pathlib import Path

lazy import duckdb

_PACKAGE = Path(__file__).parents[2]


def install_macros(connection: duckdb.DuckDBPyConnection) -> None:
    """Creates the macros in an in-memory catalog named `imb`. The user's database is not written to."""
    # A wheel holds sql/ inside the package; a checkout, beside it.
    folder = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent / "sql"
    connection.execute((folder / "duckdb.sql").read_text(encoding="utf-8"))
