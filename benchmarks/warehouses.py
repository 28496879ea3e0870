"""Rows that stay where they are: Parquet files larger than memory, PostgreSQL and Spark."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
from adbc_driver_postgresql import dbapi
from data import binormal, scored
from harness import Case, check_equal, timed, verdict
from sklearn import metrics as sk

import polars_imb as imb
from polars_imb.engines.databases.postgres import Postgres

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import servers

ROWS, FILE = 10_000_000, 10_000_000
BOTH = {"label": "y", "score": "score", "metrics": ["roc_auc", "average_precision"]}
FILES_HEADER = "| Parquet files | Rows | Seconds | ns a row | Peak GiB | Target |\n|---|--:|--:|--:|--:|---|"


def postgres() -> Iterator[Case]:
    with servers.postgres() as server:
        with dbapi.connect(server.url.replace("reader", "admin"), autocommit=True) as loading:
            loading.cursor().adbc_ingest(
                "scored", scored(ROWS, 0.01).select(pl.col("y") == 1, "score").to_arrow()
            )
        server.admin.execute("VACUUM ANALYZE scored")
        table, fetched, fetch = imb.table(server.url, "scored"), [], Postgres.fetch

        def peer():
            with dbapi.connect(server.url) as connection, connection.cursor() as cursor:
                cursor.execute("SELECT y, score FROM scored")
                y, score = (each.to_numpy() for each in cursor.fetch_arrow_table().columns)
            return [sk.roc_auc_score(y, score), sk.average_precision_score(y, score)]

        with mock.patch.object(Postgres, "fetch", lambda *each: fetched.append(fetch(*each)) or fetched[-1]):
            imb.evaluate(table, **BOTH)
        share = sum(map(len, fetched)) / ROWS
        theirs, name = timed(peer), "ADBC and scikit-learn, bare"
        work = f"PostgreSQL, AUC + AP with intervals, {share:.3%} of the rows fetched{verdict(share < 0.001)}"
        yield Case(work, name, 1, lambda: imb.evaluate(table, **BOTH)["estimate"], theirs)
        yield Case(
            "the same without intervals",
            name,
            None,
            lambda: imb.evaluate(table, interval=None, **BOTH)["estimate"],
            theirs,
        )


def spark() -> Iterator[Case]:
    settings = {"spark.driver.memory": "8g", "spark.sql.shuffle.partitions": "8"}
    with tempfile.TemporaryDirectory() as folder, servers.spark(settings, os.process_cpu_count()) as server:
        for at, part in enumerate(
            scored(ROWS, 0.01).select("score", pl.col("y") * 1.0).iter_slices(ROWS // 8)
        ):
            part.write_parquet(f"{folder}/{at}.parquet")
        rows = server.session.read.parquet(folder)

        def peer(rows=rows):
            """In the JVM, unbinned, and with one sort for both areas."""
            metrics = server.session._jvm.org.apache.spark.mllib.evaluation.BinaryClassificationMetrics
            found = metrics(metrics(rows._jdf).scoreAndLabels(), 0)  # of a frame, it would use 1,000 bins
            auc, _ = found.areaUnderROC(), found.areaUnderPR()  # its PR area is a trapezoid sum, not AP
            found.unpersist()
            return [auc]

        def ours(**options):
            return lambda: imb.evaluate(rows, **BOTH, **options)["estimate"]

        peer(rows.sample(0.05)), ours()()  # the JVM compiles as it goes
        theirs, name = timed(peer), "MLlib's `BinaryClassificationMetrics`"
        yield Case("Spark, AUC + AP", name, 2, ours(interval=None), theirs)
        yield Case("the same with intervals", "the same, bare", None, ours(), theirs)


def _write(folder: Path, rows: int, rate: float) -> None:
    for at in range(rows // FILE):
        random = np.random.default_rng(at)
        frame = binormal(random, FILE, rate).select("y", "score", segment=random.integers(1000, size=FILE))
        frame.with_columns(w=pl.col("segment") % 3 + 1).write_parquet(folder / f"{at}.parquet")


def _process(folder: Path, *options: str) -> tuple[float, float, float]:
    """Its seconds, its peak GiB, and the first segment's AUC."""
    command = [Path(sys.executable).with_name("polars-imb"), "evaluate", folder, "--label=y", "--score=score"]
    # A process starts with its parent's peak, so a small one stands between.
    measuring = "import os, sys; print(os.wait4(os.spawnv(1, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", measuring, *command, "--format=json", *options])
    seconds, (results, _, kib) = time.perf_counter() - start, output.strip().rpartition(b"\n")
    auc = next(row for row in json.loads(results) if row["metric"] == "roc_auc")
    assert auc["lower"] < auc["estimate"] < auc["upper"]
    return seconds, int(kib) / 2**20, auc["estimate"]


def _rank_sum(rows: pl.LazyFrame) -> float:
    pos, neg = (np.sort(rows.filter(y=y).select("score").collect().to_series()) for y in (1, 0))
    return (neg.searchsorted(pos).sum() + neg.searchsorted(pos, "right").sum()) / 2 / len(pos) / len(neg)


def files(only: str) -> Iterator[str]:
    small = None
    for work, rows, rate, more, limit in (
        ("1% positive", 20_000_000, 0.01, [], None),
        ("1% positive", 200_000_000, 0.01, [], 1.5),
        ("1% positive in 1,000 segments", 200_000_000, 0.01, ["--by=segment"], 4),
        ("30% positive", 200_000_000, 0.3, [], 4),
        ("1% positive, weighted", 60_000_000, 0.01, ["--weight=w"], None),
    ):
        if only not in work:
            continue
        with tempfile.TemporaryDirectory() as folder:
            _write(Path(folder), rows, rate)
            seconds, gib, auc = _process(Path(folder), *more)
            table = pl.scan_parquet(folder)
            if "--weight=w" in more:
                table = table.select(pl.col("y", "score").repeat_by("w").explode())
            check_equal(
                [auc], [_rank_sum(table.filter(segment=0) if "segments" in work else table)], 1e-9, work
            )
        each, target = seconds / rows, "" if limit is None else f"under {limit} GiB{verdict(gib < limit)}"
        if limit == 1.5:
            target += f"; 1.5x the time a row at 20M ({each / small:.2f}x){verdict(each <= 1.5 * small)}"
        small = small or each
        yield f"| {work} | {rows:,} | {seconds:.1f} | {each * 1e9:,.0f} | {gib:.2f} | {target} |"
