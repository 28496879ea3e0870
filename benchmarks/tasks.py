"""Ranking, multiclass, multilabel and regression."""

import functools
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytrec_eval
from harness import Case, timed
from sklearn import metrics as sk

import polars_imb as imb

RANKING = {"ndcg(gain=linear)@10": "ndcg_cut_10", "map": "map", "mrr": "recip_rank"}
# Its own command fails on Python 3.15.
IR_MEASURES = """
import sys
from ir_measures import AP, RR, calc_aggregate, nDCG, read_trec_qrels, read_trec_run
measures = [nDCG @ 10, AP, RR]
found = calc_aggregate(measures, read_trec_qrels(sys.argv[1]), read_trec_run(sys.argv[2]))
print([found[each] for each in measures])
"""


def items(queries: int, size: int) -> pl.DataFrame:
    random, rows = np.random.default_rng(1), queries * size
    grade = random.choice(4, rows, p=[0.85, 0.08, 0.05, 0.02])
    # trec_eval holds scores as Float32, so these are distinct even then.
    score = (grade + 2 * random.standard_normal(rows)).reshape(queries, size).argsort(1).argsort(1) / size
    columns = {"query": np.arange(rows) // size, "item": np.arange(rows) % size, "grade": grade}
    return pl.DataFrame(columns | {"score": score.ravel()})


def classes(rows: int, count: int) -> pl.DataFrame:
    random = np.random.default_rng(2)
    label = (count * random.random(rows) ** 2).astype(np.int64)
    return pl.DataFrame(
        {"y": label, "guess": np.where(random.random(rows) < 0.7, label, random.integers(count, size=rows))}
    )


def _ways(
    work: str, peer: str, targets: tuple[float, float], theirs, frame: pl.DataFrame, **options
) -> Iterator[Case]:
    def ours(interval):
        return lambda: imb.evaluate(frame, interval=interval, **options)["estimate"].to_numpy()

    yield Case(work, peer, targets[0], ours(None), theirs)
    yield Case("the same with intervals", "the same, bare", targets[1], ours("auto"), theirs)


def _macros(frame: pl.DataFrame, *queries: str):
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")
    connection.from_arrow(frame.to_arrow()).create("scored")
    imb.install_macros(connection)
    return lambda: [value for query in queries for (value,) in connection.sql(query).fetchall()]


def ranking() -> Iterator[Case]:
    frame = items(100_000, 100)

    def nested(value: str) -> dict[str, dict[str, float]]:
        lists = frame.group_by("query").agg(pl.col("item").cast(pl.String), value)
        return {
            str(query): dict(zip(names, values, strict=True)) for query, names, values in lists.iter_rows()
        }

    def peer():
        evaluator, run = (
            pytrec_eval.RelevanceEvaluator(nested("grade"), set(RANKING.values())),
            nested("score"),
        )
        seconds, found = timed(lambda: evaluator.evaluate(run))()
        return seconds, [np.mean([each[name] for each in found.values()]) for name in RANKING.values()]

    theirs = functools.cache(peer)
    work = "NDCG@10 + MAP + MRR, 100,000 queries x 100 items"
    yield from _ways(work, "pytrec_eval", (4, 1), theirs, frame, task="ranking", metrics=[*RANKING])
    each = [imb.ranking.ndcg("grade", "score", k=10, gain="linear")]
    each += [imb.ranking.map("grade", "score"), imb.ranking.mrr("grade", "score")]
    yield Case(
        "the same as expressions",
        "pytrec_eval",
        None,
        lambda: frame.group_by("query").agg(each).mean().row(0)[1:],
        theirs,
    )
    calls = [("ndcg", ", k := 10, gain := 'linear'"), ("map", ""), ("mrr", "")]
    queries = [
        f"SELECT estimate FROM imb.{name}('scored', grade, score, query{more})" for name, more in calls
    ]
    yield Case("the same as table macros", "pytrec_eval", None, _macros(frame, *queries), theirs)

    with tempfile.TemporaryDirectory() as folder:
        run, qrels = Path(folder, "run"), Path(folder, "qrels")
        ids, text = (
            ["query", pl.lit("Q0"), pl.format("doc{}", "item").alias("item")],
            {"separator": " ", "include_header": False},
        )
        frame.select(*ids, rank=0, score="score", tag=pl.lit("run")).write_csv(run, **text)
        frame.filter((pl.col("grade") > 0) | (pl.col("item") < 5)).select(*ids, "grade").write_csv(
            qrels, **text
        )

        def output(program: str, *arguments: object) -> str:
            return subprocess.check_output([Path(sys.executable).with_name(program), *arguments], text=True)

        options = [
            "--task=ranking",
            f"--qrels={qrels}",
            "--convention=trec",
            "--interval=none",
            "--format=json",
        ]
        options += [f"--metric={name}" for name in RANKING]
        yield Case(
            "the same from TREC files, as a process",
            "ir_measures",
            3,
            lambda: [row["estimate"] for row in json.loads(output("polars-imb", "evaluate", run, *options))],
            timed(lambda: json.loads(output("python", "-c", IR_MEASURES, qrels, run))),
        )


def _report(y, guess):
    def run():
        report = sk.classification_report(y, guess, output_dict=True, zero_division=0)
        return [each["precision"] for name, each in report.items() if name.isdigit()]

    return timed(run)


def multiclass() -> Iterator[Case]:
    frame, options = classes(10_000_000, 20), {"task": "multiclass", "label": "y"}
    theirs = _report(frame["y"].to_numpy(), frame["guess"].to_numpy())
    work = "per-class report, 10M rows, 20 classes"
    yield from _ways(work, "`classification_report`", (10, 1), theirs, frame, prediction="guess", **options)
    theirs = timed(lambda: [sk.f1_score(frame["y"].to_numpy(), frame["guess"].to_numpy(), average="macro")])
    expression = imb.multiclass.f1("y", "guess", average="macro")
    yield Case(
        "macro F1 as an expression", "scikit-learn", None, lambda: frame.select(expression).row(0), theirs
    )
    query = "SELECT estimate FROM imb.multiclass_f1('scored', y, guess, average := 'macro')"
    yield Case("macro F1 as a table macro", "scikit-learn", None, _macros(frame, query), theirs)

    y = classes(1_000_000, 20)["y"].to_numpy()
    truth = np.eye(20, dtype=bool)[y]
    odds = np.exp(np.random.default_rng(3).standard_normal(truth.shape) + 2 * truth)
    scores = odds / odds.sum(1, keepdims=True)
    scored = pl.DataFrame(scores, [str(number) for number in range(20)])
    yield from _ways(
        "one-vs-rest AUC and AP, 1M rows, 20 classes",
        "scikit-learn",
        (10, 1),
        timed(
            lambda: [
                sk.roc_auc_score(y, scores, multi_class="ovr"),
                sk.average_precision_score(truth, scores),
            ]
        ),
        scored.with_columns(y=y),
        score=scored.columns,
        metrics=["roc_auc(average=macro)", "average_precision(average=macro)"],
        **options,
    )


def multilabel() -> Iterator[Case]:
    random = np.random.default_rng(4)
    truth = random.random((1_000_000, 50)) < np.geomspace(0.3, 0.002, 50)
    flags = np.where(random.random(truth.shape) < 0.2, truth[::-1], truth)
    names = [[f"{side}{number}" for number in range(50)] for side in "yp"]
    frame, theirs = pl.DataFrame(np.hstack([truth, flags]), [*names[0], *names[1]]), _report(truth, flags)
    work, options = "multilabel report, 1M rows, 50 labels", {"label": names[0], "prediction": names[1]}
    yield from _ways(work, "`classification_report`", (5, 1), theirs, frame, task="multilabel", **options)


def regression() -> Iterator[Case]:
    random = np.random.default_rng(5)
    y = random.gamma(4, 5, 10_000_000)
    p = y + random.standard_normal(len(y))
    frame = pl.DataFrame({"y": y, "p": p})
    peers = {"mae": sk.mean_absolute_error, "rmse": sk.root_mean_squared_error, "r2": sk.r2_score}
    peers["mape"] = sk.mean_absolute_percentage_error
    theirs = timed(lambda: [peer(y, p) for peer in peers.values()])
    options = {"task": "regression", "label": "y", "prediction": "p", "metrics": [*peers]}
    yield from _ways("MAE + RMSE + R2 + MAPE, 10M rows", "scikit-learn", (3, 0.2), theirs, frame, **options)
    expressions = [getattr(imb, name)("y", "p") for name in peers]
    yield Case(
        "the same as expressions", "scikit-learn", None, lambda: frame.select(expressions).row(0), theirs
    )
    queries = [f"SELECT estimate FROM imb.{name}('scored', y, p)" for name in peers]
    yield Case("the same as table macros", "scikit-learn", None, _macros(frame, *queries), theirs)


def _evaluating(make, **options):
    def prepare():
        frame = make()
        return lambda: imb.evaluate(frame, **options)

    return None, prepare


MEMORY = {
    "per-class report with intervals, 1M rows, 5,000 classes": _evaluating(
        lambda: classes(1_000_000, 5000), task="multiclass", label="y", prediction="guess"
    ),
    "default ranking set, one query of 1M items": _evaluating(lambda: items(1, 1_000_000), task="ranking"),
}
