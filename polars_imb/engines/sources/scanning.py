"""Scans files with Polars."""

import glob
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

lazy import polars as pl

from polars_imb import extras
from polars_imb.engines.sources.delimited import read_delimited, read_text
from polars_imb.engines.sources.faults import naming_unreadable_input
from polars_imb.engines.sources.files import Files, Format, find_files, format_of, partitions
from polars_imb.engines.sources.names import positions
from polars_imb.engines.sources.needs import Need
from polars_imb.errors import InputError


def scan_files(files: Files, needs: Sequence[Need], *, head_only: bool) -> pl.LazyFrame:
    parts = []
    for path in files.paths:
        try:
            if files.format == "csv":
                parts.append(read_delimited(path, needs, _hive_keys(path), head_only=head_only).lazy())
            else:
                parts.append(
                    needed(_scan(path, files.format, head_only).with_columns(_hive_keys(path)), needs)
                )
        except InputError as error:
            if len(files.paths) == 1:
                raise
            raise InputError(f"In {str(path)!r}: {error}") from None
    return pl.concat(parts, how="vertical_relaxed")


def scan_url(url: str) -> pl.LazyFrame:
    """Polars finds the files and the credentials. Without a file's ending, it is a Delta Lake table."""
    match format_of(Path(urlsplit(url).path)):
        case "parquet":
            return pl.scan_parquet(url, hive_partitioning=True)
        case "ipc":
            return pl.scan_ipc(url, hive_partitioning=True)
        case None:
            return _scan_delta(url)
    raise InputError(
        f"A URL must lead to Parquet, IPC or Delta Lake. Download {url!r}, or pass a LazyFrame that scans it."
    )


def _scan_delta(table: str) -> pl.LazyFrame:
    extras.require("delta")
    return pl.scan_delta(table)


def untyped_in(files: Files, needs: Sequence[Need]) -> frozenset[str]:
    hive = {key.casefold() for path in files.paths for key in partitions(path)}
    return frozenset(need.alias for need in needs if files.format == "csv" or need.name.casefold() in hive)


def read_whole(
    pattern: str, names: Sequence[str], *, head_only: bool = False
) -> tuple[pl.DataFrame, list[str]]:
    """Every column of some files, and how they spell these names."""
    files, needs = find_files(pattern), [Need(name, "key", str(at)) for at, name in enumerate(names)]

    def scan(path: Path) -> pl.LazyFrame:
        rows = (
            read_text(path, needs, head_only=head_only)[0]
            if files.format == "csv"
            else _scan(path, files.format, head_only)
        )
        return rows.with_columns(_hive_keys(path))

    with naming_unreadable_input():
        rows = pl.concat(map(scan, files.paths), how="diagonal_relaxed").collect()
    return rows, [rows.columns[at] for at in positions(needs, rows.columns).values()]


def needed(table: pl.LazyFrame, needs: Sequence[Need]) -> pl.LazyFrame:
    columns = table.collect_schema().names()
    return table.select(pl.nth(at).alias(alias) for alias, at in positions(needs, columns).items())


def _hive_keys(path: Path) -> list[pl.Expr]:
    return [pl.lit(value, pl.String).alias(key) for key, value in partitions(path).items()]


def _scan(path: Path, format: Format, head_only: bool) -> pl.LazyFrame:
    if format == "delta":
        rows = _scan_delta(str(path))
    elif format == "ndjson":
        rows = pl.scan_ndjson(glob.escape(str(path)), infer_schema_length=1000 if head_only else None)
    else:
        rows = (pl.scan_ipc if format == "ipc" else pl.scan_parquet)(
            path, glob=False, hive_partitioning=False
        )
    return rows.clear() if head_only else rows
