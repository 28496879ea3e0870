"""How long the command takes to start."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import Case, timed


def _running(*command: object):
    return lambda: [subprocess.run(command, stdout=subprocess.DEVNULL).returncode]


def cases() -> Iterator[Case]:
    ours = _running(Path(sys.executable).with_name("polars-imb"), "--help")
    theirs = timed(_running(sys.executable, "-c", "import polars"))
    yield Case("`polars-imb --help`", "`import polars`", 0.67, ours, theirs)
