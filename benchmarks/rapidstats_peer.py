"""rapidstats has no build for Python 3.15, so it answers from a process of its own, one line for each job."""

import json
import sys

import polars as pl
import rapidstats
from data import scored
from rapidstats.metrics import average_precision, confusion_matrix_at_thresholds, roc_auc
from shapes import SHAPES, read, shaped
from timing import best_of


def bare(frame, score="score", weight=None, with_ap=False):
    columns = frame["y"].cast(pl.Boolean), frame[score]
    extra = [lambda: average_precision(*columns)] if with_ap else []
    return best_of(lambda: [roc_auc(*columns, weight and frame[weight]), *(call() for call in extra)])


def sweep(frame, metrics):
    columns = frame["y"].cast(pl.Boolean), frame["score"]
    seconds, found = best_of(
        lambda: confusion_matrix_at_thresholds(*columns, metrics=metrics, strategy="cum_sum")
    )
    return seconds, [found.filter(metric=name)["value"].sum() for name in metrics]


def cheapest(frame, fp, fn):
    """The time is that of the sweep alone."""
    columns = frame["y"].cast(pl.Boolean), frame["score"]
    seconds, found = best_of(
        lambda: confusion_matrix_at_thresholds(*columns, metrics=["fp", "fn"], strategy="cum_sum")
    )
    counts = [found.filter(metric=name).sort("threshold")["value"] for name in ("fp", "fn")]
    return seconds, [(counts[0] * fp + counts[1] * fn).min() / frame.height]


def loop(frame, by):
    frame = frame.select(pl.col("y").cast(pl.Boolean), "score", by)

    def run():
        parts = sorted(frame.partition_by(by, as_dict=True).items())
        return [roc_auc(part["y"], part["score"]) for _, part in parts]

    return best_of(run)


def bootstrap(frame, metrics, by=None, timed=40, of=2000):
    """Timed on fewer replicates and on 3 segments, then scaled. The faster of two settings counts."""
    parts = frame.sort(by).partition_by(by) if by else [frame]
    seconds = []
    for sampling, chunk in (("poisson", None), ("multinomial", None) if by else ("poisson", 2)):
        peer = rapidstats.Bootstrap(iterations=timed, sampling_method=sampling, seed=0, chunksize=chunk)
        calls = [
            (getattr(peer, name), part["y"].cast(pl.Boolean), part["score"])
            for part in parts[:3]
            for name in metrics
        ]
        took, ends = best_of(lambda calls=calls: [call(*columns)[1] for call, *columns in calls])
        seconds.append(took * of / timed * len(parts) / len(parts[:3]))
    return min(seconds), ends


def _auc(frame, shape):
    frame = shape.for_peer(frame)
    parts = sorted(frame.partition_by(shape.by, as_dict=True).items()) if shape.by else [((), frame)]
    return [roc_auc(part["y"], part["score"], shape.weight and part[shape.weight]) for _, part in parts]


def swept(_, name, rows, path, budget):
    shape, frame = SHAPES[name], None if path else shaped(name, rows)
    return best_of(lambda: _auc(read(path, shape) if path else frame, shape), budget)


def interpreter(_):
    return sys.executable


if arguments := sys.argv[1:]:  # as a user's script, on the name of a shape and a file
    print(json.dumps(_auc(read(arguments[1], SHAPES[arguments[0]]), SHAPES[arguments[0]])))
else:
    for line in sys.stdin:
        job, table, keywords = json.loads(line)
        print(json.dumps(globals()[job](table and scored(*table), **keywords)), flush=True)
