"""Checks and reduces columns that are held in memory."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

lazy import numpy as np
lazy import polars as pl
lazy from numpy.typing import NDArray

from polars_imb.engines.blocks import Blocks, Sampling
from polars_imb.engines.in_memory.dealing import make_blocks
from polars_imb.engines.in_memory.segments import number_segments
from polars_imb.engines.in_memory.sorting import Sorted, order_by, sort_rows
from polars_imb.engines.in_memory.tally import Cells, count_cells
from polars_imb.engines.in_memory.threads import gather
from polars_imb.engines.plan import Plan
from polars_imb.engines.protocol import Classes, Outputs, Reading, RowFormulas, Scores
from polars_imb.metrics.algebra import Value
from polars_imb.metrics.arrays import tally_of
from polars_imb.metrics.cuts import Cut
from polars_imb.metrics.statistics import Rows, Tally
from polars_imb.metrics.variances import placement

_WORTH_A_QUERY = 10_000  # cells; for fewer, building the expressions takes longer than NumPy does
_WORTH_STREAMING = 100_000


class InMemoryEngine:
    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame
        self.schema = frame.schema

    def distinct(self, column: str, limit: int, where: Callable[[Value], Value] | None = None) -> pl.Series:
        values = self._frame[column]
        if where is not None:
            values = values.filter(where(values))
        elif values.dtype.is_integer() and not values.has_nulls():
            ends = pl.Series([values.min(), values.max()], dtype=values.dtype)
            if len(values) and ends[1] - ends[0] <= 1:
                values = ends
        return values.unique().head(limit)

    def has_nulls(self, column: str) -> bool:
        return self._frame[column].has_nulls()

    def view(self, reading: Reading, by: Sequence[str]) -> InMemoryView:
        return InMemoryView(self._frame, reading, by)


class InMemoryView:
    def __init__(self, frame: pl.DataFrame, reading: Reading, by: Sequence[str]) -> None:
        self._models = [f"score{number}" for number in range(len(reading.models))]
        needed = {name: _read(frame, model) for name, model in zip(self._models, reading.models, strict=True)}
        needed["positive"] = (
            _is_positive(frame, reading.label)
            if reading.label
            else pl.repeat(False, frame.height, eager=True)
        )
        if reading.weight is not None:
            needed["weight"] = _without_nan(frame[reading.weight].cast(pl.Float64))
        rows = pl.DataFrame(needed | {name: frame[name] for name in reading.strata})
        self._strata = reading.strata
        if reading.cluster is not None:
            rows = rows.hstack([frame[reading.cluster].rename("cluster")])
        self.keys = pl.DataFrame()
        if by:
            self.keys, number = number_segments(frame.select(by))
            rows = rows.hstack([pl.Series("segment", number)])
        self._grouped = ["segment"] if by else []
        self._segments = self.keys.height if by else 1

        everything = n = self._total(rows)
        if incomplete := [name for name, column in needed.items() if column.has_nulls()]:
            rows = rows.drop_nulls(incomplete)
            n = self._total(rows)
        positives = self._total(rows, "positive")
        self._sizes, weight = n, n.astype(np.float64)
        if reading.weight is not None:
            weight = self._total(rows, "weight")
            if rows["weight"].min() == 0:
                rows = rows.filter(pl.col("weight") > 0)
                self._sizes = self._total(rows)
        self.counts = pl.DataFrame(
            {"n": n, "positives": positives, "dropped": everything - n, "total_weight": weight},
            schema={"n": pl.Int64, "positives": pl.Int64, "dropped": pl.Int64, "total_weight": pl.Float64},
        )
        self._rows = rows

    def reduce_rows(self, formulas: RowFormulas, *, placed: bool = False) -> pl.DataFrame:
        rows, placements = self._rows, []
        if placed and rows.height:
            rows = rows.hstack([self._placements(name).rename(f"{name}_place") for name in self._models])
            placements = [pl.col(f"{name}_place") for name in self._models]
        plan = Plan(lambda name, _: pl.col(name), rows.columns)
        positive = pl.col("positive")
        pos, neg, weight = positive.cast(pl.Float64), (~positive).cast(pl.Float64), pl.lit(1.0)
        if "weight" in rows:
            weight = pl.col("weight")
            pos, neg = pos * weight, neg * weight
        models = [Rows(plan, pl.col(name), pos, neg, positive, weight) for name in self._models]
        return self._run(rows, plan, formulas(models, placements or [pos] * len(models)))

    def reduce_tally(
        self, model: int, formulas: Callable[[Tally], Outputs], tops: Sequence[Cut], *, positive_cells: bool
    ) -> pl.DataFrame:
        cells = pl.DataFrame(schema=dict.fromkeys(["score", "pos", "neg", *self._grouped], pl.Float64))
        if self._rows.height:
            rows, counted = self._tally(self._models[model], tops, with_order=False)
            scores = None if positive_cells else rows.scores_at(counted.start)
            if not self._grouped and len(counted.start) < _WORTH_A_QUERY:
                with np.errstate(divide="ignore", invalid="ignore"):
                    found = formulas(tally_of(scores, counted.pos, counted.neg))
                return pl.DataFrame(dict(found), nan_to_null=True)
            cells = self._cell_frame(counted)
            if scores is not None:
                cells = cells.hstack([pl.Series("score", scores)])
        plan = Plan(lambda name, _: pl.col(name), cells.columns)
        return self._run(cells, plan, formulas(self._running(plan)))

    def split_clusters(self, *, by_class: bool) -> pl.Series:
        strata = [*self._strata, *["positive"] * by_class]
        units = self._rows.lazy().select(*self._grouped, "cluster", *strata).unique()
        split = units.group_by(*self._grouped, "cluster").len().filter(pl.col("len") > 1)
        return split.select("cluster").head(6).collect().to_series()

    def blocks(self, sampling: Sampling) -> Callable[[int], Blocks]:
        rows, ends = self._rows, np.cumsum(self._sizes)
        if self._grouped:
            rows = rows.drop("segment")[order_by(rows["segment"].to_numpy(), [])]

        def of_segment(segment: int) -> Blocks:
            size = self._sizes[segment]
            return make_blocks(
                rows.slice(ends[segment] - size, size), self._models, self._strata, sampling, segment
            )

        return of_segment

    def _total(self, rows: pl.DataFrame, column: str | None = None) -> NDArray[Any]:
        if not self._grouped:
            return np.array([rows.height if column is None else rows[column].sum()])
        if column == "positive":
            return self._total(rows.select("segment").filter(rows[column]))
        weights = None if column is None else rows[column].to_numpy()
        return np.bincount(rows["segment"].to_numpy(), weights, self._segments)

    @cached_property
    def _present(self) -> NDArray[np.int64]:
        return np.flatnonzero(self._sizes)

    @cached_property
    def _bounds(self) -> NDArray[np.int64]:
        return np.append(0, np.cumsum(self._sizes[self._present]))

    def _tally(self, model: str, tops: Sequence[Cut], *, with_order: bool) -> tuple[Sorted, Cells]:
        frame = self._rows
        rows = sort_rows(
            frame[model].to_numpy(),
            frame["positive"].to_numpy(),
            frame["segment"].to_numpy() if self._grouped else None,
            with_order=with_order or "weight" in frame,
        )
        weight = None
        if "weight" in frame and rows.order is not None:
            weight = gather(frame["weight"].to_numpy(), rows.order)
        return rows, count_cells(rows, weight, self._bounds, tops)

    def _cell_frame(self, cells: Cells) -> pl.DataFrame:
        columns = [pl.Series("pos", cells.pos), pl.Series("neg", cells.neg)]
        if self._grouped:
            sizes = np.diff(np.searchsorted(cells.start, self._bounds))
            columns.append(pl.Series("segment", np.repeat(self._present, sizes)).set_sorted())
        return pl.DataFrame(columns)

    def _running(self, plan: Plan) -> Tally:
        pos, neg = pl.col("pos"), pl.col("neg")
        pos_above = plan.column("pos_above", self._within(pos.cum_sum()))
        neg_above = plan.column("neg_above", self._within(neg.cum_sum()))
        all_pos, all_neg = plan.beside("all_pos", "max", pos_above), plan.beside("all_neg", "max", neg_above)
        return Tally(plan, pl.col("score"), pos, neg, pos_above, neg_above, all_pos, all_neg)

    def _placements(self, model: str) -> pl.Series:
        rows, cells = self._tally(model, (), with_order=True)
        plan = Plan(lambda name, _: pl.col(name))
        tally = self._running(plan)
        places = self._with_columns(self._cell_frame(cells), plan).select(
            negative=placement(tally, False), positive=placement(tally, True)
        )
        both = places.collect().to_numpy(order="c").ravel()
        cell = np.repeat(np.arange(0, len(both), 2), np.diff(cells.start, append=len(rows.positive)))
        scattered = np.empty(len(cell))
        scattered[rows.order] = both[cell + rows.positive]
        return pl.Series(scattered, nan_to_null=True)

    def _within(self, value: pl.Expr) -> pl.Expr:
        return value.over("segment") if self._grouped else value

    def _with_columns(self, frame: pl.DataFrame, plan: Plan) -> pl.LazyFrame:
        query = frame.lazy()
        for step in plan.steps("row"):
            value = step.value if step.how is None else self._within(getattr(step.value, step.how)())
            query = query.with_columns(value.alias(step.name))
        return query

    def _run(self, frame: pl.DataFrame, plan: Plan, outputs: Outputs) -> pl.DataFrame:
        if not frame.height:
            return pl.DataFrame(
                {name: pl.Series([None] * self._segments, dtype=pl.Float64) for name in outputs}
            )
        query = self._with_columns(frame, plan)
        aggregates = [getattr(step.value, str(step.how))().alias(step.name) for step in plan.steps("reduce")]
        query = query.group_by("segment").agg(aggregates) if self._grouped else query.select(aggregates)
        for step in plan.steps("result"):
            query = query.with_columns(step.value.alias(step.name))
        query = query.select(*self._grouped, **outputs)
        found = query.collect(engine="streaming" if frame.height > _WORTH_STREAMING else "in-memory")
        if not self._grouped:
            return found
        position = np.full(self._segments, found.height)
        position[found["segment"].to_numpy()] = np.arange(found.height)
        return found.vstack(found.clear(1)).drop("segment")[position]


def _read(frame: pl.DataFrame, model: Scores | Classes) -> pl.Series:
    if isinstance(model, Classes):
        return _is_positive(frame, model).cast(pl.Int8)
    scores = frame[model.column]
    if scores.dtype.is_integer() or scores.dtype == pl.Boolean:
        if scores.dtype != pl.UInt64 or model.negated:
            scores = scores.cast(pl.Int64)
    else:
        scores = _without_nan(
            scores.cast(pl.Float32 if scores.dtype in {pl.Float16, pl.Float32} else pl.Float64)
        )
    return -scores if model.negated else scores


def _is_positive(frame: pl.DataFrame, classes: Classes) -> pl.Series:
    stored = frame[classes.column]
    positive = _is_among(stored, classes.positive)
    if stored.dtype.is_integer() or stored.dtype == pl.Boolean:
        return positive
    known = positive | _is_among(stored, classes.negative)
    return positive if known.all() else positive.set(~known, None)


def _is_among(stored: pl.Series, values: pl.Series) -> pl.Series:
    return stored == values if len(values) == 1 else stored.is_in(values.implode())


def _without_nan(values: pl.Series) -> pl.Series:
    return values.fill_nan(None) if values.is_nan().any() else values
