"""How far the fast bootstrap's percentile ends lie from those of the plain bootstrap of rows.

The tables are large enough that scores are binned and units are dealt into blocks. With these numbers of
replicates, chance alone moves an end by about 0.025 standard errors.
"""

import numpy as np
import polars as pl
from data import binormal, probability

import polars_imb as imb

ROWS, FAST, PLAIN = 10_000, 100_000, 15_000


def expressions(score: str, weight: str | None) -> dict[str, pl.Expr]:
    return {
        "roc_auc": imb.roc_auc("y", score, weight=weight),
        "average_precision": imb.average_precision("y", score, weight=weight),
        "log_loss": imb.log_loss("y", score, weight=weight),
        "recall@5%": imb.recall("y", score, fraction=0.05, weight=weight),
        "precision@recall=0.8": imb.precision("y", score, recall=0.8, weight=weight),
    }


def gaps(frame: pl.DataFrame, score="score", weight=None, cluster=None, rival=None) -> list[float]:
    chosen = expressions(score, weight)
    options = {"label": "y", "metrics": list(chosen), "weight": weight, "cluster": cluster}
    options |= {"interval": "percentile", "replicates": FAST}
    if rival is None:
        fast = imb.evaluate(frame, score=score, **options)
    else:
        fast = imb.compare(frame, score=[score, rival], **options)
        chosen = {name: each - chosen[name] for name, each in expressions(rival, weight).items()}
    named = [each.alias(name) for name, each in chosen.items()]
    needed = frame.select({"y", score, weight, cluster, rival} - {None})
    plain = imb.percentile_intervals(
        imb.bootstrap(needed, named, strata=() if cluster else "y", cluster=cluster, replicates=PLAIN)
    )
    ends = [((fast[end] - plain[end]) / plain["std_error"]).abs() for end in ("lower", "upper")]
    return np.max(ends, axis=0).tolist()


def table(rate: float) -> pl.DataFrame:
    random = np.random.default_rng(7)
    frame = binormal(random, ROWS, rate)
    card, noise = np.arange(ROWS) // 2, random.standard_normal((3, ROWS))
    shift = 1.8 * frame["y"].to_numpy()
    own = (noise[0][card] + noise[1]) / np.sqrt(2)
    return frame.with_columns(
        score=probability(own + shift, rate, 1.8),
        rival=probability(0.99 * own + np.sqrt(1 - 0.99**2) * noise[2] + shift, rate, 1.8),
        w=random.lognormal(0, 1.5, ROWS),
        card=card,
    ).with_columns(tied=pl.col("score").round(2).clip(0.005, 0.995))


if __name__ == "__main__":
    rare, common = table(0.02), table(0.3)
    cases = {
        "2% positive": (rare, {}),
        "30% positive": (common, {}),
        "Scores to 2 digits": (common, {"score": "tied"}),
        "Log-normal weights": (rare, {"weight": "w"}),
        "5,000 clusters": (rare, {"cluster": "card"}),
        "Two models correlated at 0.99": (rare, {"rival": "rival"}),
    }
    names = [f"`{name}`" for name in expressions("score", None)]
    print(f"| Table | {' | '.join(names)} |\n| --- |{' ---: |' * len(names)}")
    for name, (frame, options) in cases.items():
        print(f"| {name} | {' | '.join(f'{gap:.2f}' for gap in gaps(frame, **options))} |", flush=True)
