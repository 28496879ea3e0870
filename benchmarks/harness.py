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


def rapidstats(job: str, table: tuple[int, float], **keywords: object) -> Callable[[], Timed]:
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
        found, expected = np.array(found, float)[: len(expected)], np.array(expected, float)
        known = ~np.isnan(found)  # peers differ on what an undefined value is
        assert known.mean() > 0.5
        np.testing.assert_allclose(found[known], expected[known], rtol=case.tolerance, err_msg=case.work)
    ratio = theirs / ours
    target = (
        "" if case.target is None else f"{case.target:g}x" + (" **missed**" if ratio < case.target else "")
    )
    shown = f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:.1f}x"
    return f"| {case.work} | {_ms(ours)} | {case.peer} | {_ms(theirs)} | {shown} | {target} |"


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{int(seconds < 0.1)}f}"
