"""Finds the files that a path, glob or folder stands for."""

import glob
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from polars_imb.errors import InputError, listed

type Format = Literal["parquet", "csv", "ndjson", "ipc"]

_FORMATS: frozendict[str, Format] = frozendict(
    parquet="parquet", pq="parquet", csv="csv", tsv="csv", txt="csv",
    ndjson="ndjson", jsonl="ndjson", arrow="ipc", ipc="ipc", feather="ipc",
    xlsx="csv", xlsm="csv", xlsb="csv", xls="csv", ods="csv",  # workbooks are read as delimited text
)  # fmt: skip
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Files:
    format: Format
    paths: list[Path]


def find_paths(pattern: str) -> list[Path]:
    if "://" in pattern:
        # The address is not repeated, since it may hold a password.
        raise InputError("URLs are not read. Give a local path, or a Polars LazyFrame that scans the URL.")
    path = Path(pattern).expanduser()
    matches = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    paths = sorted({file for match in matches for file in _data_files(match)})
    if not paths:
        raise InputError(f"No data file matches {pattern!r}.")
    return paths


def find_files(pattern: str) -> Files:
    paths = find_paths(pattern)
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
    if not path.is_dir():
        return [path]
    if (path / "_delta_log").exists() or (path / "metadata").is_dir():
        raise InputError(
            f"{str(path)!r} looks like a Delta Lake or Iceberg table, whose files include deleted rows. "
            "Pass pl.scan_delta(...) or pl.scan_iceberg(...) instead."
        )
    # Writers leave markers and unfinished files under names that start with a dot or an underscore.
    return [
        file
        for file in path.rglob("*")
        if file.is_file()
        and not any(part.startswith((".", "_")) and "=" not in part for part in file.relative_to(path).parts)
    ]


def format_of(path: Path) -> Format | None:
    return _FORMATS.get(path.name.lower().removesuffix(".gz").removesuffix(".zst").rpartition(".")[2])


def _format(path: Path) -> Format:
    if (found := format_of(path)) is None:
        raise InputError(
            f"Cannot tell the format of {str(path)!r}. Its name must end in {listed(_FORMATS, 20)}."
        )
    return found
