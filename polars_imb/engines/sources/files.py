"""Finds the files that a path, glob or folder stands for."""

import glob
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from polars_imb.engines.databases.stored import is_postgres_address
from polars_imb.errors import InputError, listed

type Format = Literal["parquet", "csv", "ndjson", "ipc", "delta"]

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")  # these are read as delimited text
_FORMATS: frozendict[str, Format] = frozendict(
    {ending[1:]: "csv" for ending in WORKBOOKS},
    parquet="parquet", pq="parquet", csv="csv", tsv="csv", txt="csv",
    ndjson="ndjson", jsonl="ndjson", arrow="ipc", ipc="ipc", feather="ipc",
)  # fmt: skip
NAME_A_TABLE = "Name its rows with imb.table or imb.query; in a command or a job, with table or sql."
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Files:
    format: Format
    paths: list[Path]


def is_url(source: object) -> bool:
    return isinstance(source, str) and "://" in source


def find_paths(pattern: str) -> list[Path]:
    if is_url(pattern):
        raise InputError(f"Only local files can be used here, not {pattern!r}.")
    path = Path(pattern).expanduser()
    matches = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    paths = sorted({file for match in matches for file in _data_files(match)})
    if not paths:
        raise InputError(f"No data file matches {pattern!r}.")
    return paths


def local_files(sources: Iterable[str]) -> list[Path]:
    """Those that an output must not replace."""
    return [
        path
        for each in sources
        if not (is_url(each) or is_postgres_address(each))
        for path in find_paths(each)
    ]


def find_files(pattern: str) -> Files:
    paths = find_paths(pattern)
    for table in filter(_is_delta, {folder for path in paths for folder in path.absolute().parents}):
        raise InputError(
            f"The files of the Delta Lake table {str(table)!r} include deleted rows. Name that folder."
        )
    formats = {_format(file) for file in paths}
    if len(formats) > 1:
        raise InputError(
            f"{pattern!r} holds several formats: {listed(sorted(formats))}. Choose one with a glob."
        )
    return Files(formats.pop(), paths)


def partitions(path: Path) -> dict[str, str | None]:
    """The `key=value` folders above a file."""
    pairs = (folder.partition("=") for folder in path.parent.parts)
    return {
        unquote(key): None if value == _HIVE_NULL else unquote(value)
        for key, equals, value in pairs
        if equals
    }


def _data_files(path: Path) -> list[Path]:
    if not path.is_dir() or _is_delta(path):
        return [path]
    if (path / "metadata").is_dir():
        raise InputError(
            f"{str(path)!r} looks like an Iceberg table, whose files include deleted rows. "
            "Pass pl.scan_iceberg(...) instead."
        )
    # Writers leave markers and unfinished files under names that start with a dot or an underscore.
    return [
        file
        for file in path.rglob("*")
        if file.is_file()
        and not any(part.startswith((".", "_")) and "=" not in part for part in file.relative_to(path).parts)
    ]


def _is_delta(path: Path) -> bool:
    return (path / "_delta_log").exists()


def format_of(path: Path) -> Format | None:
    return _FORMATS.get(path.name.lower().removesuffix(".gz").removesuffix(".zst").rpartition(".")[2])


def _format(path: Path) -> Format:
    if _is_delta(path):
        return "delta"
    if path.suffix.lower() in {".duckdb", ".ddb", ".db"}:
        raise InputError(f"{str(path)!r} is a database. {NAME_A_TABLE}")
    if (found := format_of(path)) is None:
        raise InputError(
            f"Cannot tell the format of {str(path)!r}. Its name must end in {listed(_FORMATS, 20)}."
        )
    return found
