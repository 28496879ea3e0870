"""Seeded tables for tests."""

import numpy as np
import polars as pl

from polars_imb.metrics.registry import METRICS

CUTS = ["threshold=0.5", "7", "15%", "precision=0.5", "recall=0.6", "fpr=0.2", "best"]
_PARAMETERS = {"fbeta": "(beta=2)", "cost": "(fp=1,fn=7)", "mean": "(score)"}
_PARAMETERS |= {
    "total_cost": "(fp=amount,fn=9,tp=amount)",
    "amount_recall": "(amount=amount)",
    "ece": "(bins=4)",
}


def spellings(cuts=CUTS):
    """Every registered metric at every cut, so that a new metric inherits the laws."""
    found = ["roc_auc(max_fpr=0.3)", "roc_auc(max_fpr=0.3,raw=true)"]
    for name, metric in METRICS.items():
        spelled = name + _PARAMETERS.get(name, "")
        if metric.reads == "confusion":
            found += [f"{spelled}@{cut}" for cut in cuts if cut != "best" or metric.better]
        else:
            found.append(spelled)
    return found


def tied(seed, rows=60, levels=10):
    """Heavy ties and uneven weights, in three segments, with a fourth of negatives only."""
    random = np.random.default_rng(seed)
    segment = random.choice(4, rows, p=[0.45, 0.3, 0.15, 0.1])
    label = (random.random(rows) < 0.35) & (segment < 3)
    score = np.round(np.clip(random.normal(0.4 + 0.2 * label, 0.25), 0, 1) * levels) / levels
    weight = random.choice([0.1, 0.7, 1, 3.3], rows)
    return pl.DataFrame(
        {
            "y": label.astype(int),
            "score": score,
            "w": weight,
            "g": segment,
            "amount": random.integers(50, size=rows),
        }
    )


def binormal(seed, rows, rate, separation=1.8):
    """Calibrated probabilities from two normal classes, and a rival correlated at 0.99 within each."""
    random = np.random.default_rng(seed)
    label, noise = random.random(rows) < rate, random.standard_normal((2, rows))
    noise[1] = 0.99 * noise[0] + np.sqrt(1 - 0.99**2) * noise[1]
    log_odds = np.log(rate / (1 - rate)) + separation * (noise + separation * (label - 0.5))
    score, rival = 1 / (1 + np.exp(-log_odds))
    return pl.DataFrame({"y": label, "score": score, "rival": rival, "w": random.lognormal(0, 1.2, rows)})


def _by_class(prefix, values):
    return {f"{prefix}_{name}": column for name, column in zip("abcd", values.T, strict=True)}


def multiclass(seed, rows):
    """Four classes of unequal size, with their probabilities and the likeliest."""
    random, names = np.random.default_rng(seed), np.array(list("abcd"))
    label = random.choice(4, rows, p=[0.4, 0.25, 0.2, 0.15])
    odds = np.exp(random.standard_normal((rows, 4)) + 1.2 * np.eye(4)[label])
    columns = {"y": names[label], "guess": names[odds.argmax(1)], "w": random.choice([0.3, 1, 2.2], rows)}
    return pl.DataFrame(
        columns | _by_class("p", odds / odds.sum(1, keepdims=True)) | {"g": np.arange(rows) % 2}
    )


def multilabel(seed, rows):
    """Four labels, as indicator columns and as lists, with scores and the flags at 0.5."""
    random = np.random.default_rng(seed)
    truth = random.random((rows, 4)) < [0.4, 0.3, 0.2, 0.15]
    scores = np.round(np.clip(random.normal(0.3 + 0.3 * truth, 0.2), 0, 1), 1)
    sets = {"tags": truth, "guesses": scores >= 0.5}
    lists = {
        key: [[name for name, on in zip("abcd", row, strict=True) if on] for row in each]
        for key, each in sets.items()
    }
    columns = _by_class("y", truth) | _by_class("p", scores) | _by_class("f", scores >= 0.5) | lists
    return pl.DataFrame(columns | {"w": random.choice([0.3, 1, 2.2], rows), "g": np.arange(rows) % 2})


def write_manual_files(folder):
    """The files that the manual's examples read."""
    random, rows = np.random.default_rng(0), 6000
    card = random.integers(900, size=rows)
    scored, score = binormal(0, rows, 0.05).with_row_index("id"), pl.col("score")
    scored.select("id", "y", v1="score", v2="rival").unpivot(
        index=["id", "y"], variable_name="model", value_name="score"
    ).write_parquet(folder / "stacked.parquet")
    outcome = pl.when(pl.col("id") % 20 == 0).then(2).otherwise(pl.col("y").cast(pl.Int8))
    scored.select(
        outcome=pl.lit(pl.Series(["good", "bad", "indeterminate"])).gather(outcome),
        points=(850 - 550 * score.sqrt()).cast(pl.Int32),
        pd=score,
        grade=(score.sqrt() * 5).cast(pl.Int8),
        vintage=pl.col("id") % 3,
    ).write_parquet(folder / "loans.parquet")
    scored.drop("id").rename({"rival": "challenger"}).with_columns(
        y=pl.col("y").cast(pl.Int8),
        country=np.array(["DE", "FR", "UK"])[card % 3],
        day=pl.date(2026, 3, pl.lit(pl.Series(random.integers(1, 29, rows)))),
        card=card,
        amount=random.lognormal(4, 1, rows),
    ).write_parquet(folder / "preds.parquet")
    actual, grade = random.gamma(4, 5, 300), random.integers(3, size=300)
    sales = pl.DataFrame({"actual": actual, "forecast": actual + random.standard_normal(300)})
    search = pl.DataFrame({"query": np.arange(300) // 10, "item": np.arange(300), "grade": grade})
    search = search.with_columns(score=grade + 3 * random.random(300), locale=pl.col("query") % 2)
    tables = {"sales": sales, "search": search, "tickets": multiclass(0, 300), "posts": multilabel(0, 300)}
    for name, table in tables.items():
        table.write_parquet(folder / f"{name}.parquet")
    text = {"separator": " ", "include_header": False}
    search.select("query", pl.lit(0), "item", "grade").write_csv(folder / "qrels.txt", **text)
    for name, score in {"bm25": pl.col("score") % 1, "dense": pl.col("score")}.items():
        search.select("query", pl.lit("Q0"), "item", rank=0, score=score).write_csv(
            folder / f"{name}.run", **text
        )
