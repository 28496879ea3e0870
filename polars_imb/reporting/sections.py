"""What a report or a summary says of one evaluation."""

import datetime
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from polars_imb.evaluation.compare import compare
from polars_imb.evaluation.evaluate import evaluate
from polars_imb.evaluation.options import Options, known_to
from polars_imb.evaluation.study import Study, names
from polars_imb.presentation import cells


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """Counts of rows."""

    read: int
    filtered: int = 0
    undated: int = 0
    immature: int = 0
    unlabelled: int = 0
    immature_periods: int = 0
    first: datetime.date | None = None
    last: datetime.date | None = None
    empty_periods: Sequence[datetime.date] = ()

    def sentence(self) -> str:
        reasons = {
            f"in {self.immature_periods} periods that still wait for labels": self.immature,
            "without a label": self.unlabelled,
            "without a time": self.undated,
            "by the filter": self.filtered,
        }
        covered, span = (
            self.read - sum(reasons.values()),
            f" from {self.first} to {self.last}" if self.first else "",
        )
        empty = "".join(
            f" Periods with no rows: {len(self.empty_periods)}, from {day} on."
            for day in self.empty_periods[:1]
        )
        left = "; ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count)
        return (
            f"{covered:,} of {self.read:,} rows are covered{span}."
            + (f" Left out: {left}." if left else "")
            + empty
        )


@dataclass(frozen=True)
class Section:
    name: str
    source: Any
    options: Mapping[str, Any]
    estimates: pl.DataFrame
    comparison: pl.DataFrame | None
    period: str | None
    coverage: Coverage | None = None
    gates: pl.DataFrame | None = None  # these two in the history's form
    trend: pl.DataFrame | None = None  # with `day`

    @property
    def confidence(self) -> float:
        return float(self.options.get("confidence", Options.confidence))

    def overall(self, found: pl.DataFrame) -> pl.DataFrame:
        """The first grouping is the whole table, or else each arm or repeat."""
        return found.filter(pl.col("grouping") == pl.col("grouping").first())

    def counts(self, row: dict[str, Any]) -> str:
        ranking = self.options.get("task") == "ranking"
        text = cells.counts(row | {"positives": None} if ranking or row["class"] else row)
        return text.replace(f"n = {row['n']:,}", f"{row['n']:,} {'queries' if ranking else 'rows'}")

    def bare(self, metric: str) -> pl.DataFrame:
        """One more metric of the whole table, without an interval."""
        plain = dict.fromkeys(("by", "interval", "per", "fold", "repeat"))
        found: pl.DataFrame = call(evaluate, self.source, self.options, metrics=metric, **plain)
        return found

    @cached_property
    def prevalence(self) -> tuple[float, float]:
        """The share of positives, and the weight of all rows."""
        share, total = self.bare("prevalence")["estimate", "total_weight"].row(0)
        return share, total

    def gate_lines(self) -> list[dict[str, str]]:
        """A line for each gate, with its worst row."""
        lines = []
        for (name,), rows in () if self.gates is None else self.gates.group_by("gate", maintain_order=True):
            status = cells.worst_status(rows["status"])
            alike = rows.filter(status=status)
            row = alike.row(0, named=True)
            segment = [
                f"{key} = {cells.visible(value)}" for key, value in json.loads(row["segment"] or "{}").items()
            ]
            about = [
                *segment,
                *(str(row[key]) for key in ("period", "model", "class") if row[key] is not None),
            ]
            ends = rows["value"].drop_nulls() if status == cells.PASSED else alike["value"].drop_nulls()
            shown = dict.fromkeys(cells.number(each) for each in (ends.sort()[[0, -1]] if len(ends) else []))
            count = f"{alike.height} of {rows.height}" + ("" if status == cells.PASSED else ", such as ")
            where = "" if status == cells.PASSED and rows.height > 1 else ", ".join(about)
            lines.append(
                {
                    "Gate": cells.visible(name),
                    "Status": status,
                    "Value": " to ".join(shown),
                    "For": cells.visible(count * (rows.height > 1) + where),
                    "Note": cells.visible(row["note"] or ""),
                }
            )
        return lines


def verdict_of(sections: Sequence[Section]) -> tuple[str | None, str]:
    """The status, if there are gates, and a few words."""
    statuses = [line["Status"] for section in sections for line in section.gate_lines()]
    if not statuses:
        return None, "no gates are set"
    status = cells.worst_status(statuses)
    count = f"{statuses.count(status)} of {len(statuses)} gates"
    return status, {cells.PASSED: f"{count} passed", cells.FAILED: f"{count} failed"}.get(
        status, f"{count} had too little data"
    )


def call(function: Callable[..., Any], source: Any, options: Mapping[str, Any], **changes: Any) -> Any:
    """With those of the options that the function has."""
    return function(source, **known_to(vars(function)["options"], options) | changes)


def section_of(name: str, source: Any, options: Mapping[str, Any], period: str | None = None) -> Section:
    groupings = sorted(Study(Options(by=options.get("by"))).groupings, key=bool)
    groupings = groupings if not groupings[0] else [[], *groupings]
    arm, repeat = names("arm", options.get("arm")), names("repeat", options.get("repeat"))
    estimates = call(evaluate, source, options, by=[[*each, *arm] for each in groupings])
    comparison = None
    if arm or estimates["model"].n_unique() > 1:
        compared = [[*dict.fromkeys([*each, *repeat])] for each in groupings if period not in each]
        comparison = call(compare, source, options, by=compared)
    return Section(name, source, options, estimates, comparison, period)
