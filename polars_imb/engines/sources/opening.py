"""Hands the needed columns of a source to the chosen engine."""

import glob
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol, cast

lazy import duckdb
lazy import polars as pl

from polars_imb.engines.in_memory.engine import InMemoryEngine
from polars_imb.engines.protocol import Engine
from polars_imb.engines.sources import filters
from polars_imb.engines.sources.faults import is_instance, naming_unreadable_input
from polars_imb.engines.sources.files import Files, find_files
from polars_imb.engines.sources.names import positions
from polars_imb.engines.sources.needs import Need
from polars_imb.engines.sources.scanning import needed, scan_files, untyped_in
from polars_imb.errors import InputError
from polars_imb.metrics.sql_value import literal
lazy from polars_imb.engines.sql.engine import DuckDBEngine, as_arrow


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


type Source = pl.DataFrame | pl.LazyFrame | duckdb.DuckDBPyRelation | ArrowStream | str | os.PathLike[str]
type EngineName = Literal["auto", "polars", "duckdb"]


@dataclass(frozen=True)
class Opened:
    engine: Engine
    untyped: frozenset[str] = frozenset()  # columns that are text only because their file has no types


type Where = str | pl.Expr | None


def read_source(
    source: Source, needs: Sequence[Need], where: Where = None
) -> tuple[pl.DataFrame, frozenset[str]]:
    """The needed columns in memory, and those of them that are untyped."""
    with open_source(source, needs, "polars", where) as opened:
        assert isinstance(opened.engine, InMemoryEngine)
        return opened.engine.frame, opened.untyped


def scan_source(
    source: Source, needs: Sequence[Need], *, head_only: bool
) -> tuple[pl.LazyFrame, frozenset[str]]:
    """As `read_source`, but files that can skip rows are not read yet. With `head_only`, there are no
    rows."""
    if not isinstance(source, str | os.PathLike):
        return read_source(source, needs)[0].lazy(), frozenset()
    with naming_unreadable_input():
        files = find_files(os.fspath(source))
        return scan_files(files, needs, head_only=head_only), untyped_in(files, needs)


def rereadable(source: Any) -> Any:
    """A stream can be read only once, so it is read now."""
    is_stream = hasattr(source, "__arrow_c_stream__") and not hasattr(source, "__len__")
    return (
        pl.DataFrame(source)
        if is_stream and not is_instance(source, "duckdb", "DuckDBPyRelation")
        else source
    )


@contextmanager
def open_source(
    source: Source, needs: Sequence[Need], engine: EngineName, where: Where = None
) -> Iterator[Opened]:
    if isinstance(where, str) and is_instance(source, "duckdb", "DuckDBPyRelation"):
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
                untyped = untyped_in(files, needs)
                if files.format == "parquet" and engine == "duckdb":
                    table: Any = _project(_parquet_relation(files, connection()), needs)
                else:
                    table = scan_files(files, needs, head_only=False).collect()
            elif is_instance(source, "duckdb", "DuckDBPyRelation"):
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


def _project(relation: Any, needs: Sequence[Need]) -> duckdb.DuckDBPyRelation:
    columns = (f"#{at + 1} AS {alias}" for alias, at in positions(needs, relation.columns).items())
    projected: duckdb.DuckDBPyRelation = relation.project(", ".join(columns))
    return projected


def _parquet_relation(files: Files, connection: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyRelation:
    paths = ", ".join(str(literal(glob.escape(str(path)))) for path in files.paths)
    return connection.sql(f"FROM read_parquet([{paths}], union_by_name = true, hive_types_autocast = false)")


def _read_frame(source: Any, needs: Sequence[Need]) -> pl.DataFrame:
    if isinstance(source, pl.LazyFrame):
        return needed(source, needs).collect()
    if is_instance(source, "pandas", "DataFrame"):
        names = [str(name) for name in source.columns]
        return pl.DataFrame(
            {alias: pl.from_pandas(source.iloc[:, at]) for alias, at in positions(needs, names).items()}
        )
    if is_instance(source, "pyarrow", "Table"):
        source = source.select(sorted(set(positions(needs, source.column_names).values())))
    if not hasattr(source, "__arrow_c_stream__"):
        raise InputError(
            f"Cannot read a {type(source).__name__}. Give one source: a Polars or pandas frame, an "
            "Arrow table, "
            "a DuckDB relation, or a path, quoted glob or folder."
        )
    frame = source if isinstance(source, pl.DataFrame) else pl.DataFrame(source)
    return pl.DataFrame({alias: frame.to_series(at) for alias, at in positions(needs, frame.columns).items()})
