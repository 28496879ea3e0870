"""The report: one HTML file, with no script and nothing to fetch."""

import base64
import importlib.metadata
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import Any

import jinja2
import polars as pl
import vl_convert

from polars_imb.decisions.audit import audit
from polars_imb.presentation import cells
from polars_imb.reporting import charts, tables
from polars_imb.reporting.sections import Section, call, verdict_of

_STYLE = {
    "font": "sans-serif",
    "view": {"stroke": None},
    "axis": {
        "gridColor": "#eceef1",
        "domainColor": "#c3c8d0",
        "tickColor": "#c3c8d0",
        "labelColor": "#5b6470",
        "titleFontWeight": "normal",
    },
    "title": {"fontSize": 13, "subtitleColor": "#5b6470", "subtitleFontSize": 11, "limit": 340},
}


def html(title: str, sections: Sequence[Section]) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    status, words = verdict_of(sections)
    return environment.from_string((files(__package__) / "page.html").read_text(encoding="utf-8")).render(
        title=cells.visible(title),
        status=status,
        verdict=words if status else None,
        sections=[*map(_described, sections)],
        version=importlib.metadata.version("polars-imb"),
    )


def _described(section: Section) -> dict[str, Any]:
    options, first = section.options, section.estimates.row(0, named=True)
    binary = options.get("task", "binary") == "binary" and "label" in options
    found = call(audit, section.source, options, by=None) if binary else None
    trend, leading = section.trend, tables.leading_metrics(section)
    return {
        "name": cells.visible(section.name),
        "counts": "" if first["grouping"] else section.counts(first),
        "coverage": section.coverage.sentence() if section.coverage else "",
        "level": f"{section.confidence:.0%}",
        "gates": tables.gates(section),
        "conclusion": _conclusion(section),
        "headline": tables.headline(section),
        "findings": None if found is None else tables.findings(found),
        "comparison": tables.comparison(section),
        "segments": [*tables.segments(section)],
        "trends": [_picture(charts.trend(trend, name)) for name in leading]
        if trend is not None and trend["day"].n_unique() > 1
        else [],
        "charts": [*map(_picture, charts.drawn(_kinds(section), section.source, {**options, "by": None}))],
    }


def _conclusion(section: Section) -> list[str]:
    if section.comparison is None:
        return []
    sentences = []
    for (model, baseline), rows in (
        section.overall(section.comparison)
        .filter(pl.col("class").is_null())
        .group_by("model", "baseline", maintain_order=True)
    ):
        counts = [
            f"{word} on {count}" for word in ("better", "worse") if (count := (rows["verdict"] == word).sum())
        ]
        said = f"{' and '.join(counts)} of {rows.height} metrics" if counts else "not clearly different"
        sentences.append(cells.visible(f"Against {baseline}, {model} is {said}."))
    return sentences[:5]


def _kinds(section: Section) -> Iterator[str]:
    options, models = section.options, section.estimates["model"].n_unique()
    task = options.get("task", "binary")
    scored = task == "binary" and options.get("score") and "label" in options
    if scored and 0 < section.prevalence[0] < 1:
        yield from ("pr", "roc", "gains", *["cost"] * bool(charts.cost_spelling(options)))
        if options.get("higher_is_positive", True) and not section.bare("brier")["estimate"].has_nulls():
            yield "reliability"
    if task == "multiclass":
        yield "confusion"
    if task == "regression":
        yield "residuals"
    if task == "ranking" and models > 1:
        yield "wins"


def _picture(chart: Any) -> dict[str, str]:
    """As an image, in which a browser runs nothing."""
    spec = chart.to_dict(validate=False) | {"config": _STYLE}
    svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    return {"title": spec["title"]["text"], "data": base64.b64encode(svg.encode()).decode()}
