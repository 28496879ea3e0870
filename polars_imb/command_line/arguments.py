"""The library's options as a shell spells them."""

from dataclasses import dataclass, field, fields, make_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from polars_imb.evaluation.options import Options

type Format = Literal["table", "json", "csv", "parquet", "markdown"]

_BY = "Segments: a column, or several joined by commas. Repeat it for more groupings; '' is the whole table."
# Every other option is declared by Options alone.
_SHELL_TYPES: dict[str, Any] = {
    "score": list[str] | None,
    "prediction": list[str] | None,
    "strata": list[str] | None,
    "by": Annotated[list[str] | None, Parameter(help=_BY)],
    "metrics": Annotated[list[str] | None, Parameter(name="--metric")],
    "positive": Annotated[str | None, Parameter(allow_leading_hyphen=True)],
    "baseline": str | None,
    "interval": Literal["auto", "percentile", "bca", "analytic", "none"],
    "higher_is_positive": Annotated[bool, Parameter(negative="--lower-is-positive")],
}


def shell_options(options: type[Options]) -> Any:
    declared = [
        (each.name, _SHELL_TYPES.get(each.name, each.type), field(default=each.default))
        for each in fields(options)
    ]
    shell = make_dataclass(
        "Shell", declared, frozen=True, kw_only=True, namespace={"__doc__": options.__doc__}
    )
    return Parameter(name="*", group="Options")(shell)


def keywords(given: Any) -> dict[str, Any]:
    values: dict[str, Any] = vars(given).copy()
    for name in ("score", "prediction", "strata"):
        values[name] = values[name] and [column for text in values[name] for column in _columns(text)]
    values["by"] = values["by"] and [_columns(text) for text in values["by"]]
    values["interval"] = None if values["interval"] == "none" else values["interval"]
    return values


def _columns(text: str) -> list[str]:
    """Split at commas; a backslash keeps one that is part of a name."""
    return [name.replace("\0", ",") for name in text.replace("\\,", "\0").split(",") if name]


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
