"""The ways in to reports and charts. Their libraries load only when one is made."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from polars_imb.errors import InputError
from polars_imb.evaluation.options import CompareOptions, FoldOptions, Sources, taking
lazy from polars_imb import extras
lazy from polars_imb.engines.sources.opening import rereadable
lazy from polars_imb.metrics.request import checked_choice
lazy from polars_imb.reporting import charts, page, sections
lazy from polars_imb.saving import replace_file


@dataclass(frozen=True, kw_only=True)
class ReportOptions(FoldOptions, CompareOptions):
    """
    Parameters
    ----------
    path
        The HTML file to write.
    title
        The report's heading.
    """

    path: str | os.PathLike[str] = field(kw_only=False)
    title: str = "Model evaluation"


@dataclass(frozen=True, kw_only=True)
class PlotOptions(CompareOptions):
    """
    Parameters
    ----------
    kind
        Which chart.
    """

    kind: Literal["pr", "roc", "gains", "cost", "reliability", "confusion", "residuals", "wins"] = field(
        kw_only=False
    )


def _given(options: object) -> dict[str, Any]:
    return {name: value for name, value in vars(options).items() if value is not None or name == "interval"}


@taking(ReportOptions)
def report(source: Sources, options: ReportOptions) -> Path:
    """Writes one HTML file that opens offline: metrics, audit, comparison, segments and charts."""
    extras.require("report")
    path = Path(options.path)
    if path.suffix.lower() not in {".html", ".htm"} or not path.parent.is_dir():
        raise InputError(f"The report must be an .html file in a folder that exists, not {str(path)!r}.")
    section = sections.section_of(options.title, rereadable(source), _given(options))
    replace_file(path, page.html(options.title, [section]).encode())
    return path


@taking(PlotOptions)
def plot(source: Sources, options: PlotOptions) -> Any:
    """One of the report's charts, as an Altair chart. Curves have a line for each model and segment."""
    extras.require("report")
    checked_choice("kind", options.kind, [*charts.KINDS])
    return next(charts.drawn([options.kind], source, _given(options)))
