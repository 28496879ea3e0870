"""How one DuckDB macro is printed."""

import textwrap
from collections.abc import Mapping, Sequence

from polars_imb.engines.sql.query import indented, select
from polars_imb.metrics.registry import BY_TASK, Metric
from polars_imb.metrics.request import CHOICES, RULES, rule_of_parameter
from polars_imb.metrics.sql_value import Sql, literal

_RESERVED = {"by", "precision"}


def parameter(name: str) -> Sql:
    return Sql(f'"{name}"' if name in _RESERVED else name)


def passed(*names: str) -> str:
    return ", ".join(str(parameter(name)) for name in names)


def macro_name(metric: Metric) -> str:
    """A binary metric has the plain name. The others take their task's as a prefix if they share one."""
    shared = sum(metric.name in metrics for metrics in BY_TASK.values()) > 1
    return f"{metric.task}_{metric.name}" if shared and metric.task != "binary" else metric.name


def macro(
    name: str,
    required: Sequence[str],
    optional: Mapping[str, object],
    body: str,
    comment: str,
    *,
    table: bool = False,
) -> str:
    parameters = [*map(str, map(parameter, required))]
    parameters += [f"{parameter(key)} := {literal(default)}" for key, default in optional.items()]
    listed = ", ".join(each.replace(" ", "\0") for each in parameters)
    head = textwrap.fill(f"CREATE OR REPLACE MACRO imb.{name}({listed})", 110, subsequent_indent="        ")
    kind = "TABLE " if table else ""
    return (
        f"{head.replace('\0', ' ')} AS{' TABLE' if table else ''}\n{indented(body)};\n"
        f"COMMENT ON MACRO {kind}imb.{name} IS\n    {literal(comment)};\n"
    )


def refusals(
    required: Mapping[str, object], optional: Sequence[str] = (), *, ranks: bool = False
) -> list[str]:
    """CASE branches that raise an error for a parameter out of its range. With `ranks`, k is a rank."""
    branches = []
    for name in [*required, *optional]:
        if name in CHOICES:
            allowed = ", ".join(str(literal(each)) for each in CHOICES[name])
            message = literal(f"{name} must be one of {allowed}")
            branches.append(f"WHEN coalesce({name}, '') NOT IN ({allowed})\n    THEN error({message})")
        if name in RULES:
            description, accepts = RULES[rule_of_parameter(name) if ranks else name]
            unless = "true" if name in optional else "false"
            branches.append(
                f"WHEN NOT coalesce({accepts(parameter(name))}, {unless})\n"
                f"    THEN error({literal(f'{name} must be {description}')})"
            )
    return branches


def guarded(branches: Sequence[str], value: object) -> str:
    return "CASE\n" + indented("\n".join([*branches, f"ELSE {value}"])) + "\nEND" if branches else str(value)


def preceded(steps: Sequence[str], query: str) -> str:
    """Puts steps before the query's own."""
    rest = ",\n" + query.removeprefix("WITH ") if query.startswith("WITH ") else "\n" + query
    return "WITH " + ",\n".join(steps) + rest


def some_usable(columns: Sequence[str], found: str, checks: Sequence[str] = ()) -> str:
    """Selects from segments with a `total_weight`, or raises an error if none has any."""
    # The join leaves a row to raise the error on, even for an empty table.
    source = f"(SELECT 1) LEFT JOIN {found} ON true"
    return (
        select(columns, source, where=guarded(checks, "true") if checks else "")
        + "\nQUALIFY coalesce(sum(total_weight) OVER (), 0) > 0"
        + "\n    OR error('no row is usable: the table is empty, or each row lacks a value or has weight 0')"
    )


def section(title: str) -> str:
    return "-- " + "=" * 100 + "\n" + "".join(f"-- {line}\n" for line in textwrap.wrap(title, 100))
