"""Carries out a plan on a frame."""

from collections.abc import Iterable, Sequence

lazy import polars as pl

from polars_imb.engines.plan import Plan, polars_value
from polars_imb.engines.protocol import Outputs

_WORTH_STREAMING = 100_000


def new(columns: Iterable[str] = ()) -> Plan:
    return Plan(lambda step: pl.col(step.name), columns)


def with_columns(
    rows: pl.LazyFrame, plan: Plan, within: Sequence[str], tie: str | None = None
) -> pl.LazyFrame:
    for step in plan.steps("row"):
        rows = rows.with_columns(polars_value(step, [*map(pl.col, within)], pl.col(tie) if tie else None))
    return rows


def run(
    frame: pl.DataFrame,
    plan: Plan,
    outputs: Outputs,
    within: Sequence[str],
    by: Sequence[str],
    tie: str | None = None,
) -> pl.DataFrame:
    """Row steps see the segments `within`. The result has a row for each group `by`, in any order."""
    query = with_columns(frame.lazy(), plan, within, tie)
    if "class" in by:
        query = (query.explode("class") if frame["class"].dtype.is_nested() else query).drop_nulls("class")
    aggregates = [polars_value(step, []) for step in plan.steps("reduce")]
    query = query.group_by(by).agg(aggregates) if by else query.select(aggregates)
    for step in plan.steps("result"):
        query = query.with_columns(step.value.alias(step.name))
    return query.select(*by, **outputs).collect(
        engine="streaming" if frame.height > _WORTH_STREAMING else "in-memory"
    )
