"""Seeded tables. The peers' process imports this too, so it needs only NumPy and Polars."""

import numpy as np
import polars as pl


def binormal(random: np.random.Generator, rows: int, rate: float, separation: float = 1.8) -> pl.DataFrame:
    """Calibrated probabilities from two normal classes, and an equally good rival correlated at 0.8."""
    label, noise = random.random(rows) < rate, random.standard_normal((2, rows))
    noise[1] = 0.8 * noise[0] + 0.6 * noise[1]
    score, rival = probability(noise + separation * label, rate, separation)
    return pl.DataFrame({"y": label.astype(np.int64), "score": score, "rival": rival})


def probability(evidence: np.ndarray, rate: float, separation: float) -> np.ndarray:
    return 1 / (1 + (1 - rate) / rate * np.exp(-separation * (evidence - separation / 2)))


def scored(rows: int, rate: float) -> pl.DataFrame:
    random = np.random.default_rng(rows)
    return binormal(random, rows, rate).with_columns(
        rounded=pl.col("score").round(3),
        w=random.lognormal(0, 1, rows),
        thousand=random.integers(1000, size=rows),
        many=random.integers(max(rows // 100, 1), size=rows),
    )
