"""The commands for job files."""

import logging
import time
from pathlib import Path

import polars_imb as imb
from polars_imb.errors import InputError
lazy from polars_imb.jobs import starter
lazy from polars_imb.presentation import cells


def run(job: Path, /, *, as_of: str | None = None, check: bool = False) -> int:
    """Run a job file. Exits with 1 if a gate fails, and 3 if one has too little data.

    Parameters
    ----------
    job
        The TOML file.
    as_of
        Run as if at this date or time, for a backfill.
    check
        Only check the file, the columns and their types.
    """
    log, handler = logging.getLogger("polars_imb"), logging.StreamHandler()
    handler.setFormatter(
        formatter := logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    )
    formatter.converter = time.gmtime
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        result = imb.run(job, as_of=as_of, check=check)
    finally:
        log.removeHandler(handler)
    print(result.summary, end="")
    return {cells.PASSED: 0, cells.FAILED: 1, cells.TOO_LITTLE: 3}[result.status]


def init(source: str, job: Path = Path("job.toml"), /) -> None:
    """Write a commented job file to begin from.

    Parameters
    ----------
    source
        A data file, a quoted glob, or a folder.
    job
        The file to write.
    """
    text = starter.starter(source, job)
    try:
        with job.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"Cannot write {str(job)!r}: {error.strerror}.") from None
    print(f"Wrote {job}. Check the columns that it suggests.")
