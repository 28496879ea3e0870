"""The library's options as a shell spells them."""

from dataclasses import dataclass, field, fields, make_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from polars_imb.evaluation.options import described
lazy from polars_imb.evaluation.study import names
lazy from polars_imb.metrics.spelling import constant

type Format = Literal["table", "json", "csv", "parquet", "markdown"]

_BY = "Segments: a column, or several joined by commas. Repeat it for more groupings; '' is the whole table."
_SOURCES = ("qrels", "queries", "report_on", "current", "train")
# Every other option is declared by Options alone.
_SHELL_TYPES: dict[str, Any] = {
    "score": list[str] | None,
    "prediction": list[str] | None,
    "label": str | None,
    "strata": list[str] | None,
    "query": list[str] | None,
    "rank": list[str] | None,
    "per": list[str] | None,
    "id": list[str] | None,
    "edges": Annotated[
        str | None,
        Parameter(allow_leading_hyphen=True, help="The scores at which bins begin, joined by commas."),
    ],
    **dict.fromkeys((*_SOURCES, "where", "report_where", "current_where"), str | None),
    "current": str,
    "path": Path,
    "by": Annotated[list[str] | None, Parameter(help=_BY)],
    "metrics": Annotated[list[str] | None, Parameter(name="--metric")],
    "positive": Annotated[str | None, Parameter(allow_leading_hyphen=True)],
    "baseline": str | None,
    "interval": Literal["auto", "percentile", "bca", "analytic", "none"] | None,
    "higher_is_positive": Annotated[bool, Parameter(negative="--lower-is-positive")],
}


def shell_options(options: type[Any]) -> Any:
    declared = [
        (each.name, _SHELL_TYPES.get(each.name, each.type), field(default=each.default))
        for each in fields(options)
        if each.kw_only
    ]
    shell = make_dataclass(
        "Shell", declared, frozen=True, kw_only=True, namespace={"__doc__": described(options)}
    )
    return Parameter(name="*", group="Options")(shell)


def shell_arguments(options: type[Any]) -> dict[str, Any]:
    """The types of the options that follow the source without a name."""
    return {each.name: _SHELL_TYPES.get(each.name, each.type) for each in fields(options) if not each.kw_only}


def keywords(given: Any) -> dict[str, Any]:
    values: dict[str, Any] = vars(given).copy()
    task = values.get("task", "multiclass" if "normalize" in values else "binary")
    by_class = {"multiclass": ["score"], "multilabel": ["score", "prediction"]}.get(task, [])
    for name in {"score", "prediction", "strata", "query", "rank", "per", "id"} & values.keys():
        if values[name] and name in by_class:
            models = [*map(_by_class, values[name])]
            values[name] = models[0] if len(models) == 1 else models
        elif values[name]:
            values[name] = [column for text in values[name] for column in _columns(text)]
    if task == "multilabel" and values["label"]:
        values["label"] = _by_class(values["label"])
    if values.get("edges") is not None:
        values["edges"] = [constant(text.strip()) for text in values["edges"].split(",")]
    values["by"] = values["by"] and [_columns(text) for text in values["by"]]
    return values | ({"interval": None} if values.get("interval") == "none" else {})


def paths_among(source: Any, options: dict[str, Any]) -> list[str]:
    source = getattr(source, "connection", source)
    given = [*(source if isinstance(source, list) else [source]), *map(options.get, _SOURCES)]
    return [each for each in given if isinstance(each, str)]


def _by_class(text: str) -> str | list[str] | dict[str, str]:
    """One column, several joined by commas, or several as class=column."""
    columns = _columns(text)
    if columns and all("=" in each for each in columns):
        pairs = [each.split("=", 1) for each in columns]
        names("The option", [name for name, _ in pairs])
        return dict(pairs)
    return columns[0] if len(columns) == 1 else columns


def _columns(text: str) -> list[str]:
    """Split at commas; a backslash keeps one that is part of a name."""
    return [name.replace("\0", ",") for name in text.replace("\\,", "\0").split(",") if name]


@Parameter(name="*", group="Database")
@dataclass(frozen=True, kw_only=True)
class InDatabase:
    """
    Parameters
    ----------
    table
        The table or view that holds the rows, such as schema.table.
    sql
        A SELECT that gives the rows.
    """

    table: str | None = None
    sql: str | None = None


NO_DATABASE = InDatabase()


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class Output:
    """
    Parameters
    ----------
    format
        By default a table, or what the output file's name suggests.
    output
        A file to write instead of standard output.
    """

    format: Format | None = None
    output: Annotated[Path | None, Parameter(alias="-o")] = None


PRINTED = Output()
