"""Times a call, and reads its memory."""

import re
import time
from collections.abc import Callable
from pathlib import Path


def best_of[Answer](call: Callable[[], Answer], budget: float = 3.0) -> tuple[float, Answer]:
    """The least of up to 200 runs within the budget; at least 3, unless one takes longer than all of it."""
    times: list[float] = []
    while not times or (sum(times) < budget and len(times) < 200) or (len(times) < 3 and times[0] < budget):
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
    return min(times), answer


def extra_gib(call: Callable[[], object]) -> float:
    """How far the resident set rises during the call. Linux only, and meaningful in a fresh process."""

    def kib(field: str) -> int:
        return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0])

    Path("/proc/self/clear_refs").write_text("5")
    before = kib("VmRSS")
    call()
    return (kib("VmHWM") - before) / 2**20
