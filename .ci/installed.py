"""Checks an installation with the extra `report` alone. Run it with that Python, outside the checkout."""

import subprocess
import sys
from pathlib import Path

import duckdb

import polars_imb as imb

command, package = Path(sys.executable).with_name("polars-imb"), Path(imb.__file__).parent
assert package.is_relative_to(sys.prefix)
assert (package / "py.typed").exists()

assert "roc_auc" in subprocess.check_output([command, "demo", "--rows=20000"], text=True)
assert "<img" in Path("polars-imb-demo.html").read_text(encoding="utf-8")

imb.install_macros(connection := duckdb.connect())
assert connection.sql("SELECT imb.roc_auc(y, s) FROM (VALUES (1, 2), (0, 1)) t(y, s)").fetchall() == [(1,)]

arguments = ["evaluate", "postgresql://127.0.0.1/absent", "--table=preds", "--label=y", "--score=score"]
refused = subprocess.run([command, *arguments], capture_output=True, text=True)
assert refused.returncode == 2
assert "[postgres]" in refused.stderr
