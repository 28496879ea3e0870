"""The command, as a person or a scheduler runs it."""

import csv
import io
import json
import os
import pty
import subprocess
import sys

import polars as pl
import pytest
import shared

import polars_imb as imb
from polars_imb.command_line import main
from polars_imb.metrics.registry import METRICS

TRICKY = ["=cmd()", "[bold]x[/bold] <b>|*y*", "\x1b[2Jgone\nline"]
FRAME = pl.DataFrame(
    {"y": [1, 0] * 3, "a": [0.9, 0.1, 0.2, 0.6, 0.8, 0.3], "b": 0.5, "g": sorted(TRICKY * 2)}
)
PROGRAM = [sys.executable, "-c", "import sys; from polars_imb.command_line import main; sys.exit(main())"]


@pytest.fixture(autouse=True)
def _away_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(tmp_path, capsys):
    FRAME.write_parquet(tmp_path / "a.parquet")

    def run(*more, command="evaluate"):
        code = main([command, str(tmp_path / "a.parquet"), "--label", "y", "--score", "a", *map(str, more)])
        return code, *capsys.readouterr()

    return run


def test_the_main_job_prints_the_same_estimates_on_both_engines(capsys):
    source = shared.path("reference/nannyml/employment_ma.parquet")
    job = f"evaluate {source} --label employed --score predicted_probability --by year,SEX --interval none"
    printed = [
        (main([*job.split(), "--engine", engine]), *capsys.readouterr()) for engine in ("polars", "duckdb")
    ]
    assert printed[0] == printed[1]
    assert printed[0][1].count("roc_auc") == 8
    assert "year = 2015, SEX = 1" in printed[0][1]


def test_json_is_the_rows_and_nothing_else(run):
    code, out, err = run("--by", "g", "--by", "", "--format", "json")
    assert (code, err) == (0, "")
    assert json.loads(out) == imb.evaluate(FRAME, label="y", score="a", by=[["g"], []]).to_dicts()


def test_json_tells_an_infinite_threshold_from_none(run):
    assert json.loads(run("--metric", "fp@best", "--format", "json")[1])[0]["threshold"] == sys.float_info.max


def test_users_text_stays_text(run):
    table, markdown, sheet = (run("--by", "g", "--format", each)[1] for each in ("table", "markdown", "csv"))
    assert "\x1b" not in table + markdown
    assert TRICKY[1] in table
    assert r"\[bold\]x\[/bold\] \<b\>\|\*y\*" in markdown
    assert {row["g"] for row in csv.DictReader(io.StringIO(sheet))} == {"'=cmd()", *TRICKY[1:]}


def test_compare(run):
    code, out, _ = run("--score", "b", "--baseline", "b", "--metric", "roc_auc", command="compare")
    assert code == 0
    assert "a against b" in out
    assert "+0.2778" in out


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--by", "nope"], "no column 'nope'"),
        (["--metrik", "x"], "--metrik"),
        (["--output", "x.doc"], "--format"),
    ],
)
def test_mistakes_exit_2_without_a_traceback(run, more, message):
    code, out, err = run(*more)
    assert (code, out) == (2, "")
    assert message in err
    assert "Traceback" not in err


def test_output_never_replaces_the_input_or_a_good_file(run, tmp_path, monkeypatch):
    assert run("--output", tmp_path / "a.parquet")[0] == 2
    assert pl.read_parquet(tmp_path / "a.parquet").equals(FRAME)
    (tmp_path / "r.csv").write_text("earlier")
    monkeypatch.setattr(os, "fsync", lambda _: (_ for _ in ()).throw(OSError("disk full")))
    assert run("--output", tmp_path / "r.csv")[0] == 4
    assert (tmp_path / "r.csv").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.parquet", "r.csv"]


def test_metrics_lists_them_all(capsys):
    assert main(["metrics"]) == 0
    listed = {
        line.split()[0].split("@")[0].split("(")[0]
        for line in capsys.readouterr().out.splitlines()
        if line.strip()
    }
    assert listed >= METRICS.keys()


def test_the_demo_prints_a_table_and_writes_a_report(tmp_path, capsys):
    assert main(["demo", "--rows=20000"]) == 0
    assert "channel = web" in capsys.readouterr().out
    assert "challenger" in (tmp_path / "polars-imb-demo.html").read_text()


def test_progress_shows_at_a_terminal_only():
    FRAME.write_parquet("a.parquet")
    demo = [*PROGRAM, "evaluate", "a.parquet", "--label=y", "--score=a", "--format=json"]
    environment = os.environ | {"TERM": "xterm"}
    screen, terminal = pty.openpty()
    watched = subprocess.run(demo, stdout=subprocess.PIPE, stderr=terminal, env=environment, check=True)
    piped = subprocess.run(demo, capture_output=True, env=environment, check=True)
    assert b"Reading" in os.read(screen, 10_000)
    assert (piped.stdout, piped.stderr) == (watched.stdout, b"")
    os.close(screen)
    os.close(terminal)


def test_help_loads_no_engine():
    script = "import sys, polars_imb.command_line as c; c.main(['--help']); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "evaluate" in printed
    assert not {"polars", "numpy", "duckdb"} & set(printed)
