"""Real data and published values, read in place from the folder beside the checkout."""

import json
from pathlib import Path

import polars as pl
import pytest

FOLDER = Path(__file__).parents[2] / "shared"


def path(name):
    if not (FOLDER / name).exists():
        pytest.skip(f"{name} is absent: it belongs in a folder named shared, beside the checkout")
    return FOLDER / name


def entries(name):
    return json.loads(path(name).read_text())


def reference_table(entry):
    file, parameters = path(f"reference/{entry['file']}"), entry["params"]
    table = (
        pl.read_parquet(file) if file.suffix == ".parquet" else pl.read_csv(file, infer_schema_length=None)
    )
    for column, allowed in parameters.get("where", {}).items():
        table = table.filter(pl.col(column).is_in(allowed))
    for column, (low, high) in parameters.get("between_inclusive", {}).items():
        table = table.filter(pl.col(column).is_between(low, high))
    return table.filter(~pl.sql_expr(parameters["drop_rows"])) if "drop_rows" in parameters else table


def edge_table(columns, dtypes=None):
    special = {"NaN": float("nan"), "Infinity": float("inf")}
    table = pl.DataFrame({name: [special.get(x, x) for x in values] for name, values in columns.items()})
    return table.cast({name: getattr(pl, dtype) for name, dtype in (dtypes or {}).items()})
