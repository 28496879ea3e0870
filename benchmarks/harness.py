"""What a benchmark is, and the peers' plumbing."""

import functools
import json
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from timing import best_of

type Timed = tuple[float, Sequence[float]]


@dataclass(frozen=True)
class Case:
    work: str
    peer: str
    target: float | None  # how many times faster than the peer
    ours: Callable[[], Sequence[float]]
    theirs: Callable[[], Timed]
    tolerance: float | None = 1e-9  # None where the two compute different things


def timed(call: Callable[[], Sequence[float]]) -> Callable[[], Timed]:
    return functools.cache(lambda: best_of(call))


@functools.cache
def _rapidstats_process() -> subprocess.Popen[str]:
    packages = [f"--with={name}" for name in ("rapidstats", "pyarrow", "numpy")]
    command = ["uv", "run", "--quiet", "--no-project", "--python=3.14", *packages, "rapidstats_peer.py"]
    pipe = subprocess.PIPE
    return subprocess.Popen(
        command, cwd=Path(__file__).parent, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True
    )


def rapidstats(job: str, table: tuple[int, float] | None, **keywords: object) -> Callable[[], Timed]:
    @functools.cache
    def ask() -> Timed:
        process = _rapidstats_process()
        print(json.dumps([job, table, keywords]), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    return ask


def run(case: Case) -> str:
    """A row of the table in docs/speed.md."""
    (theirs, expected), (ours, found) = case.theirs(), best_of(case.ours)
    if case.tolerance is not None:
        check_equal(found, expected, case.tolerance, case.work)
    ratio = theirs / ours
    target = "" if case.target is None else f"{case.target:g}x{verdict(ratio >= case.target)}"
    cells = case.work, milliseconds(ours), case.peer, milliseconds(theirs), faster_by(ratio), target
    return f"| {' | '.join(cells)} |"


def check_equal(found: Sequence[float], expected: Sequence[float], tolerance: float, work: str) -> None:
    ours, theirs = np.array(found, float)[: len(expected)], np.array(expected, float)
    known = ~np.isnan(ours)  # peers differ on what an undefined value is
    assert known.mean() > 0.5, work
    np.testing.assert_allclose(ours[known], theirs[known], rtol=tolerance, err_msg=work)


def verdict(is_met: bool) -> str:
    return "" if is_met else " **missed**"


def faster_by(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:{'.1f' if ratio >= 0.1 else '.1g'}}x"


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.{int(seconds < 0.1)}f}"
