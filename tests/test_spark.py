"""Spark's plans, and the user's session."""

import re

import polars as pl
import pytest
import samples
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import polars_imb as imb
from polars_imb.engines.databases.spark import Spark

ROWS = 20_000


def _steps(plan):
    """A plan as (kind, text, children), since each call into Java is slow."""
    kind, children = plan.nodeName(), plan.children()
    below = [plan.child()] if kind == "ReusedExchange" else map(children.apply, range(children.size()))
    if kind == "Window":
        text = plan.partitionSpec().toString()
    else:
        text = plan.simpleString(1000) if kind.endswith(("Aggregate", "Exchange")) else ""
    return kind, text, [*map(_steps, below)]


def _holds_few_rows(plan):
    """Whether a plan's rows are bounded by the buckets, the segments or the strata."""
    kind, text, children = plan
    if kind == "TakeOrderedAndProject" or "Limit" in kind:
        return True
    if kind.endswith("Aggregate"):
        return "value" not in re.search(r"keys?=\[(.*?)\]", text)[1]
    return kind != "Generate" and bool(children) and all(map(_holds_few_rows, children))


def _funnels(plan):
    """The steps that would give one task a whole segment's rows."""
    kind, text, children = plan
    narrow = kind == "Exchange" and "SinglePartition" in text
    narrow |= kind == "Window" and "bucket" not in text
    found = [text] if narrow and not all(map(_holds_few_rows, children)) else []
    return found + [each for child in children for each in _funnels(child)]


@pytest.mark.parametrize("options", [{}, {"by": "g", "weight": "w"}], ids=["ungrouped", "one giant segment"])
def test_no_step_gathers_the_rows(spark, monkeypatch, options):
    frame = samples.binormal(0, ROWS, 0.02).with_columns(g=pl.int_range(pl.len()) < 100)
    funnels, fetched = [], []

    def fetch(self, sql):
        planned = self.planned(sql)
        funnels.extend(_funnels(_steps(planned._jdf.queryExecution().executedPlan())))
        fetched.append(found := pl.DataFrame(planned.toArrow()))
        return found

    monkeypatch.setattr(Spark, "fetch", fetch)
    found = imb.evaluate(
        spark.store(frame), label="y", score="score", metrics=["roc_auc", "f1@best"], replicates=50, **options
    )
    rows = frame.filter(~pl.col("g")) if options else frame
    assert found["estimate"][0] == pytest.approx(
        roc_auc_score(rows["y"], rows["score"], sample_weight=rows["w"] if options else None)
    )
    assert not funnels
    # With weights, the tally of blocks and bins is bounded too, but only above this size.
    assert max(each.height for each in fetched[: -1 if options else None]) < ROWS / 10


def test_the_textbook_query_would_be_caught(spark):
    spark.store(samples.tied(0), "textbook")
    for window in ("", "PARTITION BY g"):
        ranked = spark.session.sql(f"SELECT rank() OVER ({window} ORDER BY score) FROM textbook")
        assert _funnels(_steps(ranked._jdf.queryExecution().executedPlan()))


def test_a_table_of_the_session_with_a_collation(spark):
    session = spark.session
    shops = session.sql("""SELECT y, CAST(s AS DECIMAL(3, 2)) AS s, collate(g, 'UTF8_LCASE') AS g
        FROM VALUES (1, 0.5, 'a'), (0, 0.25, 'A'), (1, 0.1, 'a'), (0, 0.9, 'b') AS t(y, s, g)""")
    shops.cache().createOrReplaceTempView("shops")
    before = spark.run("SHOW TABLES").rows()
    found = imb.evaluate(
        imb.table(session, "shops"),
        label="y",
        score="s",
        by="g",
        where="g <> 'B'",
        metrics="mean(s)",
        interval=None,
    )
    assert found["g", "estimate"].rows() == [("A", 0.25), ("a", pytest.approx(0.3))]
    assert (spark.run("SHOW TABLES").rows(), session.catalog.isCached("shops"), session.getTags()) == (
        before,
        True,
        set(),
    )
    with pytest.raises(imb.InputError, match="cannot be found"):
        imb.evaluate(imb.table(session, "absent"), label="y", score="s")


def test_a_session_that_compiles_searches_the_positives(spark, monkeypatch):
    frame, ran, fetch = samples.tied(4, rows=500, levels=300), [], Spark.fetch
    options = {
        "label": "y",
        "score": "score",
        "by": "g",
        "metrics": ["roc_auc", "ks", "recall@7"],
        "interval": None,
    }
    monkeypatch.setattr(Spark, "fetch", lambda self, sql: ran.append(sql) or fetch(self, sql))
    spark.session.conf.set("spark.sql.codegen.wholeStage", "true")
    try:
        found = imb.evaluate(spark.store(frame), **options)
    finally:
        spark.session.conf.set("spark.sql.codegen.wholeStage", "false")
    assert_frame_equal(found, imb.evaluate(frame, **options), rel_tol=1e-9)
    assert "reached" in ran[-1]
