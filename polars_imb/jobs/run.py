"""The way in to jobs. Their libraries load only when one is run."""

import datetime
import os

lazy from polars_imb.jobs.running import JobResult, run_job


def run(
    job: str | os.PathLike[str], *, as_of: str | datetime.date | None = None, check: bool = False
) -> JobResult:
    """Runs a job file, as if at the time `as_of`. A gate that fails shows in `status`, and raises nothing.

    With `check`, only the file, the columns and their types are checked, and nothing is written.
    """
    return run_job(job, as_of, check=check)
