"""PostgreSQL's own traps, and what happens to the connection."""

import json
import os
import signal
import threading
import time
import traceback

import numpy as np
import polars as pl
import psycopg
import pytest
import samples
import servers
from polars.testing import assert_frame_equal
from sklearn.metrics import average_precision_score, roc_auc_score

import polars_imb as imb
from polars_imb import progress
from polars_imb.command_line import main
from polars_imb.engines.databases.postgres import Postgres

FRAME = samples.tied(0)
AUC = pytest.approx(roc_auc_score(FRAME["y"], FRAME["score"]))
PLAIN = {"label": "y", "score": "score", "metrics": "roc_auc", "interval": None}


def auc(source, **options):
    return imb.evaluate(source, **PLAIN | options)["estimate"].item()


def test_types_and_collations(postgres):
    postgres.admin.execute("""
        CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        CREATE TYPE outcome AS ENUM ('good', 'bad'); CREATE SCHEMA "Risk.Data";
        CREATE TABLE "Risk.Data"."Scored" (
            "Y" outcome, score numeric, single real, flag bool, shop text COLLATE blind, id numeric);
        INSERT INTO "Risk.Data"."Scored" VALUES
            ('bad', 0.7, 0.7, true, 'a', 12345678901234567890123),
            ('good', 0.25, 0.1, false, 'A', 12345678901234567890124),
            ('good', 'NaN', 'NaN', NULL, 'a', 12345678901234567890123.0),
            ('bad', 0.1, 0.2, false, 'A', NULL)""")
    table = imb.table(postgres.url, '"Risk.Data".Scored')
    options = {"label": "y", "positive": "bad", "interval": None}
    found = imb.evaluate(table, score=["score", "single", "flag"], metrics="recall@threshold=0.7", **options)
    assert found["estimate", "dropped"].rows() == [(0.5, 1)] * 3
    counts = imb.evaluate(table, by=[["shop"], ["id"]], metrics="prevalence", **options)
    assert counts["shop", "n"].rows()[:2] == [("A", 2), ("a", 2)]
    assert counts["id", "n"].rows()[2:] == [
        ("12345678901234567890123", 2),
        ("12345678901234567890124", 1),
        (None, 1),
    ]


def test_overflow_is_undefined_as_elsewhere(postgres):
    frame = pl.DataFrame({"query": 1, "grade": [5000.0, 1e200], "score": [1.0, 2.0]})
    table = postgres.store(frame)
    assert imb.evaluate(table, task="ranking", metrics="ndcg")["estimate"].item() is None
    assert (
        imb.evaluate(
            table, task="regression", label="grade", prediction="score", metrics="mse", interval=None
        )["estimate"].item()
        is None
    )


def test_little_crosses_the_wire(postgres, monkeypatch):
    frame, fetched, fetch = samples.binormal(0, 30_000, 0.01).select("y", "score"), [], Postgres.fetch
    monkeypatch.setattr(Postgres, "fetch", lambda *each: fetched.append(found := fetch(*each)) or found)
    metrics = ["roc_auc", "average_precision", "calibration_slope"]
    found = imb.evaluate(postgres.store(frame), label="y", score="score", metrics=metrics)
    assert found["estimate"][:2].to_list() == pytest.approx(
        [peer(*frame) for peer in (roc_auc_score, average_precision_score)]
    )
    assert found["estimate"][2] == pytest.approx(auc(frame, metrics="calibration_slope"), rel=1e-9)
    assert max(each.height for each in fetched) <= 4096


def test_every_statement_sees_one_snapshot(postgres):
    table = postgres.store(FRAME)
    with progress.listener.set(lambda *_: postgres.admin.execute(f"UPDATE {table.name} SET score = 0")):
        assert auc(table) == AUC
    assert auc(table) == 0.5


def test_an_open_connection_is_left_as_it_was(postgres):
    name = postgres.store(FRAME).name
    with psycopg.connect(postgres.url, row_factory=psycopg.rows.dict_row) as connection:
        assert auc(imb.query(connection, f"SELECT * FROM {name} WHERE 'a%' <> '' -- it's all\n;")) == AUC
        assert connection.execute("SHOW enable_nestloop").fetchone() == {"enable_nestloop": "on"}
        with pytest.raises(imb.InputError, match="Commit it first"):
            auc(imb.table(connection, name))
        connection.rollback()
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        connection.execute("SELECT 1")
        assert auc(imb.table(connection, name.upper())) == AUC
        assert connection.execute("SHOW transaction_read_only").fetchone() == {"transaction_read_only": "off"}


