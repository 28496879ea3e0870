"""Checks and reshapes columns that are held in memory."""

from collections.abc import Callable, Mapping, Sequence
from typing import cast

lazy import numpy as np
lazy import polars as pl

from polars_imb.engines.in_memory import plans
from polars_imb.engines.in_memory.ranks import rank_items
from polars_imb.engines.in_memory.segments import Numbered, number_segments
from polars_imb.engines.in_memory.sorting import order_by
from polars_imb.engines.in_memory.threads import sort_in_place
from polars_imb.engines.in_memory.view import InMemoryView
from polars_imb.engines.protocol import Derivation, Outputs, Ranked, Reading, by_segment
from polars_imb.metrics.algebra import Value
from polars_imb.metrics.ranking import Ranks


class InMemoryEngine:
    def __init__(self, frame: pl.DataFrame) -> None:
        self.frame = frame
        self.schema = frame.schema
        self._last_grouping: tuple[Sequence[str], Numbered] | None = None

    def distinct(self, column: str, limit: int, where: Callable[[Value], Value] | None = None) -> pl.Series:
        values = self.frame[column]
        if values.dtype.is_nested():
            values = values.explode(empty_as_null=False)
        if where is not None:
            values = values.to_frame().filter(where(pl.first())).to_series()
        elif values.dtype.is_integer() and values.count():
            lowest, highest = cast("tuple[int, int]", (values.min(), values.max()))
            if highest - lowest <= 1:
                found = [*range(lowest, highest + 1), *[None] * values.has_nulls()]
                return pl.Series(column, found[:limit], values.dtype)
        if len(values) < 100_000:
            return values.unique().head(limit)
        return values.to_frame().lazy().unique().head(limit).collect().to_series()

    def has_nulls(self, column: str) -> bool:
        return self.frame[column].has_nulls()

    def repeated(self, columns: Sequence[str]) -> pl.DataFrame:
        rows = self.frame.select(columns)
        hashes = rows.lazy().select(pl.struct(columns).hash()).collect().to_series()
        ordered = np.array(hashes.to_numpy())
        sort_in_place(ordered)
        if not len(twice := ordered[1:][ordered[1:] == ordered[:-1]]):
            return rows.clear()
        suspects = rows.filter(hashes.is_in(pl.Series(twice).implode()))
        return suspects.filter(suspects.is_duplicated()).unique(maintain_order=True).head(6)

    def derived(self, columns: Derivation) -> InMemoryEngine:
        added = columns(pl.col)
        found = self.frame.lazy().with_columns(**added).select(*added).collect()
        return InMemoryEngine(self.frame.with_columns(found))

    def joined(self, other: pl.DataFrame, on: Sequence[str]) -> InMemoryEngine:
        # A left join leaves this frame's columns where they are, which a full one would copy.
        matched = self.frame.lazy().join(other.with_row_index("other_row").lazy(), on, "left").collect()
        alone = np.ones(other.height, np.bool)
        alone[matched["other_row"].drop_nulls().to_numpy()] = False
        return InMemoryEngine(pl.concat([matched.drop("other_row"), other.filter(alone)], how="diagonal"))

    def numbered(self, keys: pl.DataFrame) -> InMemoryEngine:
        own, number = self._numbered(keys.columns)
        found = own.join(
            keys.with_row_index("group_number"), keys.columns, "left", nulls_equal=True, maintain_order="left"
        )
        return InMemoryEngine(self.frame.with_columns(found["group_number"].cast(pl.Int64).gather(number)))

    def stacked(
        self, columns: Mapping[str, Sequence[str]], kept: Sequence[str], identity: str
    ) -> InMemoryEngine:
        rows = self.frame.drop_nulls(identity)
        number = np.empty(rows.height, np.int64)
        number[order_by(np.zeros(rows.height, np.int8), [rows[identity].to_numpy()])] = np.arange(rows.height)
        shared = rows.select(kept).with_columns(pl.Series(identity, number))
        layers = (
            shared.hstack([rows[column].rename(name) for name, column in zip(columns, layer, strict=True)])
            for layer in zip(*columns.values(), strict=True)
        )
        return InMemoryEngine(pl.concat(layers, how="vertical_relaxed"))

    def view(self, reading: Reading, by: Sequence[str]) -> InMemoryView:
        return InMemoryView(self.frame, reading, self._numbered(by) if by else None)

    def ends(self, by: Sequence[str], columns: Sequence[str]) -> pl.DataFrame:
        keys, number = self._numbered(by)
        rows = self.frame.select(columns).hstack([pl.Series("segment", number)]).lazy()
        found = rows.group_by("segment").agg(
            pl.col(columns).max(), pl.col(columns).min().name.prefix("least_")
        )
        return keys.hstack(by_segment(found.collect(), keys.height))

    def reduce_ranks(self, ranked: Ranked, formulas: Callable[[Ranks], Outputs]) -> pl.DataFrame:
        keys, number = self._numbered(ranked.query)
        items = rank_items(self.frame, ranked, number, keys.height)
        plan = plans.new(items.columns)
        outputs = formulas(Ranks(plan, *map(pl.col, Ranks.__match_args__[1:])))
        tie = "above" if (items["tied"] > 1).any() else None
        return by_segment(plans.run(items, plan, outputs, ["segment"], ["segment"], tie), keys.height)

    def _numbered(self, by: Sequence[str]) -> Numbered:
        if self._last_grouping is None or self._last_grouping[0] != tuple(by):
            self._last_grouping = tuple(by), number_segments(self.frame.select(by))
        return self._last_grouping[1]
