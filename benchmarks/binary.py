"""Binary estimates, and their intervals."""

import functools
from collections.abc import Iterator

import duckdb
import numpy as np
import polars_ds
from data import scored
from harness import Case, rapidstats, timed
from sklearn import metrics as sk

import polars_imb as imb

RARE, COMMON = (10_000_000, 0.01), (10_000_000, 0.3)
table = functools.lru_cache(1)(scored)

TEXTBOOK = """
SELECT (sum(first + (tied - 1) / 2) FILTER (y = 1) - sum(y) * (sum(y) + 1) / 2) / sum(y) / sum(1 - y)
FROM (SELECT y, rank() OVER (ORDER BY score) AS first, count(*) OVER (PARTITION BY score) AS tied FROM scored)
"""


def evaluate(shape, metrics="roc_auc", **options):
    frame, options = table(*shape), {"label": "y", "score": "score", "interval": None} | options
    return lambda: imb.evaluate(frame, metrics=metrics, **options)["estimate"].to_numpy()


def _select(frame, expression, by=None):
    return lambda: (
        (frame.group_by(by).agg(expression).sort(by).drop(by) if by else frame.select(expression))
        .to_series()
        .to_numpy()
    )


def _default_set(frame):
    y, score = frame["y"].to_numpy(), frame["score"].to_numpy()

    def run():
        top = score >= np.partition(score, -len(y) // 100)[-len(y) // 100]
        precision, recall, *_ = sk.precision_recall_fscore_support(y, top, average="binary")
        ranked = [y.mean(), sk.average_precision_score(y, score), sk.roc_auc_score(y, score)]
        return [
            *ranked,
            precision,
            recall,
            precision / y.mean(),
            sk.log_loss(y, score),
            sk.brier_score_loss(y, score),
        ]

    return timed(run)


def _in_duckdb(frame):
    connection = duckdb.connect()
    connection.from_arrow(frame.select("y", "score").to_arrow()).create("scored")
    connection.execute("SET enable_progress_bar = false")
    imb.install_macros(connection)
    return connection


def estimates() -> Iterator[Case]:
    theirs = polars_ds.query_roc_auc("y", "score")
    for shape, share in ((RARE, "1%"), (COMMON, "30%")):
        frame = table(*shape)
        yield Case(
            f"`evaluate`, AUC, {share} positive",
            "rapidstats",
            5 if shape == RARE else 2.5,
            evaluate(shape),
            rapidstats("bare", shape),
        )
        yield Case(
            f"`roc_auc` expression, {share}",
            "polars-ds",
            3,
            _select(frame, imb.roc_auc("y", "score")),
            timed(_select(frame, theirs)),
        )
        connection = _in_duckdb(frame)
        textbook = timed(lambda c=connection: c.execute(TEXTBOOK).fetchall()[0])
        for name, target, query in (
            ("table", 1.8, "SELECT estimate FROM imb.roc_auc('scored', y, score)"),
            ("aggregate", None, "SELECT imb.roc_auc(y, score) FROM scored"),
        ):
            yield Case(
                f"DuckDB {name} macro, AUC, {share}",
                "textbook SQL",
                target,
                lambda c=connection, q=query: c.execute(q).fetchall()[0],
                textbook,
            )
        options = {"label": "y", "score": "score", "metrics": "roc_auc", "interval": None}
        yield Case(
            f"`evaluate` in DuckDB, AUC, {share}",
            "textbook SQL",
            None,
            lambda c=connection, o=options: imb.evaluate(c.table("scored"), **o)["estimate"],
            textbook,
        )
    yield Case(
        "`evaluate`, AUC, 30%, weights",
        "rapidstats",
        2.5,
        evaluate(COMMON, weight="w"),
        rapidstats("bare", COMMON, weight="w"),
    )
    yield Case(
        "`evaluate`, AUC, 30%, scores to 3 digits",
        "rapidstats",
        2.5,
        evaluate(COMMON, score="rounded"),
        rapidstats("bare", COMMON, score="rounded"),
    )

    both, frame = ["roc_auc", "average_precision"], table(*RARE)
    yield Case(
        "`evaluate`, AUC + AP, 1%",
        "rapidstats",
        8,
        evaluate(RARE, both),
        rapidstats("bare", RARE, with_ap=True),
        1e-6,
    )
    grouped = {by: timed(_select(frame, theirs, by)) for by in ("thousand", "many")}
    yield Case(
        "`evaluate`, AUC, 1,000 segments", "polars-ds", 2, evaluate(RARE, by="thousand"), grouped["thousand"]
    )
    yield Case(
        "`evaluate`, AUC, 1,000 segments",
        "rapidstats loop",
        2,
        evaluate(RARE, by="thousand"),
        rapidstats("loop", RARE, by="thousand"),
    )
    yield Case(
        "`evaluate`, AUC, 100,000 segments", "polars-ds", 25, evaluate(RARE, by="many"), grouped["many"]
    )
    for by, count in (("thousand", "1,000"), ("many", "100,000")):
        yield Case(
            f"`roc_auc` expression, {count} segments",
            "polars-ds",
            None,
            _select(frame, imb.roc_auc("y", "score"), by),
            grouped[by],
        )
    yield Case("`evaluate`, default set, 1%", "scikit-learn", None, evaluate(RARE, None), _default_set(frame))
    small = (1000, 0.05)
    yield Case(
        "`evaluate`, default set, 1,000 rows",
        "scikit-learn",
        1,
        evaluate(small, None),
        _default_set(table(*small)),
    )


def intervals() -> Iterator[Case]:
    for shape, share in (((1_000_000, 0.01), "1%"), ((1_000_000, 0.3), "30%")):
        peer, name = rapidstats("bootstrap", shape, metrics=["roc_auc"]), "rapidstats, Poisson"
        yield Case(f"AUC interval, 1M rows, {share}", name, 100, evaluate(shape, interval="auto"), peer)
        yield Case("the same in DuckDB", name, None, evaluate(shape, interval="auto", engine="duckdb"), peer)
        yield Case(
            "the same with weights", name, 30, evaluate(shape, interval="auto", weight="w"), peer, None
        )
        yield Case(
            "the same with 10,000 clusters", name, 30, evaluate(shape, interval="auto", cluster="many"), peer
        )
        options = {"label": "y", "score": ["rival", "score"], "metrics": "roc_auc"}
        paired = functools.partial(imb.compare, table(*shape), **options)
        yield Case("the same as a paired comparison", name, 30, lambda run=paired: run()["estimate"], peer)
    y, score = (table(*RARE)[name].to_numpy() for name in ("y", "score"))
    ours = evaluate(RARE, None, interval="auto")
    yield Case(
        "default set with intervals, 10M rows",
        "one bare `roc_auc_score`",
        2,
        lambda: ours()[2:3],
        timed(lambda: [sk.roc_auc_score(y, score)]),
    )
    both = ["roc_auc", "average_precision"]
    peer = rapidstats("bootstrap", RARE, metrics=both, by="thousand", timed=200)
    yield Case(
        "AUC + AP with intervals, 10M rows in 1,000 segments",
        "rapidstats loop",
        30,
        evaluate(RARE, both, interval="auto", by="thousand"),
        peer,
        1e-6,
    )


# Work whose memory is measured: the limit in GiB beyond the input, and a function that makes the call.
MEMORY = {
    "default set with intervals, 10M rows": (1, lambda: evaluate(RARE, None, interval="auto")),
    "AUC + AP with intervals, 10M rows in 1,000 segments": (
        2,
        lambda: evaluate(RARE, ["roc_auc", "average_precision"], interval="auto", by="thousand"),
    ),
    "default set with intervals, 10M rows in 100,000 segments": (
        None,
        lambda: evaluate(RARE, None, interval="auto", by="many"),
    ),
}
