"""Carries out a plan on a frame."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import reduce

lazy import numpy as np
lazy import polars as pl

from polars_imb.engines.plan import Plan, Step, polars_value
from polars_imb.engines.protocol import Outputs

_WORTH_STREAMING = 100_000
_MANY_GROUPS, _SLICE = 5_000, 1 << 20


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
    if shape := _dense_shape(frame, plan, by):
        query = _dense_sums(frame, plan, by, shape).lazy()
    else:
        query = _by_class(with_columns(frame.lazy(), plan, within, tie), frame, by)
        aggregates = [polars_value(step, []) for step in plan.steps("reduce")]
        query = query.group_by(by).agg(aggregates) if by else query.select(aggregates)
    return _results(query, plan, outputs, by).collect(
        engine="streaming" if frame.height > _WORTH_STREAMING else "in-memory"
    )


def run_in_pieces(pieces: Callable[[], Iterable[pl.DataFrame]], plan: Plan, outputs: Outputs) -> pl.DataFrame:
    """Of one segment. Each aggregate that stands beside the rows takes one more pass over the pieces."""
    columns: list[pl.Expr] = []

    def total(steps: Sequence[Step]) -> pl.DataFrame:
        extended = (reduce(pl.LazyFrame.with_columns, columns, piece.lazy()) for piece in pieces())
        parts = pl.concat(
            rows.select(polars_value(step, []) for step in steps).collect() for rows in extended
        )
        return parts.select(polars_value(replace(step, value=pl.col(step.name)), []) for step in steps)

    for step in plan.steps("row"):
        columns.append(
            (pl.lit(total([step]).item(), pl.Float64) if step.how else step.value).alias(step.name)
        )
    return _results(total(plan.steps("reduce")).lazy(), plan, outputs, []).collect()


def _results(query: pl.LazyFrame, plan: Plan, outputs: Outputs, by: Sequence[str]) -> pl.LazyFrame:
    for step in plan.steps("result"):
        query = query.with_columns(step.value.alias(step.name))
    return query.select(*by, **outputs)


def _by_class(query: pl.LazyFrame, frame: pl.DataFrame, by: Sequence[str]) -> pl.LazyFrame:
    if "class" not in by:
        return query
    return (query.explode("class") if frame["class"].dtype.is_nested() else query).drop_nulls("class")


def _dense_shape(frame: pl.DataFrame, plan: Plan, by: Sequence[str]) -> list[int] | None:
    """Sums in many numbered groups are several times quicker in an array than in a hash table."""
    if "block" not in by or plan.steps("row") or any(step.how != "sum" for step in plan.steps("reduce")):
        return None
    highest = (pl.col(name).explode() if frame[name].dtype.is_nested() else pl.col(name) for name in by)
    shape = [int(each or 0) + 1 for each in frame.select(each.max() for each in highest).row(0)]
    return shape if _MANY_GROUPS < math.prod(shape) <= min(frame.height, _SLICE) else None


def _dense_sums(frame: pl.DataFrame, plan: Plan, by: Sequence[str], shape: Sequence[int]) -> pl.DataFrame:
    steps, cell = plan.steps("reduce"), pl.lit(0)
    for name, size in zip(by, shape, strict=True):
        cell = cell * size + pl.col(name).cast(pl.Int64)
    terms = [step.value.cast(pl.Float64).fill_null(0).alias(step.name) for step in steps]
    sums = np.zeros((1 + len(steps), math.prod(shape)))
    for part in frame.iter_slices(_SLICE):
        cells, *values = (
            each.to_numpy()
            for each in _by_class(part.lazy(), frame, by).select(cell.alias("cell"), *terms).collect()
        )
        for total, each in zip(sums, [None, *values], strict=True):
            total += np.bincount(cells, each, len(total))
    filled = np.flatnonzero(sums[0])
    columns = [*np.unravel_index(filled, shape), *sums[1:, filled]]
    return pl.DataFrame(dict(zip([*by, *(step.name for step in steps)], columns, strict=True)))
