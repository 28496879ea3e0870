"""The example job for fraud, at 10M evaluated rows, against a script that gives only its bare estimates."""

import functools
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Case, timed
from sklearn import metrics as sk

import polars_imb as imb

ROWS = 15_000_000  # of 45 days, of which 30 are mature


@functools.cache
def _folder() -> tempfile.TemporaryDirectory:
    folder = tempfile.TemporaryDirectory()
    for name in ("make_data.py", "fraud.toml"):
        shutil.copy(Path(__file__).parents[1] / "docs/examples" / name, folder.name)
    subprocess.run([sys.executable, Path(folder.name, "make_data.py"), f"--rows={ROWS}"], check=True)
    return folder


def _job():
    job = Path(_folder().name, "fraud.toml")

    def run():
        results = imb.run(job, as_of="2026-04-01").results
        return results.filter(kind="estimate", grouping="", model="champion")["estimate"]

    return run


def _estimates(rows: pd.DataFrame, model: str) -> list[float]:
    """All six metrics from two sorts."""
    y, score, weight, amount = (rows[name].to_numpy() for name in ("fraud", model, "weight", "amount"))
    fpr, recall, thresholds = sk.roc_curve(y, score, sample_weight=weight, drop_intermediate=False)
    money = sk.roc_curve(y, score, sample_weight=weight * amount, drop_intermediate=False)[1]
    tp, fp = recall * weight[y].sum(), fpr * weight[~y].sum()
    precision = tp / np.maximum(tp + fp, 1e-300)
    cost = 5 * fp + (1 - money) * (weight * amount)[y].sum()
    assert len(thresholds) == len(money)
    return [
        np.diff(recall) @ precision[1:],
        recall[fpr <= 0.001].max(),
        np.interp(weight.sum() / 100, tp + fp, money),
        sk.auc(fpr, recall),
        recall[precision >= 0.8].max(initial=0),
        cost.min() / weight.sum(),
    ]


def _script() -> list[float]:
    data = Path(_folder().name, "data")
    rows, charged = (
        pd.read_parquet(data / "scores", partitioning=None).drop(columns="date"),
        pd.read_csv(data / "chargebacks.csv"),
    )
    rows["day"] = rows["ts"].dt.tz_convert("Europe/Berlin").dt.normalize()
    rows = rows[(rows["day"] >= "2026-02-16") & (rows["day"] < "2026-03-18")]
    arrived = pd.to_datetime(charged["reported"]) < pd.Timestamp("2026-04-01", tz="Europe/Berlin")
    rows["fraud"] = rows["txn_id"].isin(charged["txn_id"][arrived])
    parts = [
        rows,
        *(part for by in ("day", "country", ["channel", "country"]) for _, part in rows.groupby(by)),
    ]
    found = [_estimates(part, model) for part in parts for model in ("champion", "challenger")]
    return found[0]


def cases() -> Iterator[Case]:
    yield Case("the nightly job, 10M rows", "pandas and scikit-learn, bare", 3, _job(), timed(_script))


MEMORY = {"the nightly job, with its 10M rows (0.6 GiB)": (2.6, _job)}
