"""The way in to standalone queries."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from polars_imb.engines.databases.stored import Stored, name_parts
from polars_imb.errors import InputError
from polars_imb.evaluation.options import Options, taking
lazy from polars_imb.evaluation.study import Study
lazy from polars_imb.evaluation.tasks import task_of
lazy from polars_imb.metrics.dialects import DIALECTS, dialect
lazy from polars_imb.metrics.request import checked_choice
lazy from polars_imb.standalone import classes, script, tasks

_NEED_PYTHON = ("per", "prevalence", "qrels", "queries", "missing_queries")


@dataclass(frozen=True, kw_only=True)
class SqlOptions(Options):
    """
    Parameters
    ----------
    dialect
        The database that is to run the query.
    """

    dialect: Literal["duckdb", "postgres", "spark"] = "duckdb"


@taking(SqlOptions)
def to_sql(source: Any, options: SqlOptions) -> str:
    """One query that gives the estimates of `evaluate`, without intervals. No database is contacted.

    The source is a table's name, such as `schema.table`, or is made by `table` or `query`.
    """
    checked_choice("dialect", options.dialect, [*DIALECTS])
    study = Study(replace(options, interval=None))
    for name in (name for name in _NEED_PYTHON if getattr(options, name) is not None):
        raise InputError(f"A standalone query cannot use the option {name}. Use evaluate.")
    if len(study.groupings) > 1 or not isinstance(options.where, str | None):
        raise InputError("A standalone query takes one grouping, and where as SQL text.")
    with dialect.set(DIALECTS[options.dialect]):
        table, task = _table(source), task_of(study, source)
        add: Any = {
            "binary": tasks.add_binary,
            "regression": tasks.add_regression,
            "ranking": tasks.add_ranking,
        }
        add.get(options.task, classes.add_classes)(growing := script.Script(study, table), task)
        return growing.text() + "\n"


def _table(source: object) -> str:
    if isinstance(source, Stored) and source.sql:
        return f"(\n{source.sql}\n) imb_stored"
    name = source.name if isinstance(source, Stored) else source
    if not isinstance(name, str) or not name or "://" in name:
        raise InputError("Give the name of a table, or a query.")
    return ".".join(map(dialect.get().name, name_parts(name)))
