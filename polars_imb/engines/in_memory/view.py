"""Reduces the usable rows of a frame, by segment."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

lazy import numpy as np
lazy import polars as pl
lazy from numpy.typing import NDArray

from polars_imb.engines.blocks import Blocks, Dealing, Sampling
from polars_imb.engines.in_memory import plans
from polars_imb.engines.in_memory.dealing import deal, make_blocks
from polars_imb.engines.in_memory.reading import is_positive, read_model, without_nan
from polars_imb.engines.in_memory.segments import Numbered
from polars_imb.engines.in_memory.sorting import Sorted, order_by, sort_rows
from polars_imb.engines.in_memory.tally import Cells, count_cells, count_scores
from polars_imb.engines.in_memory.threads import gather
from polars_imb.engines.plan import Plan
from polars_imb.engines.protocol import Outputs, Reading, RowFormulas, by_segment
from polars_imb.metrics.arrays import tally_of
from polars_imb.metrics.cuts import Cut
from polars_imb.metrics.statistics import Records, Rows, Tally, Worth
from polars_imb.metrics.variances import placement

_WORTH_A_QUERY = 10_000  # cells; for fewer, building the expressions takes longer than NumPy does


class InMemoryView:
    def __init__(self, frame: pl.DataFrame, reading: Reading, by: Numbered | None) -> None:
        self._models = [f"score{number}" for number in range(len(reading.models))]
        needed = {
            name: read_model(frame, model) for name, model in zip(self._models, reading.models, strict=True)
        }
        needed["positive"] = (
            is_positive(frame, reading.label) if reading.label else pl.repeat(False, frame.height, eager=True)
        )
        if reading.weight is not None:
            needed["weight"] = without_nan(frame[reading.weight].cast(pl.Float64))
        self._prices = {price: f"worth{number}" for number, price in enumerate(reading.prices)}
        for price, name in self._prices.items():
            each = without_nan(frame[reading.prices[price]].cast(pl.Float64)) * needed.get("weight", 1.0)
            needed[name] = each.set(needed["positive"] != price.positive, 0.0)
        if reading.identity is not None:
            needed["identity"] = frame[reading.identity]
        rows = pl.DataFrame(needed | {name: frame[name] for name in (*reading.strata, *reading.values)})
        self._names = {model.column: name for name, model in zip(self._models, reading.models, strict=True)}
        self._dealt: dict[Dealing, tuple[pl.DataFrame, pl.DataFrame]] = {}
        self._strata = reading.strata
        # Rows of one identity are alike, so comparing their other values would change nothing.
        values = [*self._models, "weight", "positive", *self._prices.values(), *reading.values]
        self._order = ["identity"] if reading.identity else [name for name in values if name in rows]
        if reading.cluster is not None:
            rows = rows.hstack([frame[reading.cluster].rename("cluster")])
        self.keys = pl.DataFrame()
        if by:
            self.keys, number = by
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
        plan = plans.new(rows.columns)
        positive = pl.col("positive")
        pos, neg, weight = positive.cast(pl.Float64), (~positive).cast(pl.Float64), pl.lit(1.0)
        if "weight" in rows:
            weight = pl.col("weight")
            pos, neg = pos * weight, neg * weight
        worth = {price: Worth(pl.col(name)) for price, name in self._prices.items()}
        models = [Rows(plan, pl.col(name), pos, neg, positive, weight, worth=worth) for name in self._models]
        return self._run(rows, plan, formulas(models, placements or [pos] * len(models)))

    def reduce_tally(
        self, model: int, formulas: Callable[[Tally], Outputs], tops: Sequence[Cut], *, positive_cells: bool
    ) -> pl.DataFrame:
        cells = pl.DataFrame(
            schema=dict.fromkeys(["score", "pos", "neg", *self._prices.values(), *self._grouped], pl.Float64)
        )
        if self._rows.height:
            rows, counted = self._tally(self._models[model], tops, with_order=False)
            scores = None if positive_cells else rows.scores_at(counted.start)
            if not self._grouped and len(counted.start) < _WORTH_A_QUERY:
                with np.errstate(divide="ignore", invalid="ignore"):
                    worth = dict(zip(self._prices, counted.worth, strict=True))
                    found = formulas(tally_of(scores, counted.pos, counted.neg, worth))
                return pl.DataFrame(dict(found), nan_to_null=True)
            cells = self._cell_frame(counted)
            if scores is not None:
                cells = cells.hstack([pl.Series("score", scores)])
        plan = plans.new(cells.columns)
        return self._run(cells, plan, formulas(self._running(plan)))

    def reduce_records(
        self,
        formulas: Callable[[Records], Outputs],
        classes: str | None = None,
        dealing: Dealing | None = None,
    ) -> pl.DataFrame:
        rows, blocks = (self._rows, None) if dealing is None else self._deal(dealing)
        by = self._grouped if blocks is None else ["block"]
        if classes is not None:
            rows, by = rows.hstack([rows[classes].rename("class")]), [*by, "class"]
        plan = plans.new(rows.columns)
        rows = rows if "weight" in rows else rows.with_columns(weight=1.0)
        outputs = formulas(Records(plan, pl.col("weight"), lambda name: pl.col(self._names.get(name, name))))
        found = plans.run(rows, plan, outputs, self._grouped, by)
        if blocks is None:
            return found if self._grouped else found.with_columns(segment=0)
        found = found.sort(by)
        return found.hstack(blocks[found["block"]])

    def cells(self, model: int, formulas: Callable[[Tally], Outputs], *, every_score: bool) -> pl.DataFrame:
        rows, counted = self._tally(self._models[model], None if every_score else (), with_order=False)
        cells = self._cell_frame(counted).hstack([pl.Series("score", rows.scores_at(counted.start))])
        plan = plans.new(cells.columns)
        outputs = formulas(self._running(plan))
        query = plans.with_columns(cells.lazy(), plan, self._grouped).filter(outputs.get("kept", True))
        shown = {name: value for name, value in outputs.items() if name != "kept"}
        return query.select(segment="segment" if self._grouped else 0, **shown).collect()

    def split_clusters(self, *, by_class: bool) -> pl.Series:
        strata = [*self._strata, *["positive"] * by_class]
        units = self._rows.lazy().select(*self._grouped, "cluster", *strata).unique()
        split = units.group_by(*self._grouped, "cluster").len().filter(pl.col("len") > 1)
        return split.select("cluster").head(6).collect().to_series()

    def blocks(self, sampling: Sampling) -> Callable[[int], Blocks]:
        rows_of = self._by_segment()
        return lambda segment: make_blocks(
            rows_of(segment), self._models, self._prices, self._order, self._strata, sampling, segment
        )

    def _by_segment(self) -> Callable[[int], pl.DataFrame]:
        rows, starts = self._rows, np.cumsum(self._sizes) - self._sizes
        if self._grouped:
            rows = rows[order_by(rows["segment"].to_numpy(), [])]
        return lambda segment: rows.slice(starts[segment], self._sizes[segment])

    def _deal(self, dealing: Dealing) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The rows with their blocks, which are numbered across segments; and a row for each block."""
        if dealing not in self._dealt:
            rows, blocks, first, rows_of = [], [], 0, self._by_segment()
            for segment in self._present:
                block, stratum, units = deal(rows_of(segment), self._order, self._strata, dealing, segment)
                rows.append(rows_of(segment).hstack([pl.Series("block", block + first)]))
                blocks.append(pl.DataFrame({"segment": segment, "stratum": stratum, "units": units}))
                first += len(units)
            self._dealt[dealing] = pl.concat(rows), pl.concat(blocks)
        return self._dealt[dealing]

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

    def _tally(self, model: str, tops: Sequence[Cut] | None, *, with_order: bool) -> tuple[Sorted, Cells]:
        """Without `tops`, every score has a cell."""
        frame = self._rows
        rows = sort_rows(
            frame[model].to_numpy(),
            frame["positive"].to_numpy(),
            frame["segment"].to_numpy() if self._grouped else None,
            with_order=with_order or "weight" in frame or bool(self._prices),
        )

        def in_order(name: str) -> NDArray[np.float64]:
            assert rows.order is not None
            return gather(frame[name].to_numpy(), rows.order)

        weight = in_order("weight") if "weight" in frame else None
        cells = count_scores(rows, weight) if tops is None else count_cells(rows, weight, self._bounds, tops)
        worth = [in_order(name) for name in self._prices.values()]
        if not isinstance(cells.start, slice):
            worth = [np.add.reduceat(each, cells.start) for each in worth]
        return rows, replace(cells, worth=worth)

    def _cell_frame(self, cells: Cells) -> pl.DataFrame:
        columns = [pl.Series("pos", cells.pos), pl.Series("neg", cells.neg)]
        columns += map(pl.Series, self._prices.values(), cells.worth, strict=True)
        if self._grouped:
            sizes = np.diff(
                self._bounds if isinstance(cells.start, slice) else cells.start.searchsorted(self._bounds)
            )
            columns.append(pl.Series("segment", np.repeat(self._present, sizes)).set_sorted())
        return pl.DataFrame(columns)

    def _running(self, plan: Plan) -> Tally:
        pos, neg = pl.col("pos"), pl.col("neg")
        pos_above = plan.running("pos_above", pos)
        neg_above = plan.running("neg_above", neg)
        all_pos, all_neg = plan.beside("all_pos", "max", pos_above), plan.beside("all_neg", "max", neg_above)
        worth = {}
        for price, name in self._prices.items():
            above = plan.running("worth_above", pl.col(name))
            worth[price] = Worth(pl.col(name), above, plan.beside("all_worth", "max", above))
        return Tally(plan, pl.col("score"), pos, neg, pos_above, neg_above, all_pos, all_neg, worth=worth)

    def _placements(self, model: str) -> pl.Series:
        rows, cells = self._tally(model, (), with_order=True)
        plan = plans.new()
        tally = self._running(plan)
        places = plans.with_columns(self._cell_frame(cells).lazy(), plan, self._grouped).select(
            negative=placement(tally, False), positive=placement(tally, True)
        )
        both = places.collect().to_numpy(order="c").ravel()
        cell = np.repeat(np.arange(0, len(both), 2), np.diff(cells.start, append=len(rows.positive)))
        scattered = np.empty(len(cell))
        scattered[rows.order] = both[cell + rows.positive]
        return pl.Series(scattered, nan_to_null=True)

    def _run(self, frame: pl.DataFrame, plan: Plan, outputs: Outputs) -> pl.DataFrame:
        if not frame.height:
            return pl.DataFrame(
                {name: pl.Series([None] * self._segments, dtype=pl.Float64) for name in outputs}
            )
        found = plans.run(frame, plan, outputs, self._grouped, self._grouped)
        return by_segment(found, self._segments) if self._grouped else found
