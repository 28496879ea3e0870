"""A few lines of Markdown, for a pull request or a chat."""

from collections.abc import Sequence

from polars_imb.presentation import cells, markdown
from polars_imb.reporting.sections import Section, verdict_of

_MOST_LINES = 12


def summary_of(name: str, sections: Sequence[Section]) -> str:
    parts = [f"## {markdown.escaped(cells.visible(name))}: {verdict_of(sections)[1]}\n"]
    for section in sections:
        parts += [f"### {markdown.escaped(cells.visible(section.name))}\n"] * (len(sections) > 1)
        parts += [markdown.escaped(section.coverage.sentence()) + "\n"] if section.coverage else []
        parts.append(markdown.table(section.gate_lines()))
        shown = section.overall(section.estimates if section.comparison is None else section.comparison)
        lines = [
            line.flat() | {"Rows": ""}
            for line in cells.lines_of(
                shown.filter(shown["class"].is_null()).head(_MOST_LINES), section.confidence
            )
        ]
        parts.append(
            markdown.table([line | {"Segment": line["Segment"].removeprefix(cells.WHOLE)} for line in lines])
        )
    return "\n".join(filter(None, parts))
