"""Writes seeded data for the example jobs, into a folder named data beside them."""

import argparse
import datetime
from pathlib import Path

import numpy as np
import polars as pl

LAST_DAY = datetime.datetime(2026, 4, 1, tzinfo=datetime.UTC)
DAYS = 45


def payments(folder: Path, rows: int) -> None:
    """Every fraud and one in ten of the other payments. Chargebacks come up to 14 days late, some twice."""
    random = np.random.default_rng(0)
    channel, fraud = random.choice(3, rows, p=[0.5, 0.35, 0.15]), random.random(rows) < 0.02
    noise = random.standard_normal((2, rows))

    def score(evidence: np.ndarray, gap: np.ndarray) -> np.ndarray:
        return 1 / (1 + 490 * np.exp(-gap * (evidence + gap * (fraud - 0.5))))

    gap = np.array([2.6, 2.3, 1.9])[channel]
    table = pl.DataFrame(
        {
            "txn_id": np.arange(rows),
            "ts": np.sort(random.integers(-DAYS * 86_400, 0, rows)),
            "country": pl.Series(["DE", "FR", "IT", "NL"]).gather(random.integers(4, size=rows)),
            "channel": pl.Series(["web", "app", "shop"]).gather(channel),
            "amount": random.lognormal(4, 1, rows).round(2),
            "champion": score(noise[0], gap),
            "challenger": score(0.9 * noise[0] + np.sqrt(1 - 0.9**2) * noise[1], gap + 0.15),
            "weight": np.where(fraud, 1, 10),
        }
    ).with_columns(ts=pl.lit(LAST_DAY) + pl.duration(seconds="ts"))
    table.with_columns(date=pl.col("ts").dt.date()).write_parquet(folder / "scores", partition_by="date")
    late = pl.duration(hours=pl.Series(random.integers(24, 14 * 24, fraud.sum())))
    charged = table.filter(fraud).select("txn_id", reported=pl.col("ts") + late)
    pl.concat([charged, charged.sample(fraction=0.05, seed=0)]).write_csv(folder / "chargebacks.csv")


def search(folder: Path, queries: int = 400, items: int = 40) -> None:
    random, rows = np.random.default_rng(1), queries * items
    grade, noise = random.choice(4, rows, p=[0.7, 0.15, 0.1, 0.05]), random.standard_normal((2, rows))
    table = pl.DataFrame({"query": np.arange(rows) // items, "Q0": "Q0", "item": np.arange(rows)})
    text = {"separator": " ", "include_header": False}
    table.with_columns(grade=grade).filter(random.random(rows) < 0.92).write_csv(folder / "qrels.txt", **text)
    for name, score in {
        "live": grade + 1.5 * noise[0],
        "candidate": grade + 1.25 * noise[0] + 0.5 * noise[1],
    }.items():
        table.with_columns(rank=0, score=score, tag=pl.lit(name)).write_csv(folder / f"{name}.run", **text)
    about = {"locale": random.choice(["de", "en", "fr"], queries), "traffic": random.integers(1, 20, queries)}
    pl.DataFrame({"query": np.arange(queries), **about}).write_csv(folder / "queries.csv")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=300_000)
    (data := Path(__file__).parent / "data").mkdir(exist_ok=True)
    payments(data, parser.parse_args().rows)
    search(data)
