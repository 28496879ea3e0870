"""Every example in the manual runs."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import samples

from polars_imb.command_line import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if examples(page, language)], ids=lambda page: page.name
    )


@pytest.fixture(autouse=True)
def _files_of_the_manual(tmp_path, monkeypatch):
    samples.write_manual_files(tmp_path)
    (tmp_path / "sql").symlink_to(ROOT / "sql")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def names(request, monkeypatch, _files_of_the_manual):
    """What a page takes as given."""
    if "warehouses" not in request.node.name:
        return {}
    postgres, spark = map(request.getfixturevalue, ("postgres", "spark"))
    for server in (postgres, spark):
        server.store(pl.read_parquet("preds.parquet"), "preds")
    monkeypatch.setenv("WAREHOUSE", postgres.url)
    return {"spark": spark.session}


@pages_with("python")
def test_python_examples(page, names):
    for example in examples(page, "python"):
        exec(example, names)
    assert "imb" in names


@pages_with("sh")
def test_commands(page, capsys):
    for line in "".join(examples(page, "sh")).replace("\\\n", "").splitlines():
        program, *arguments = shlex.split(os.path.expandvars(line), comments=True)
        assert (program, main(arguments)) == ("polars-imb", 0), capsys.readouterr().err


@pages_with("sql")
def test_sql_examples_in_the_bare_shell(page):
    shell = [Path(sys.executable).with_name("duckdb"), "-bail"]
    done = subprocess.run(shell, input="".join(examples(page, "sql")), text=True, capture_output=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([\w/]+\.md)?(?:#([\w-]+))?\)", page.read_text()):
            headings = re.findall(r"^#+ (.*)", (page.parent / (file or page.name)).read_text(), re.MULTILINE)
            assert not anchor or anchor in [each.lower().replace(" ", "-") for each in headings], page
