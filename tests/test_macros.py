"""What is particular to the SQL macros."""

import subprocess
import sys
from pathlib import Path

import duckdb
import polars as pl
import pytest
import samples
import scipy.stats
from polars.testing import assert_frame_equal
from ways import close

import polars_imb as imb

FRAME = samples.tied(6, rows=200)


def test_the_bare_shell_reads_them_beside_a_read_only_database(tmp_path):
    with duckdb.connect(tmp_path / "a.db") as connection:
        connection.execute("CREATE TABLE t AS FROM (VALUES (1, 0.9), (0, 0.5), (1, 0.4), (0, 0.1)) v(y, s)")
    script = ".read sql/duckdb.sql\nSELECT imb.roc_auc(y, s) FROM t;"
    script += " SELECT estimate FROM imb.recall('t', y, s, k := 1);"
    command = [
        Path(sys.executable).with_name("duckdb"),
        "-readonly",
        "-csv",
        "-noheader",
        "-bail",
        tmp_path / "a.db",
    ]
    done = subprocess.run(
        command, input=script, text=True, capture_output=True, cwd=Path(__file__).parents[1]
    )
    assert (done.stdout.split(), done.stderr) == (["0.75", "0.5"], "")


def test_every_macro_has_a_comment(sql):
    imb.install_macros(sql)  # twice is harmless
    comments = sql.sql("SELECT comment FROM duckdb_functions() WHERE database_name = 'imb'").pl()["comment"]
    assert len(comments) > 60
    assert comments.str.len_chars().fill_null(0).min() > 10


@pytest.mark.parametrize(("score", "threshold"), [("score", None), ("score", 0.5), ("w", None)])
def test_evaluate_matches_python(sql, score, threshold):
    frame = FRAME.with_columns(h=pl.when(pl.col("w") > 1).then(pl.lit("x")))
    sql.register("t", frame)
    found = sql.sql(
        f"FROM imb.evaluate('t', y, {score}, threshold := {threshold or 'NULL'}, "
        f"weight := w, by := {{g: g, h: h}})"
    ).pl()
    expected = imb.evaluate(
        frame, label="y", score=score, threshold=threshold, weight="w", by=["g", "h"], interval=None
    )
    assert found.columns == ["g", "h", "metric", "estimate", "threshold", "n", "positives", "dropped"]
    assert_frame_equal(found, expected.select(found.columns))


def test_rollup_and_no_rows(sql):
    sql.register("t", FRAME)
    rolled = sql.sql(
        "SELECT imb.roc_auc(y, score) FROM t GROUP BY ROLLUP (g) ORDER BY g NULLS FIRST"
    ).fetchall()
    expected = imb.evaluate(FRAME, label="y", score="score", by=[[], ["g"]], metrics="roc_auc")[
        "estimate"
    ].to_list()
    assert [value for (value,) in rolled] == close(expected)
    empty = "SELECT imb.roc_auc(y, score), imb.tp(y, score, 0.5), imb.brier(y, score) FROM t WHERE false"
    assert sql.sql(empty).fetchall() == [(None, None, None)]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT imb.roc_auc(y, 'score') FROM t", "without quotes"),
        ("FROM imb.roc_auc('t', y, 'score')", "without quotes"),
        ("FROM imb.roc_auc('t', y, score, weight := 'w')", "without quotes"),
        ("SELECT imb.roc_auc('y', score) FROM t", "labels must be"),
        ("SELECT count(*) FROM imb.roc_auc('t', g, score)", "labels must be"),
        ("SELECT imb.recall(y, score) FROM t", "need a cut"),
        ("FROM imb.recall('t', y, score)", "need a cut"),
        ("FROM imb.recall('t', y, score, k := 5, fpr := 0.1)", "one cut"),
        ("FROM imb.recall('t', y, score, fraction := 5)", "fraction must be"),
        ("SELECT imb.cost(y, score, 0.5) FROM t", "fp must be"),
        ("FROM imb.roc_auc('t', y, score, weight := 0)", "no row is usable"),
        ("WITH e AS (FROM t LIMIT 0) FROM imb.evaluate('e', y, score)", "no row is usable"),
    ],
)
def test_mistakes_raise(sql, query, message):
    sql.register("t", FRAME)
    with pytest.raises(duckdb.InvalidInputException, match=message):
        sql.sql(query).fetchall()


def test_distributions_match_scipy(sql):
    for confidence in (0.5, 0.95, 0.999):
        for freedom in (1, 1.5, 4, 33, 299, 300, 1e7):
            [(found,)] = sql.sql(f"SELECT imb._t_critical({confidence}, {freedom})").fetchall()
            assert found == pytest.approx(scipy.stats.t.ppf((1 + confidence) / 2, freedom), rel=1e-6)
    for z in (0, -0.3, 2, 8):
        assert sql.sql(f"SELECT imb._normal_tails({z})").fetchall() == [
            (pytest.approx(2 * scipy.stats.norm.sf(abs(z)), rel=1e-9),)
        ]
