"""Hands the needed columns of a source to the chosen engine."""

import glob
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Protocol, cast

lazy import duckdb
lazy import polars as pl

from polars_imb.engines.in_memory.engine import InMemoryEngine
from polars_imb.engines.protocol import Engine
from polars_imb.engines.sources import filters
from polars_imb.engines.sources.delimited import read_delimited, read_text
from polars_imb.engines.sources.files import Files, Format, find_files, partitions
from polars_imb.engines.sources.names import positions
from polars_imb.engines.sources.needs import Need
from polars_imb.engines.sql.engine import DuckDBEngine, as_arrow
from polars_imb.errors import InputError
from polars_imb.metrics.sql_value import literal


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


type Source = pl.DataFrame | pl.LazyFrame | duckdb.DuckDBPyRelation | ArrowStream | str | os.PathLike[str]
type EngineName = Literal["auto", "polars", "duckdb"]


@dataclass(frozen=True)
class Opened:
    engine: Engine
    untyped: frozenset[str] = frozenset()  # columns that are text only because their file has no types


type Where = str | pl.Expr | None


def read_source(source: Source, needs: Sequence[Need]) -> tuple[pl.DataFrame, frozenset[str]]:
    """The needed columns in memory, and those of them that are untyped."""
    with open_source(source, needs, "polars") as opened:
        assert isinstance(opened.engine, InMemoryEngine)
        return opened.engine.frame, opened.untyped


@contextmanager
def open_source(
    source: Source, needs: Sequence[Need], engine: EngineName, where: Where = None
) -> Iterator[Opened]:
    if isinstance(where, str) and _is_instance(source, "duckdb", "DuckDBPyRelation"):
        with filters.naming_the_filter(where, duckdb.Error):
            source, where = cast("Any", source).filter(where), None
    if where is not None:
        frame, as_text = read_source(source, [*needs, *filters.needs_of(where)])
        frame = filters.filtered(frame, where, as_text)
        with open_source(frame, [replace(need, name=need.alias) for need in needs], engine) as opened:
            yield replace(opened, untyped=as_text)
        return
    with ExitStack() as stack:

        def connection() -> duckdb.DuckDBPyConnection:
            # DuckDB would spill into the working directory, and fetch extensions, unless told otherwise.
            spill = stack.enter_context(tempfile.TemporaryDirectory(prefix="polars-imb-"))
            config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": spill}
            opened = stack.enter_context(duckdb.connect(config=config))
            opened.execute("SET enable_progress_bar = false")
            return opened

        untyped: frozenset[str] = frozenset()
        with naming_unreadable_input():
            if isinstance(source, str | os.PathLike):
                files = find_files(os.fspath(source))
                hive = {key.casefold() for path in files.paths for key in partitions(path)}
                untyped = frozenset(
                    n.alias for n in needs if files.format == "csv" or n.name.casefold() in hive
                )
                if files.format == "parquet" and engine == "duckdb":
                    table: Any = _project(_parquet_relation(files, connection()), needs)
                else:
                    table = _read_files(files, needs)
            elif _is_instance(source, "duckdb", "DuckDBPyRelation"):
                table = _project(source, needs)
                table = table.pl() if engine == "polars" else table
            else:
                table = _read_frame(source, needs)
            if not isinstance(table, pl.DataFrame):
                yield Opened(DuckDBEngine.of(table), untyped)
            elif engine == "duckdb":
                yield Opened(DuckDBEngine.of(connection().from_arrow(as_arrow(table)), table.schema), untyped)
            else:
                yield Opened(InMemoryEngine(table), untyped)


@contextmanager
def naming_unreadable_input() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        polars = (
            pl.exceptions.ComputeError,
            pl.exceptions.SchemaError,
            pl.exceptions.NoDataError,
            PermissionError,
        )
        in_duckdb = ("InvalidInputException", "IOException", "ConversionException")
        if isinstance(error, polars) or any(_is_instance(error, "duckdb", name) for name in in_duckdb):
            cause = str(error).strip().partition("\n")[0]
            cause = (
                "it is not UTF-8 text. Save it as UTF-8."
                if re.search("utf-?8", cause, re.IGNORECASE)
                else cause
            )
            raise InputError(f"Cannot read the data: {cause}") from error
        raise


