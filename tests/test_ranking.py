"""Ranking, against pytrec_eval and against every order of the ties."""

import itertools
import math

import numpy as np
import polars as pl
import pytest
import pytrec_eval
from polars.testing import assert_frame_equal
from ways import check, close

import polars_imb as imb
from polars_imb.command_line import main

OPTIONS = {"task": "ranking", "label": "grade", "score": "score", "query": "query"}


def items(seed, queries, size, levels=3):
    """Some items are unjudged, some were not retrieved, and many tie."""
    random, rows = np.random.default_rng(seed), queries * size
    query = np.repeat(np.arange(queries), size)
    frame = pl.DataFrame(
        {
            "query": query,
            "item": [f"d{number}" for number in np.tile(np.arange(size), queries)],
            "grade": random.choice([np.nan, -1, 0, 0, 1, 2, 3], rows),
            "score": np.where(random.random(rows) < 0.2, np.nan, random.integers(levels, size=rows) - 1),
            "g": query % 2,
            "w": 1.0 + query % 3,
        }
    )
    return frame.sample(fraction=1, shuffle=True, seed=seed)


def in_one_order(name, shown, judged, k, level):
    """`shown` holds the results' grades in order, with NaN for the unjudged."""
    hits, top = [grade >= level for grade in shown], shown[:k]
    found, relevant = hits[:k], sum(grade >= level for grade in judged)

    def dcg(grades):
        return sum((2**grade - 1) / math.log2(at + 2) for at, grade in enumerate(grades) if grade > 0)

    place = [min(at, k or at) for at in range(len(hits))]
    pairs = [
        np.sign(place[n] - place[p])
        for p, hit in enumerate(hits)
        for n, other in enumerate(hits)
        if hit > other
    ]
    return {
        "dcg": dcg(top),
        "ndcg": dcg(top) / (dcg(sorted(judged, reverse=True)[:k]) or 1),
        "map": sum(sum(found[: at + 1]) / (at + 1) for at, hit in enumerate(found) if hit) / (relevant or 1),
        "mrr": 1 / (found.index(True) + 1) if any(found) else 0,
        "hit_rate": any(found),
        "precision": sum(found) / (k or len(shown) or 1),
        "recall": sum(found) / (relevant or 1),
        "r_precision": sum(found[:relevant]) / (relevant or 1),
        "judged": sum(not math.isnan(grade) for grade in top) / (len(top) or 1),
        "roc_auc": (np.mean(pairs) + 1) / 2 if pairs else np.nan,
    }[name]


def over_all_orders(name, query, k, level):
    judged = query["grade"].drop_nans().to_list()
    ties = query.drop_nans("score").sort("score", descending=True).partition_by("score")
    orders = itertools.product(*(itertools.permutations(tie["grade"]) for tie in ties))
    values = [in_one_order(name, [*itertools.chain(*order)], judged, k, level) for order in orders]
    return np.mean(values) if judged else np.nan


GRADED, BINARY = (
    ["dcg", "ndcg", "judged"],
    ["map", "mrr", "hit_rate", "precision", "recall", "r_precision", "roc_auc"],
)


def test_the_mean_over_all_orders_of_ties(way):
    frame = items(3, queries=16, size=5)
    blank = frame.filter(query=0).with_columns
    frame = pl.concat(
        [
            frame,
            blank(query=pl.lit(98, pl.Int64), grade=np.nan),
            blank(query=pl.lit(99, pl.Int64), score=np.nan),
        ]
    )
    queries = frame.partition_by("query")

    def case(name, k, level):
        values = np.array(
            [[over_all_orders(name, each, k, level), each["g"][0], each["w"][0]] for each in queries]
        )
        parts = [values[(values[:, 1] == g) & ~np.isnan(values[:, 0])] for g in (0, 1)]
        spelling = name + (f"(relevance={level})" if level > 1 else "") + (f"@{k}" if k else "")
        expected = [np.average(part[:, 0], weights=part[:, 2]) for part in parts]
        return frame, spelling, OPTIONS | {"by": "g", "weight": "w"}, close(expected)

    check(
        way,
        [case(name, k, 1) for name in GRADED + BINARY for k in (None, 2)]
        + [case(name, 6, 2) for name in BINARY],
    )


def test_one_relevant_item_among_five_tied(way):
    frame = pl.DataFrame({"query": 1, "grade": [1, 0, 0, 0, 0], "score": 0.5})
    check(way, [(frame, "map", OPTIONS, close([(1 + 1 / 2 + 1 / 3 + 1 / 4 + 1 / 5) / 5]))])


def test_an_overflowing_gain_is_null(engine):
    frame = pl.DataFrame({"query": [1, 2], "grade": [2000, 1], "score": 0.5})
    found = imb.evaluate(
        frame, **OPTIONS, metrics=["ndcg", "ndcg(gain=linear)"], interval=None, engine=engine
    )
    assert found["estimate", "note"].rows() == [
        (None, "grades too large for exponential gain: use gain=linear"),
        (1, None),
    ]


def split(frame):
    run = frame.drop_nans("score").select("query", "item", "score")
    return run, frame.drop_nans("grade").select("query", "item", pl.col("grade").cast(pl.Int64))


