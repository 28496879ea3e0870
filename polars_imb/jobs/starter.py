"""A commented job file to begin from."""

import json
import re
from pathlib import Path

import polars as pl

from polars_imb.engines.sources.scanning import read_whole
from polars_imb.presentation.cells import visible

_USUAL = {
    "label": "label|target|truth|outcome|fraud|churn|default|^y$",
    "score": "score|prob|pred|model|champion",
    "time": "time|date|day|^ts$|_at$",
}


def starter(source: str, path: Path) -> str:
    """For a job file at `path`. Columns are only suggested, by their names."""
    schema = read_whole(source, [], head_only=True)[0].schema

    def quoted(text: str) -> str:
        return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")

    def suggested(role: str, *other: str) -> str:
        fits = (
            name
            for name in map(quoted, schema)
            if re.search(_USUAL[role], name[1:-1], re.IGNORECASE) and name not in other
        )
        return next(fits, quoted(f"the {role} column"))

    place = Path(source).expanduser().absolute().relative_to(path.absolute().parent, walk_up=True)
    columns = "".join(
        f"#   {visible(name)}{'' if dtype == pl.String else f' ({dtype})'}\n"
        for name, dtype in [*schema.items()][:60]
    )
    label = suggested("label")
    return f"""\
# Check this file with `polars-imb run {visible(path.name)} --check`.
# Paths are relative to it, and may use ${{VARIABLES}}.
name = {quoted(path.stem)}
# history = "history.parquet"
# report = "report.html"
# summary = "summary.md"

# The data has these columns:
{columns}[[evaluation]]
name = "main"
source = {quoted(place.as_posix())}
label = {label}  # suggested by its name
score = {suggested("score", label)}  # likewise; list several to compare them with the first
# by = [["country"], ["channel", "country"]]
# metrics = ["average_precision", "roc_auc", "recall@fpr=0.01"]
# weight = "weight"

# [evaluation.time]
# column = {suggested("time")}
# zone = "UTC"
# period = "day"
# lookback = 30

# [evaluation.labels]
# source = "chargebacks.parquet"
# key = "id"
# positives_only = true
# maturity_days = 14

# [[evaluation.gate]]
# metric = "roc_auc"
# on = "lower"
# at_least = 0.8
# min_positives = 30
"""