def test_a_query_cannot_write(postgres):
    name = postgres.store(FRAME).name
    for sql in (
        f"DELETE FROM {name} RETURNING *",
        f"SELECT 1) a; COMMIT; DELETE FROM {name}; SELECT * FROM (SELECT 1",
    ):
        with pytest.raises(imb.InputError):
            auc(imb.query(postgres.admin, sql))
    assert auc(imb.table(postgres.admin, name)) == AUC


def test_faults_name_their_cause_and_no_password(postgres, capsys):
    name, raw = postgres.store(FRAME).name, postgres.url.replace("%40", "@")
    for address, table, more, code, cause in [
        (postgres.url, "absent", [], 2, "no table or view 'absent'"),
        (postgres.url, name, ["--where", "nothing > 1"], 2, "filter"),
        (postgres.url, name, ["--by", "nothing"], 2, "no column 'nothing'"),
        (postgres.url, name, [postgres.url, "--unknown"], 2, "nknown"),
        (postgres.url.replace("word", "wrong"), name, [], 4, "password authentication failed"),
        (raw, name, [], 2, "Percent-encode"),
        (raw.replace("@word", "/word"), name, [], 2, "Percent-encode"),
        (raw.replace("@word", "%word"), name, [], 2, "Percent-encode"),
        (postgres.url.replace("postgresql", "mysql"), name, [], 2, "begins with postgresql"),
    ]:
        assert main(["evaluate", address, "--table", table, "--label=y", "--score=score", *more]) == code
        assert cause in (said := capsys.readouterr().err)
        assert "s3cret" not in said
    with pytest.raises(ConnectionError) as caught:
        auc(table := imb.table(postgres.url.replace("word", "wrong"), name))
    assert "s3cret" not in "".join(traceback.format_exception(caught.value)) + repr(table)


def _when_asleep(postgres, action):
    def wait():
        deadline = time.monotonic() + 20
        while not (found := _sleepers(postgres)) and time.monotonic() < deadline:
            time.sleep(0.02)
        action(*found[0])

    threading.Thread(target=wait).start()


def _sleepers(postgres):
    return postgres.admin.execute("SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'").fetchall()


SLOW = "SELECT 1 AS y, 0.5 AS score FROM pg_sleep(30)"


def test_a_lost_connection_gives_no_result(postgres):
    _when_asleep(postgres, lambda pid: postgres.admin.execute("SELECT pg_terminate_backend(%s)", [pid]))
    with pytest.raises(ConnectionError, match="was lost"):
        auc(imb.query(postgres.url, SLOW))


def test_ctrl_c_cancels_the_query(postgres):
    _when_asleep(postgres, lambda _: os.kill(os.getpid(), signal.SIGINT))
    assert main(["evaluate", postgres.url, "--sql", SLOW, "--label=y", "--score=score"]) == 130
    assert not _sleepers(postgres)


def test_the_command_and_a_job(postgres, tmp_path, monkeypatch, capsys):
    name = postgres.store(FRAME).name
    assert (
        main(
            [
                "evaluate",
                postgres.url,
                "--table",
                name,
                "--label=y",
                "--score=score",
                "--metric=roc_auc",
                "--format=json",
            ]
        )
        == 0
    )
    assert json.loads(capsys.readouterr().out)[0]["estimate"] == AUC
    monkeypatch.setenv("WAREHOUSE", postgres.url)
    (job := tmp_path / "job.toml").write_text(f"""
        name = "cards"
        history = "history.parquet"
        summary = "summary.md"
        [[evaluation]]
        name = "all"
        source = "${{WAREHOUSE}}"
        table = "{name}"
        label = "y"
        score = "score"
        metrics = "roc_auc"
        where = "g::text ~ '[0-9]'"
    """)
    imb.run(job, check=True)
    result = imb.run(job)
    assert result.results["estimate"].item() == AUC
    assert servers.PASSWORD[:6] not in result.summary + str(result.results.rows())


def test_a_report_leaves_the_rows_in_the_server(postgres, monkeypatch):
    frame = samples.binormal(0, 500, 0.1)
    options = {"task": "regression", "label": "score", "prediction": "rival", "weight": "w"}
    expected = pl.DataFrame(imb.plot(frame, "residuals", **options).data.values)
    monkeypatch.setattr("polars_imb.engines.sql.engine.SqlEngine.rows", None)
    found = pl.DataFrame(imb.plot(postgres.store(frame), "residuals", **options).data.values)
    assert_frame_equal(found, expected)
    step = found["error"].diff().mean()
    ends = found["error"][0] - step / 2 - 1e-12, found["error"][-1] + step / 2 + 1e-12
    mass, _ = np.histogram(frame["rival"] - frame["score"], 40, ends, weights=frame["w"])
    assert found["share"].to_list() == pytest.approx(mass / frame["w"].sum())
    assert found["share"].sum() == pytest.approx(0.99, abs=0.01)