def _is_instance(value: object, module: str, name: str) -> bool:
    """Without importing the module: a value of its class cannot exist unless it is loaded."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _project(relation: Any, needs: Sequence[Need]) -> duckdb.DuckDBPyRelation:
    columns = (f"#{at + 1} AS {alias}" for alias, at in positions(needs, relation.columns).items())
    projected: duckdb.DuckDBPyRelation = relation.project(", ".join(columns))
    return projected


def _parquet_relation(files: Files, connection: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyRelation:
    paths = ", ".join(str(literal(glob.escape(str(path)))) for path in files.paths)
    return connection.sql(f"FROM read_parquet([{paths}], union_by_name = true, hive_types_autocast = false)")


def _select(table: pl.LazyFrame, needs: Sequence[Need]) -> pl.LazyFrame:
    columns = table.collect_schema().names()
    return table.select(pl.nth(at).alias(alias) for alias, at in positions(needs, columns).items())


def _read_frame(source: Any, needs: Sequence[Need]) -> pl.DataFrame:
    if isinstance(source, pl.LazyFrame):
        return _select(source, needs).collect()
    if _is_instance(source, "pandas", "DataFrame"):
        names = [str(name) for name in source.columns]
        return pl.DataFrame(
            {alias: pl.from_pandas(source.iloc[:, at]) for alias, at in positions(needs, names).items()}
        )
    if _is_instance(source, "pyarrow", "Table"):
        source = source.select(sorted(set(positions(needs, source.column_names).values())))
    if not hasattr(source, "__arrow_c_stream__"):
        raise InputError(
            f"Cannot read a {type(source).__name__}. Give one source: a Polars or pandas frame, an "
            "Arrow table, "
            "a DuckDB relation, or a path, quoted glob or folder."
        )
    frame = source if isinstance(source, pl.DataFrame) else pl.DataFrame(source)
    return pl.DataFrame({alias: frame.to_series(at) for alias, at in positions(needs, frame.columns).items()})


def read_whole(pattern: str, names: Sequence[str]) -> tuple[pl.DataFrame, list[str]]:
    """Every column of some files, and how they spell these names."""
    files, needs = find_files(pattern), [Need(name, "key", str(at)) for at, name in enumerate(names)]
    with naming_unreadable_input():
        parts = (
            read_text(path, needs) if files.format == "csv" else _scan(path, files.format)
            for path in files.paths
        )
        keyed = (part.with_columns(_hive_keys(path)) for part, path in zip(parts, files.paths, strict=True))
        rows = pl.concat(keyed, how="diagonal_relaxed").collect()
    return rows, [rows.columns[at] for at in positions(needs, rows.columns).values()]


def _read_files(files: Files, needs: Sequence[Need]) -> pl.DataFrame:
    parts = []
    for path in files.paths:
        try:
            if files.format == "csv":
                parts.append(read_delimited(path, needs, _hive_keys(path)).lazy())
            else:
                parts.append(_select(_scan(path, files.format).with_columns(_hive_keys(path)), needs))
        except InputError as error:
            if len(files.paths) == 1:
                raise
            raise InputError(f"In {str(path)!r}: {error}") from None
    return pl.concat(parts, how="vertical_relaxed").collect()


def _hive_keys(path: Path) -> list[pl.Expr]:
    return [pl.lit(value, pl.String).alias(key) for key, value in partitions(path).items()]


def _scan(path: Path, format: Format) -> pl.LazyFrame:
    if format == "ndjson":
        return pl.scan_ndjson(glob.escape(str(path)), infer_schema_length=None)
    return (pl.scan_ipc if format == "ipc" else pl.scan_parquet)(path, glob=False, hive_partitioning=False)
