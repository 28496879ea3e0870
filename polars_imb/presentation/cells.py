"""Results as short texts, for people to read in a terminal or in Markdown."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

WHOLE = "All rows"
PASSED, TOO_LITTLE, FAILED = "pass", "too little data", "fail"


def worst_status(statuses: Iterable[str | None]) -> str:
    seen = set(statuses)
    return next((each for each in (FAILED, TOO_LITTLE) if each in seen), PASSED)


def visible(value: object) -> str:
    """Control characters would move the cursor or break a row, so they are spelled out."""
    text = "null" if value is None else str(value)
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def number(
    value: float | None, *, signed: bool = False, resolution: float = math.inf, digits: int = 4
) -> str:
    """So many significant digits, or as many as it takes to show a difference of `resolution`."""
    if value is None:
        return "-"
    sign = "+" if signed else ""
    if value == 0 or not 1e-5 <= abs(value) < 1e15:
        return f"{value:{sign if value else ''}.4g}"
    places = digits - 1 - math.floor(math.log10(abs(value)))
    if 0 < resolution < math.inf:
        places = min(max(places, -math.floor(math.log10(resolution))), places + 5)
    return f"{value:{sign},.{max(places, 0)}f}"


@dataclass(frozen=True)
class Line:
    segment: str
    model: str
    counts: str
    cells: dict[str, str]  # by heading; an empty text is nothing to show

    def flat(self) -> dict[str, str]:
        return {"Segment": self.segment, "Model": self.model, **self.cells, "Rows": self.counts}


def lines_of(table: pl.DataFrame, confidence: float) -> Iterator[Line]:
    keys = table.columns[: table.columns.index("grouping")]
    of_classes = "class" in table and table["class"].is_not_null().any()
    for row in table.iter_rows(named=True):
        if "metric" not in row or "estimate" not in row:
            own = (name for name in table.columns[len(keys) + 1 :] if name != "model")
            cells = {visible(name): plain(row[name]) for name in own}
            yield Line(segment_name(row, keys), model_name(row), "", cells)
            continue
        support = {"Support": plain(row["positives"] if row["class"] else None)} if of_classes else {}
        about = counts(row | {"positives": None} if of_classes else row)
        yield Line(segment_name(row, keys), model_name(row), about, described(row, confidence, support))


def plain(value: object) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{value:,.0f}" if abs(value) < 1e15 and value == int(value) else number(value)
    return "" if value is None else visible(value)


def p_value(p: float | None) -> str:
    return "" if p is None else "<0.0001" if p < 1e-4 else f"{p:.4f}"


def grouped_keys(keys: list[str], grouping: str) -> list[str]:
    """Those of a result's key columns that one grouping uses, in its order."""
    places = {
        key: max(f",{grouping},".find(f",{name},") for name in (key, key.removeprefix("by_"))) for key in keys
    }
    return sorted((key for key in keys if places[key] >= 0), key=places.__getitem__)


def segment_name(row: dict[str, Any], keys: list[str]) -> str:
    named = grouped_keys(keys, row["grouping"])
    return ", ".join(f"{visible(key)} = {visible(row[key])}" for key in named) or WHOLE


def counts(row: dict[str, Any]) -> str:
    parts = [f"n = {row['n']:,}", *([] if row["positives"] is None else [f"{row['positives']:,} positive"])]
    parts += [f"{row['dropped']:,} dropped"] if row["dropped"] else []
    weight = row.get("total_weight", row["n"])
    return ", ".join(parts + ([f"weight {number(weight)}"] if weight != row["n"] else []))


def described(row: dict[str, Any], confidence: float, support: dict[str, str]) -> dict[str, str]:
    compared, known = "difference" in row, row["lower"] is not None
    width = row["upper"] - row["lower"] if known else math.inf

    def shown(name: str) -> str:
        return number(row[name], signed=compared, resolution=width)

    cells = {"Metric": visible(row["metric"]), "Class": "" if row["class"] is None else visible(row["class"])}
    cells |= support
    cells["Difference" if compared else "Estimate"] = shown("difference" if compared else "estimate")
    cells[f"{confidence * 100:g}% interval"] = f"{shown('lower')} to {shown('upper')}" if known else ""
    if compared:
        cells["Holm p"] = p_value(row["p_adjusted"])
        cells["Verdict"] = row["verdict"] or ""
    else:
        cells["Threshold"] = "" if row["threshold"] is None else f"{row['threshold']:.6g}"
    if row.get("fold_mean") is not None:
        cells["By fold"] = f"{number(row['fold_mean'])} ± {number(row['fold_std'])}"
    elif "fold_mean" in row:
        cells["By fold"] = ""
    return cells | {"Note": visible(row["note"] or "")}


def model_name(row: dict[str, Any]) -> str:
    if "baseline" in row:
        return f"{visible(row['model'])} against {visible(row['baseline'])}"
    return "" if row.get("model") is None else visible(row["model"])
