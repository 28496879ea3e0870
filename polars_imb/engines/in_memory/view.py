"""Reduces the usable rows of a frame, by segment."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise, starmap
from typing import Any

lazy import numpy as np
lazy import polars as pl
lazy from numpy.typing import NDArray

from polars_imb.engines.blocks import Blocks, Dealing, Sampling
from polars_imb.engines.in_memory import plans
from polars_imb.engines.in_memory.binning import binned, bins_as_blocks
from polars_imb.engines.in_memory.dealing import Dealt, deal
from polars_imb.engines.in_memory.reading import is_positive, read_model, without_nan
from polars_imb.engines.in_memory.segments import Numbered
from polars_imb.engines.in_memory.sorting import Positions, Sorted, order_by, sort_rows, with_ties_ordered
from polars_imb.engines.in_memory.tally import Cells, count_cells, count_scores
from polars_imb.engines.in_memory.threads import gather, in_parts
from polars_imb.engines.plan import Plan
from polars_imb.engines.protocol import Outputs, Reading, RowFormulas, by_segment
from polars_imb.metrics import lookups
from polars_imb.metrics.arrays import Floats, tally_of
from polars_imb.metrics.cuts import Cut
from polars_imb.metrics.statistics import Price, Records, Rows, Tally, Worth
from polars_imb.metrics.variances import placement

_WORTH_A_CALL = 2_000  # cells in the average segment; with fewer, one query for all segments is quicker
_WORTH_STREAMING = 500_000  # cells; with more, a search for a cut makes too many large arrays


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
        self._prices = {price: f"price{number}" for number, price in enumerate(reading.prices)}
        for price, name in self._prices.items():
            each = without_nan(frame[reading.prices[price]].cast(pl.Float64))
            needed[name] = each.set(needed["positive"] != price.positive, 0.0) if each.has_nulls() else each
        if reading.identity is not None:
            needed["identity"] = frame[reading.identity]
        rows = pl.DataFrame(needed | {name: frame[name] for name in (*reading.strata, *reading.values)})
        self._names = {model.column: name for name, model in zip(self._models, reading.models, strict=True)}
        self._dealt: dict[Dealing, tuple[pl.DataFrame, pl.DataFrame]] = {}
        self._strata = reading.strata
        self._values, self._worths = reading.values, reading.worths
        self._sorts: dict[str, Sorted] = {}
        self._weights: dict[str, Floats] = {}  # in each model's order
        self._arrays: dict[str, NDArray[Any]] = {}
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
        worth = {price: Worth(self._worth(price)) for price in self._prices}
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
            size = len(counted.pos)
            streams = not (self._grouped or positive_cells) and size > _WORTH_STREAMING
            if not streams and len(self._present) <= max(size // _WORTH_A_CALL, 1):
                return self._reduce_each(formulas, scores, counted)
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
        named = {stored: pl.col(name) for stored, name in self._names.items()}
        named |= dict(zip(self._worths, map(self._worth, self._prices), strict=True))
        given = partial(lookups.of_group, group=pl.col("segment") if self._grouped else pl.lit(0))
        outputs = formulas(Records(plan, pl.col("weight"), lambda name: named.get(name, pl.col(name)), given))
        found = plans.run(rows, plan, outputs, self._grouped, by)
        if blocks is None:
            return found if self._grouped else found.with_columns(segment=0)
        found = found.sort(by)
        return found.hstack(blocks[found["block"]])

    def cells(self, model: int, formulas: Callable[[Tally], Outputs], *, every_score: bool) -> pl.DataFrame:
        rows, counted = self._tally(self._models[model], None if every_score else (), with_order=False)
        cells = self._cell_frame(counted).hstack([pl.Series("score", rows.scores_at(counted.start))])
        del rows, self._sorts[self._models[model]]  # a cell for every score takes memory enough
        self._weights.clear()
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
        if sampling.interchangeable:
            rows, [searched] = self._sorted(self._models[0], with_order=False), sampling.searched
            return lambda segment: bins_as_blocks(
                rows.within(self._span(segment)), sampling, searched[segment]
            )
        sorts = [self._sorted(model, with_order=True) for model in self._models]
        weights = [*map(self._sorted_weight, self._models)]
        order, by_row = self._order_of_dealing(), np.empty(self._rows.height, np.int32)
        prices = {price: self._array(name) for price, name in self._prices.items()}

        def of_segment(segment: int) -> Blocks:
            span, entries = self._span(segment), []
            block, stratum, units = self._deal_rows(order[span], sampling, segment)
            if len(sorts) > 1 or sorts[0].order is not order:
                by_row[order[span]] = block
            for rows, weight, searched in zip(sorts, weights, sampling.searched, strict=True):
                assert rows.order is not None
                own = block if rows.order is order else gather(by_row, rows.order[span])
                mass = None if weight is None else weight[span]
                entries.append(binned(rows.within(span), own, mass, prices, sampling, searched[segment]))
            return Blocks(stratum, units, False, entries)

        return of_segment

    def _worth(self, price: Price) -> pl.Expr:
        each = pl.col(self._prices[price]) * (pl.col("weight") if "weight" in self._rows else 1.0)
        return pl.when(pl.col("positive") == price.positive).then(each).otherwise(0.0)

    def _deal(self, dealing: Dealing) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The rows with their blocks, which are numbered across segments; and a row for each block."""
        if dealing not in self._dealt:
            order, block, blocks, first = (
                self._order_of_dealing(),
                np.empty(self._rows.height, np.int64),
                [],
                0,
            )
            for segment in self._present:
                rows = order[self._span(segment)]
                own, stratum, units = self._deal_rows(rows, dealing, segment)
                block[rows] = own + first
                blocks.append(pl.DataFrame({"segment": segment, "stratum": stratum, "units": units}))
                first += len(units)
            self._dealt[dealing] = self._rows.hstack([pl.Series("block", block)]), pl.concat(blocks)
        return self._dealt[dealing]

    def _deal_rows(self, rows: Positions, dealing: Dealing, segment: int) -> Dealt:
        keys = self._rows.select(name for name in ("cluster", *self._strata) if name in self._rows)
        return deal(
            gather(self._array("positive"), rows), keys[rows] if keys.width else keys, dealing, segment
        )

    def _order_of_dealing(self) -> Positions:
        """By segment, and then by value."""
        # Rows of one identity are alike, so comparing their other values would change nothing.
        identified = "identity" in self._rows
        names = (
            ["identity"]
            if identified
            else [*self._models[1:], "weight", *self._prices.values(), *self._values]
        )
        columns = [self._array(name) for name in names if name in self._rows and "cluster" not in self._rows]
        if self._models and not identified:
            return with_ties_ordered(self._sorted(self._models[0], with_order=True), columns)
        segment = self._array("segment") if self._grouped else np.zeros(self._rows.height, np.int8)
        return order_by(segment, columns if identified else [*columns, self._array("positive")])

    def _array(self, name: str) -> NDArray[Any]:
        """Kept, since making it copies a column that is in chunks."""
        if name not in self._arrays:
            self._arrays[name] = self._rows[name].to_numpy()
        return self._arrays[name]

    def _span(self, segment: int) -> slice:
        return slice(self._ends[segment] - self._sizes[segment], self._ends[segment])

    @cached_property
    def _ends(self) -> Positions:
        return np.cumsum(self._sizes)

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

    def _sorted(self, model: str, *, with_order: bool) -> Sorted:
        if model not in self._sorts or (with_order and self._sorts[model].order is None):
            self._sorts[model] = sort_rows(
                self._array(model),
                self._array("positive"),
                self._array("segment") if self._grouped else None,
                with_order=with_order
                or "weight" in self._rows
                or bool(self._prices)
                or len(self._models) > 1,
            )
        return self._sorts[model]

    def _sorted_weight(self, model: str) -> Floats | None:
        if "weight" in self._rows and model not in self._weights:
            order = self._sorted(model, with_order=True).order
            assert order is not None
            self._weights[model] = gather(self._array("weight"), order)
        return self._weights.get(model)

    def _tally(self, model: str, tops: Sequence[Cut] | None, *, with_order: bool) -> tuple[Sorted, Cells]:
        """Without `tops`, every score has a cell."""
        rows, weight = self._sorted(model, with_order=with_order), self._sorted_weight(model)
        cells = count_scores(rows, weight) if tops is None else count_cells(rows, weight, self._bounds, tops)
        worth = []
        for price, name in self._prices.items():
            at, numbers = rows.of_class(price.positive)
            cell = at if isinstance(cells.start, slice) else cells.start.searchsorted(at, "right") - 1
            each = gather(self._array(name), numbers) * (1.0 if weight is None else weight[at])
            worth.append(np.bincount(cell, each, len(cells.pos)).astype(np.float64, copy=False))
        return rows, replace(cells, worth=worth)

    def _reduce_each(self, formulas: Callable[[Tally], Outputs], scores: Any, cells: Cells) -> pl.DataFrame:
        """In NumPy, one segment at a time."""

        def reduce(part: slice) -> Outputs:
            worth = {price: each[part] for price, each in zip(self._prices, cells.worth, strict=True)}
            with np.errstate(divide="ignore", invalid="ignore"):
                return formulas(
                    tally_of(
                        scores if scores is None else scores[part], cells.pos[part], cells.neg[part], worth
                    )
                )

        found = in_parts([*starmap(slice, pairwise(self._cell_bounds(cells)))], reduce)
        columns = {name: np.full(self._segments, np.nan) for name in found[0]}
        for name, column in columns.items():
            column[self._present] = np.concatenate([each[name] for each in found])
        return pl.DataFrame(columns, nan_to_null=True)

    def _cell_bounds(self, cells: Cells) -> Positions:
        return self._bounds if isinstance(cells.start, slice) else cells.start.searchsorted(self._bounds)

    def _cell_frame(self, cells: Cells) -> pl.DataFrame:
        columns = [pl.Series("pos", cells.pos), pl.Series("neg", cells.neg)]
        columns += map(pl.Series, self._prices.values(), cells.worth, strict=True)
        if self._grouped:
            sizes = np.diff(self._cell_bounds(cells))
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