def test_pytrec_eval_on_random_runs(engine):
    run, qrels = split(items(5, queries=40, size=25, levels=12))
    names = {
        "map": "map",
        "recip_rank": "mrr",
        "ndcg_cut_10": "ndcg@10",
        "P_5": "precision@5",
        "Rprec": "r_precision",
    }

    def nested(frame):
        return {str(query): dict(part.drop("query").rows()) for (query,), part in frame.group_by("query")}

    expected = pytrec_eval.RelevanceEvaluator(nested(qrels), set(names)).evaluate(nested(run))
    options = {"qrels": qrels, "convention": "trec", "by": "query", "engine": engine}
    found = imb.evaluate(run, task="ranking", metrics=list(names.values()), **options)
    assert found["estimate"].to_list() == close(
        [expected[str(query)][name] for query in range(40) for name in names]
    )
    assert found["lower"].is_null().all()


def test_a_run_with_qrels_is_the_joined_table(engine):
    frame = items(6, queries=30, size=4)
    run, qrels = split(frame)
    options = {"task": "ranking", "by": "g", "weight": "w", "engine": engine}
    described = frame.select("query", "g", "w").unique()
    ranked = run.select("query", "item", place=pl.col("score").rank("min", descending=True).over("query"))
    apart = imb.evaluate(
        ranked, rank="place", qrels=qrels.cast({"query": pl.String}), queries=described, **options
    )
    assert_frame_equal(
        *(each["g", "estimate", "n", "positives"] for each in (apart, imb.evaluate(frame, **options)))
    )


def test_queries_that_one_side_lacks(engine):
    run = pl.DataFrame({"query": ["a", "unjudged"], "item": "x", "score": 1.0})
    qrels = pl.DataFrame({"query": ["a", "lacking"], "item": "x", "grade": 1, "locale": ["de", "fr"]})
    options = {"task": "ranking", "qrels": qrels, "metrics": "mrr", "interval": None, "engine": engine}
    assert imb.evaluate(run, **options)["estimate", "n", "dropped"].row(0) == (0.5, 2, 1)
    assert imb.evaluate(run, missing_queries="skip", **options)["estimate", "n", "dropped"].row(0) == (
        1,
        1,
        2,
    )
    assert imb.evaluate(run, by="locale", **options)["locale", "estimate"].rows() == [
        ("de", 1),
        ("fr", 0),
        (None, None),
    ]


def test_a_filter_or_a_weight_does_not_change_which_queries_score_zero(engine):
    frame = pl.DataFrame(
        {"query": [1, 2], "item": "x", "grade": 1, "score": 0.5, "locale": ["de", "fr"], "w": 1}
    )
    run, qrels = frame.drop("grade"), frame["query", "item", "grade"]
    options = {"task": "ranking", "metrics": "mrr", "interval": None, "engine": engine}
    for where, more in [
        ("locale = 'de'", {}),
        ("query = 1", {}),
        ("w = 2", {"queries": frame.select("query", w=3 - pl.col("query"))}),
    ]:
        assert imb.evaluate(run, qrels=qrels, where=where, **options | more)["estimate", "n"].row(0) == (1, 1)
    with pytest.raises(imb.InputError, match="'w' is unknown for judged queries without results"):
        imb.evaluate(run.head(1), qrels=qrels, weight="w", **options)


def test_bad_input_names_its_cause(engine):
    frame = items(7, queries=4, size=4)
    run, qrels = split(frame)
    for source, options, cause in [
        (pl.concat([frame, frame.head(1)]), {"item": "item"}, "the run, but these come twice"),
        (run, {"qrels": pl.concat([qrels, qrels.head(1)])}, "qrels, but these come twice"),
        (run, {"qrels": qrels.with_columns(pl.col("query") + 100)}, "has both results and grades"),
        (run, {"qrels": qrels.cast({"query": pl.Float64})}, "Cast them to one type"),
        (frame.with_columns(pl.col("query").replace(0, None)), {}, "missing ids"),
        (frame.clear(), {}, "table is empty"),
        (frame, {"where": "g = 7"}, "meets the filter|once it is filtered"),
        (frame, {"by": "item"}, "one value for each query"),
        (frame, {"metrics": "ndcg@2.5"}, "whole number"),
        (frame, {"metrics": "ndcg@1%"}, "which is a rank"),
        (frame, {"metrics": "ndcg(gain=square)"}, "must be one of"),
        ([run, run], {}, "Several runs need qrels"),
    ]:
        with pytest.raises(imb.InputError, match=cause):
            imb.evaluate(source, task="ranking", engine=engine, **options)


def test_trec_files_from_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "qrels.txt").write_bytes(b"\xef\xbb\xbf# judged in May\r\n007 0 a#1 1\r\n\r\n  7\t0  b 2\r\n")
    (tmp_path / "old").write_text("007 Q0 z 1 9 tag\n007 Q0 a#1 2 8 tag and more\n7 Q0 b 1 1e-3 tag\n")
    (tmp_path / "new.run").write_text("007 Q0 a#1 1 9 tag\n")
    (tmp_path / "torn").write_text("007 Q0 a#1 1 9 tag\n7 Q0 b\n")
    options = ["--task=ranking", "--qrels=qrels.txt", "--metric=mrr", "--format=json"]
    assert main(["evaluate", "old", "--by=query", *options]) == 0
    assert pl.read_json(capsys.readouterr().out.encode())["query", "estimate"].rows() == [
        ("007", 0.5),
        ("7", 1),
    ]
    assert main(["compare", "old", "new.run", *options]) == 0
    assert pl.read_json(capsys.readouterr().out.encode())["model", "difference"].rows() == [
        ("new.run", -0.25)
    ]
    assert main(["evaluate", "torn", *options]) == 2
    assert "'7 Q0 b'" in capsys.readouterr().err
    assert main(["evaluate", "old", "--output=qrels.txt", *options]) == 2
