"""The report's tables, as texts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from polars_imb.evaluation.evaluate import evaluate
from polars_imb.metrics.spelling import parse
from polars_imb.presentation import cells
from polars_imb.reporting.sections import Section

MOST_ROWS = 2500  # in all of a section's tables of segments
_SEGMENT_METRICS, _LONGEST = 3, 120


@dataclass(frozen=True)
class Cell:
    text: str
    small: str = ""
    tone: str = ""


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[dict[str, Cell]]
    texts: int = 1  # how many columns, from the left, are not numbers
    left_out: int = 0

    def headings(self) -> list[tuple[str, bool]]:
        """Those of the columns that are not empty throughout, and whether each holds text."""
        names = dict.fromkeys(name for row in self.rows for name in row)
        filled = {name for row in self.rows for name, cell in row.items() if cell.text}
        return [(name, at < self.texts) for at, name in enumerate(names) if name in filled]


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST else text[:_LONGEST] + "…"


def _estimate(row: dict[str, Any], name: str = "estimate") -> Cell:
    signed, known = name == "difference", row["lower"] is not None
    value, lower, upper = (
        cells.number(
            row[each], signed=signed, resolution=row["upper"] - row["lower"] if known else 0, digits=3
        )
        for each in (name, "lower", "upper")
    )
    return Cell(
        value, f"{lower} to {upper}" if known else cells.visible(row["note"] or ""), row.get("verdict") or ""
    )


def _named(row: dict[str, Any]) -> str:
    return _short(
        cells.visible(row["metric"]) + ("" if row["class"] is None else f": {cells.visible(row['class'])}")
    )


def gates(section: Section) -> Table:
    rows = [
        {name: Cell(text, tone=text * (name == "Status")) for name, text in line.items()}
        for line in section.gate_lines()
    ]
    return Table("", rows, texts=5)


def headline(section: Section) -> Table:
    found = section.overall(section.estimates)
    keys, chance = found.columns[: found.columns.index("grouping")], _by_chance(section)
    rows: dict[str, dict[str, Cell]] = {}
    for row in (
        found.sort(pl.col("class").is_not_null(), maintain_order=True).head(MOST_ROWS).rows(named=True)
    ):
        line = rows.setdefault(
            _named(row),
            {"Metric": Cell(_named(row), cells.visible(row["note"] or "") * (row["lower"] is not None))},
        )
        heading = [cells.model_name(row), cells.segment_name(row, keys) * bool(row["grouping"])]
        line[_short(", ".join(filter(None, heading)) or "Estimate") + " "] = _estimate(row)
    for name, line in rows.items():
        line["By chance"] = Cell(
            cells.number(chance[name], digits=3) if chance.get(name) is not None else "", tone="muted"
        )
    return Table("", [*rows.values()], left_out=max(found.height - MOST_ROWS, 0))


def _by_chance(section: Section) -> dict[str, float | None]:
    """What a model gets that gives every row the prevalence as its score."""
    if (
        section.options.get("task", "binary") != "binary"
        or "label" not in section.options
        or section.options.get("per")
    ):
        return {}
    requests = {
        name: parse(name, defaults={"amount": "any"}) for name in section.estimates["metric"].unique()
    }
    plain = [
        name
        for name, each in requests.items()
        if each.metric.has_macro
        and each.metric.better
        and not each.prices
        and (each.tops or not each.reads_decisions)
    ]
    if not plain:
        return {}
    share, total = section.prevalence
    rows = pl.DataFrame({"y": [1, 0], "score": float(share), "w": [share * total, (1 - share) * total]})
    return dict(
        evaluate(rows, label="y", score="score", weight="w", metrics=plain, interval=None)[
            "metric", "estimate"
        ].rows()
    )


def comparison(section: Section) -> Table:
    if section.comparison is None:
        return Table("", [])
    found = section.overall(section.comparison)
    rows = [
        {
            "Model": Cell(_short(cells.model_name(row))),
            "Metric": Cell(_named(row)),
            "Difference": _estimate(row | {"verdict": ""}, "difference"),
            "Holm p": Cell(cells.p_value(row["p_adjusted"])),
            "Verdict": Cell(row["verdict"] or "", tone=row["verdict"] or ""),
        }
        for row in found.head(MOST_ROWS).rows(named=True)
    ]
    return Table("", rows, texts=2, left_out=max(found.height - MOST_ROWS, 0))


def leading_metrics(section: Section) -> dict[str, str | None]:
    """The first few that have a direction and no classes, with that direction."""
    task, names = (
        section.options.get("task", "binary"),
        section.estimates.filter(pl.col("class").is_null())["metric"],
    )
    better = {
        name: parse(name, task, {"amount": "any"}).metric.better for name in names.unique(maintain_order=True)
    }
    return {
        name: better[name]
        for name in sorted(better, key=lambda name: better[name] is None)[:_SEGMENT_METRICS]
    }


def segments(section: Section) -> Iterator[Table]:
    metrics, found = leading_metrics(section), section.estimates
    keys, whole = found.columns[: found.columns.index("grouping")], found["grouping"][0]
    groupings = [
        each for each in found["grouping"].unique(maintain_order=True) if each not in {whole, section.period}
    ]
    for grouping in groupings if metrics else ():
        own, (first, better) = cells.grouped_keys(keys, grouping), next(iter(metrics.items()))
        rows = found.filter(pl.col("metric").is_in([*metrics]), pl.col("class").is_null(), grouping=grouping)
        # A segment goes by its worst model. Those with no value come last.
        worst = (
            (pl.col("estimate") * (-1 if better == "lower" else 1))
            .filter(pl.col("metric") == first)
            .min()
            .over(own)
        )
        rows = rows.sort(worst, *own, nulls_last=True, maintain_order=True)
        count, verdicts = rows.select(*own, "model").n_unique(), _verdicts(section, grouping, own)
        lines: dict[tuple[Any, ...], dict[str, Cell]] = {}
        for row in rows.head(MOST_ROWS // len(groupings) * len(metrics)).rows(named=True):
            key = (*(row[name] for name in own), row["model"])
            segment = Cell(_short(", ".join(cells.visible(row[name]) for name in own)), section.counts(row))
            if key not in lines and key[:-1] == next(reversed(lines), ())[:-1]:
                segment = Cell("")  # as in the line above
            line = lines.setdefault(key, {"Segment": segment, "Model": Cell(_short(cells.model_name(row)))})
            line[_named(row) + " "] = _estimate(row | {"verdict": verdicts.get((*key, row["metric"]))})
        title = f"By {' and '.join(map(cells.visible, own))}, worst {cells.visible(first)} first"
        yield Table(title, [*lines.values()], texts=2, left_out=count - len(lines))


def _verdicts(section: Section, grouping: str, keys: list[str]) -> dict[tuple[Any, ...], str]:
    if section.comparison is None or not set(keys) <= set(section.comparison.columns):
        return {}
    sure = section.comparison.filter(pl.col("verdict").is_in(["better", "worse"]), grouping=grouping)
    return {row[:-1]: row[-1] for row in sure[[*keys, "model", "metric", "verdict"]].rows()}


def findings(found: pl.DataFrame) -> Table:
    """A line for each kind."""
    keys, rows = found.columns[: found.columns.index("grouping")], []
    for (name,), alike in found.group_by("finding", maintain_order=True):
        row = alike.row(0, named=True)
        where = ", ".join(filter(None, [cells.segment_name(row, keys), cells.model_name(row)]))
        more = f"and {alike.height - 1:,} more" * (alike.height > 1)
        title = str(name).replace("_", " ").replace("auc", "AUC")
        figures = Cell(cells.visible(row["figures"]), row["remedy"])
        rows.append(
            {
                "Finding": Cell(title[0].upper() + title[1:], tone="finding"),
                "Where": Cell(_short(where), more),
                "Figures and remedy": figures,
            }
        )
    return Table("", rows, texts=3)
