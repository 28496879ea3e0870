"""A source that Polars reads, with its needed columns found and, if it is lazy, no row read yet."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from polars_imb.engines.databases.stored import is_postgres_address
from polars_imb.engines.sources import filters
from polars_imb.engines.sources.faults import is_instance, naming_unreadable_input
from polars_imb.engines.sources.files import NAME_A_TABLE, find_files, is_url
from polars_imb.engines.sources.names import positions
from polars_imb.engines.sources.needs import Need
from polars_imb.engines.sources.scanning import needed, scan_files, scan_url, untyped_in
from polars_imb.errors import InputError


@dataclass(frozen=True)
class Scanned:
    rows: pl.LazyFrame | pl.DataFrame
    needs: Sequence[Need]  # as `parquet` spells them
    untyped: frozenset[str] = frozenset()
    is_counted: bool = False  # whether its files say how many rows they hold
    parquet: Sequence[Path] = ()

    @cached_property
    def size(self) -> int:
        """0 where counting would mean reading."""
        return int(self.rows.lazy().select(pl.len()).collect().item()) if self.is_counted else 0

    def collect(self, needs: Sequence[Need], where: str | pl.Expr | None) -> pl.DataFrame:
        if where is None:
            return self.rows if isinstance(self.rows, pl.DataFrame) else self.rows.collect()
        with filters.naming_the_filter(where, pl.exceptions.PolarsError):
            frame = self._kept(needs, where).collect()
        if frame.is_empty():
            self._refuse(where)
        return frame

    def as_parquet(self, folder: Path, needs: Sequence[Need], where: str | pl.Expr | None) -> Scanned:
        """Unless the rows are whole Parquet files already, they are streamed into one."""
        if self.parquet and where is None:
            return self
        path, plain = folder / "rows.parquet", [replace(need, name=need.alias) for need in needs]
        if where is None:
            self.rows.lazy().sink_parquet(path, compression="lz4")
            return scan(path, plain)
        with filters.naming_the_filter(where, pl.exceptions.PolarsError):
            self._kept(needs, where).sink_parquet(path, compression="lz4")
        if not (spilled := scan(path, plain)).size:
            self._refuse(where)
        return spilled

    def _kept(self, needs: Sequence[Need], where: str | pl.Expr) -> pl.LazyFrame:
        aliases = pl.selectors.by_name([need.alias for need in needs], require_all=False)
        return filters.kept(self.rows.lazy(), where, self.untyped).select(aliases)

    def _refuse(self, where: str | pl.Expr) -> None:
        if size := self.rows.lazy().select(pl.len()).collect().item():
            raise filters.none_kept(where, size)


def scan(source: Any, needs: Sequence[Need], *, head_only: bool = False) -> Scanned:
    """With `head_only`, files give no rows."""
    with naming_unreadable_input():
        if isinstance(source, pl.LazyFrame):
            return Scanned(needed(source, needs), needs)
        if not isinstance(source, str | os.PathLike):
            return Scanned(_read_frame(source, needs), needs)
        if is_postgres_address(source):
            raise InputError(f"The source is a database. {NAME_A_TABLE}")
        if is_url(source):
            rows = needed(scan_url(str(source)), needs)
            return Scanned(rows.clear() if head_only else rows, needs, is_counted=True)
        files = find_files(os.fspath(source))
        rows = scan_files(files, needs, head_only=head_only)
        is_counted, parquet = (
            files.format in {"parquet", "ipc", "delta"},
            files.paths * (files.format == "parquet"),
        )
        return Scanned(rows, needs, untyped_in(files, needs), is_counted, parquet)


def _read_frame(source: Any, needs: Sequence[Need]) -> pl.DataFrame:
    if is_instance(source, "pandas", "DataFrame"):
        names = [str(name) for name in source.columns]
        return pl.DataFrame(
            {alias: pl.from_pandas(source.iloc[:, at]) for alias, at in positions(needs, names).items()}
        )
    if is_instance(source, "pyarrow", "Table"):
        source = source.select(sorted(set(positions(needs, source.column_names).values())))
    if not hasattr(source, "__arrow_c_stream__"):
        raise InputError(
            f"Cannot read a {type(source).__name__}. Give one source: a Polars, pandas or Spark frame, an "
            "Arrow table, a DuckDB relation, imb.table(...), or a path, quoted glob or folder."
        )
    frame = source if isinstance(source, pl.DataFrame) else pl.DataFrame(source)
    return pl.DataFrame({alias: frame.to_series(at) for alias, at in positions(needs, frame.columns).items()})
