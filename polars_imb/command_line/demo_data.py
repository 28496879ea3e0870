"""A seeded table of card payments, of which about one in two hundred is fraud."""

import numpy as np
import polars as pl

from polars_imb.intervals.settings import check_count
from polars_imb.metrics.arrays import Floats

# Channel: its share of payments, its fraud rate, and how far apart the champion puts the classes.
_CHANNELS = {
    "app": (0.3, 0.004, 2.6),
    "phone": (0.01, 0.004, 1.2),
    "shop": (0.39, 0.001, 2.0),
    "web": (0.3, 0.011, 2.3),
}


def payments(rows: int, seed: int) -> pl.DataFrame:
    check_count("rows", rows, 1, 200_000_000)
    check_count("seed", seed, 0, 2**63 - 1)
    random = np.random.default_rng(seed)
    shares, rates, separations = np.array(list(_CHANNELS.values())).T
    channel = random.choice(len(shares), rows, p=shares)
    rate, separation = rates[channel], separations[channel]
    fraud = random.random(rows) < rate
    noise = random.standard_normal((2, rows))

    def score(own: Floats, gap: Floats) -> Floats:
        return np.asarray(1 / (1 + (1 - rate) / rate * np.exp(-gap * (own + gap * (fraud - 0.5)))))

    return pl.DataFrame(
        {
            "channel": pl.Series(list(_CHANNELS)).gather(channel),
            "fraud": fraud,
            "champion": score(noise[0], separation),
            "challenger": score(0.96 * noise[0] + 0.28 * noise[1], separation + 0.08),
        }
    )
