"""Hands the needed columns of a source to the engine that should reduce them."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Literal

lazy import polars as pl

from polars_imb.engines.databases.stored import is_in_database
from polars_imb.engines.protocol import MOST_IN_MEMORY, Engine
from polars_imb.engines.sources.faults import naming_unreadable_input
from polars_imb.engines.sources.kinds import Source, Where
from polars_imb.engines.sources.needs import Need
lazy from polars_imb.engines.databases import duck
lazy from polars_imb.engines.databases.connecting import open_database
lazy from polars_imb.engines.in_memory.engine import InMemoryEngine
lazy from polars_imb.engines.sources import filters
lazy from polars_imb.engines.sources.scanned import scan
lazy from polars_imb.engines.spilled.engine import SpilledEngine

type EngineName = Literal["auto", "polars", "duckdb"]


@dataclass(frozen=True)
class Opened:
    engine: Engine
    untyped: frozenset[str] = frozenset()  # columns that are text only because their source has no such type


def read_source(
    source: Source, needs: Sequence[Need], where: Where = None
) -> tuple[pl.DataFrame, frozenset[str]]:
    """The needed columns in memory, and those of them that are untyped."""
    with open_source(source, needs, "polars", where) as opened:
        assert isinstance(opened.engine, InMemoryEngine)
        return opened.engine.frame, opened.untyped


def rereadable(source: Any) -> Any:
    """A stream can be read only once, so it is read now."""
    is_stream = hasattr(source, "__arrow_c_stream__") and not hasattr(source, "__len__")
    return pl.DataFrame(source) if is_stream and not is_in_database(source) else source


@contextmanager
def open_source(
    source: Source,
    needs: Sequence[Need],
    engine: EngineName,
    where: Where = None,
    memory_limit: str | None = None,
) -> Iterator[Opened]:
    with ExitStack() as stack:
        stack.enter_context(naming_unreadable_input())
        if is_in_database(source):
            stored, untyped = stack.enter_context(open_database(source, needs, where, memory_limit))
            if engine == "auto" or (engine == "duckdb" and stored.database.dialect.sorts_fast):
                yield Opened(stored, untyped)
                return
            frame = stored.rows()
        else:
            scanned = scan(source, [*needs, *filters.needs_of(where)])
            untyped, is_large = scanned.untyped, engine != "polars" and scanned.size > MOST_IN_MEMORY
            if is_large or (engine == "duckdb" and scanned.size):
                connection, folder = stack.enter_context(duck.connected(memory_limit))
                spilled = scanned.as_parquet(folder, needs, where)
                if engine == "duckdb" or spilled.size > MOST_IN_MEMORY:
                    stored = duck.engine_of_files(connection, spilled)
                    yield Opened(SpilledEngine(**vars(stored)) if is_large else stored, untyped)
                    return
                scanned, where = spilled, None
            frame = scanned.collect(needs, where)
        if engine == "duckdb":
            yield Opened(
                duck.engine_of_frame(stack.enter_context(duck.connected(memory_limit))[0], frame), untyped
            )
        else:
            yield Opened(InMemoryEngine(frame), untyped)
