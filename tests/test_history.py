"""The history loses nothing: on a rerun, a kill, a full disk, or two runs at once."""

import datetime
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from test_jobs import HEAD, ROWS, TIME

import polars_imb as imb

# A run whose writing goes wrong in one way or another.
PROGRAM = """
import os, resource, signal, sys, time
from polars_imb.command_line import main
from polars_imb.jobs import history

job, fault = sys.argv[1:]
if fault == "full":
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
elif fault == "slow":
    read = history.read_history
    history.read_history = lambda path: (read(path), time.sleep(0.7))[0]
else:
    setattr(os, fault, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
sys.exit(main(["run", job, "--as-of=2026-03-10"]))
"""


@pytest.fixture
def job(tmp_path):
    ROWS.write_parquet(tmp_path / "scores.parquet")
    (path := tmp_path / "job.toml").write_text(HEAD + TIME)
    imb.run(path, as_of="2026-03-08")
    return path


def start(job, fault):
    return subprocess.Popen(
        [sys.executable, "-c", PROGRAM, job, fault], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def stored(job):
    return pl.read_parquet(job.with_name("history.parquet"))


def test_a_rerun_replaces_its_own_periods_and_nothing_else(job):
    before = stored(job)
    for _ in range(2):
        imb.run(job, as_of="2026-03-10")
    days = stored(job).filter(kind="estimate", model="score").select(pl.col("period", "as_of").dt.day())
    assert days.sort("period", "as_of").rows() == [
        (None, 8),
        (None, 10),
        (3, 8),
        (4, 8),
        *((day, 10) for day in range(5, 10)),
    ]
    assert (
        stored(job)
        .filter(as_of=datetime.date(2026, 3, 8))
        .equals(before.filter(pl.col("period").dt.day().fill_null(0) < 5))
    )


@pytest.mark.parametrize(
    ("fault", "code"), [("fsync", -signal.SIGKILL), ("replace", -signal.SIGKILL), ("full", 4)]
)
def test_a_failed_write_leaves_the_history_whole(job, fault, code):
    before = stored(job)
    assert start(job, fault).wait() == code
    assert stored(job).equals(before)
    imb.run(job, as_of="2026-03-10")
    assert stored(job).height > before.height
    assert not [*job.parent.glob(".*.part")]


def test_two_runs_at_once_both_count(job):
    others = [job.with_name(f"{name}.toml") for name in "ab"]
    for other in others:
        other.write_text(job.read_text().replace('name = "job"', f'name = "{other.stem}"'))
    assert [each.wait() for each in [start(other, "slow") for other in others]] == [0, 0]
    assert set(stored(job)["job"]) == {"job", "a", "b"}


def test_a_history_of_version_1_opens_whole(job):
    shutil.copy(sample := Path(__file__).with_name("history_v1.parquet"), job.with_name("history.parquet"))
    imb.run(job, as_of="2026-03-10")
    old = pl.read_parquet(sample)
    assert set(old["kind"]) == {"estimate", "comparison", "gate"}
    assert stored(job).filter(job="sample")[old.columns].equals(old)


def test_a_newer_or_foreign_file_is_left_alone(job):
    for other in (stored(job).with_columns(format_version=pl.lit(2, pl.Int64)), ROWS):
        other.write_parquet(job.with_name("history.parquet"))
        with pytest.raises(imb.InputError, match="left as it is"):
            imb.run(job, as_of="2026-03-10")
        assert stored(job).equals(other)
