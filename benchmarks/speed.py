"""Prints the tables of docs/speed.md. Run it with: uv run --group benchmark benchmarks/speed.py"""

import argparse
import multiprocessing
import time

import binary
import decisions
import harness
import nightly
import starting
import sweep
import tasks
import warehouses
from timing import extra_gib

SUITES = {
    "binary": binary.estimates,
    "intervals": binary.intervals,
}
SUITES |= {name: getattr(tasks, name) for name in ("ranking", "multiclass", "multilabel", "regression")}
SUITES |= {"decisions": decisions.cases, "job": nightly.cases, "start": starting.cases}
SUITES |= {"postgres": warehouses.postgres, "spark": warehouses.spark}
# These have tables of their own.
TABLES = {"sweep": (sweep.HEADER, sweep.rows), "files": (warehouses.FILES_HEADER, warehouses.files)}
MEMORY = binary.MEMORY | tasks.MEMORY | nightly.MEMORY


def _memory_row(work: str) -> str:
    limit, prepare = MEMORY[work]
    call = prepare()
    time.sleep(2)  # lets the allocator return what making the table used
    start = time.perf_counter()
    used = extra_gib(call)
    target = "" if limit is None else f"under {limit}{harness.verdict(used <= limit)}"
    return f"| {work} | {time.perf_counter() - start:.1f} | {used:.2f} | {target} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", choices=[*SUITES, *TABLES, "memory"])
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    arguments = parser.parse_args()
    for suite in arguments.suites or [*SUITES, *TABLES, "memory"]:
        if suite in TABLES:
            header, rows = TABLES[suite]
            print(f"\n{header}")
            for row in rows(arguments.only):
                print(row, flush=True)
            continue
        if suite == "memory":
            print("\n| Work | Seconds | GiB beyond the input | Target |\n| --- | ---: | ---: | --- |")
            with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
                print(*pool.map(_memory_row, MEMORY, chunksize=1), sep="\n")
            continue
        print(
            "\n| Work | ms | Peer | Peer's ms | Faster by | Target |", "|---|--:|---|--:|--:|---|", sep="\n"
        )
        for case in SUITES[suite]():
            if arguments.only in case.work:
                print(harness.run(case), flush=True)
