"""The sweep's tables, and what a peer must do to read them. The peers' process imports this too."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from data import binormal

y, score, chance = pl.col("y"), pl.col("score"), pl.col("chance")
_NAMES = pl.lit(pl.Series([f"merchant category {number:04}" for number in range(1000)]))


@dataclass(frozen=True)
class Shape:
    change: Callable[[pl.DataFrame], pl.DataFrame] = lambda frame: frame
    rate: float = 0.02
    by: str | None = None
    weight: str | None = None
    positive: str | None = None
    format: str = "parquet"

    def for_peer(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Peers take Boolean labels, and no nulls."""
        used = frame.select(y == (self.positive or 1), score, *filter(None, (self.by, self.weight)))
        return used.drop_nulls() if used["score"].has_nulls() else used


def _with(**columns: pl.Expr) -> Callable[[pl.DataFrame], pl.DataFrame]:
    return lambda frame: frame.with_columns(**columns)


SHAPES = {
    "plain": Shape(),
    "Float32 scores": Shape(_with(score=score.cast(pl.Float32))),
    "integer scores": Shape(_with(score=(score * 1e6).cast(pl.Int64))),
    "few distinct scores": Shape(_with(score=score.round(1))),
    "sorted input": Shape(lambda frame: frame.sort("score", descending=True)),
    "0.01% positive": Shape(rate=0.0001),
    "50% positive": Shape(rate=0.5),
    "95% positive": Shape(rate=0.95),
    "text labels": Shape(_with(y=pl.lit(pl.Series(["legitimate", "fraud"])).gather(y)), positive="fraud"),
    "20 text segments": Shape(_with(key=_NAMES.gather((chance * 20).cast(pl.Int32))), rate=0.1, by="key"),
    "skewed segments, up to 1,000": Shape(
        _with(key=((pl.len() / 50).clip(0, 1000) * chance**8).cast(pl.Int64)), rate=0.3, by="key"
    ),
    "weights": Shape(_with(w=chance + 0.5), weight="w"),
    "nulls": Shape(_with(y=pl.when(chance > 0.02).then(y), score=pl.when(chance < 0.95).then(score))),
    "1,000 chunks": Shape(lambda frame: pl.concat(frame.iter_slices(frame.height // 1000), rechunk=False)),
    "200 unused columns": Shape(_with(**{f"unused{number}": pl.col("flag") for number in range(200)})),
    "CSV": Shape(format="csv"),
}


@functools.lru_cache(2)
def _drawn(rows: int, rate: float) -> pl.DataFrame:
    random = np.random.default_rng(rows)
    frame = binormal(random, rows, max(rate, 5 / rows))
    return frame.with_columns(chance=random.random(rows), flag=pl.col("rival") > rate)


def shaped(name: str, rows: int) -> pl.DataFrame:
    return SHAPES[name].change(_drawn(rows, SHAPES[name].rate))


def read(path: str, shape: Shape) -> pl.DataFrame:
    scan = pl.scan_csv if shape.format == "csv" else pl.scan_parquet
    return scan(path).select(y, score, *filter(None, (shape.by, shape.weight))).collect()
