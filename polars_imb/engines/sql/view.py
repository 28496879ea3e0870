"""Reduces the usable rows of a SQL source, by segment. Only results and bounded tallies come back."""

from collections.abc import Callable, Mapping, Sequence

lazy import numpy as np
lazy import polars as pl

from polars_imb.engines.bins import places_at_cuts
from polars_imb.engines.blocks import Blocks, Dealing, Sampling
from polars_imb.engines.protocol import Outputs, Reading, RowFormulas, by_segment
from polars_imb.engines.sql import reductions
from polars_imb.engines.sql.database import Database, in_dialect
from polars_imb.engines.sql.dealing import Dealer, deal
from polars_imb.engines.sql.order_statistics import OrderStatistics, of_positives, sampled_edges
from polars_imb.engines.sql.query import Query, named, new_plan, select
from polars_imb.engines.sql.reading import add_rows, is_positive, read_model
from polars_imb.engines.sql.segments import Segments
from polars_imb.metrics.arrays import Floats
from polars_imb.metrics.cuts import Cut
from polars_imb.metrics.sql_value import Sql
from polars_imb.metrics.statistics import Records, Tally

# Up to these, a server searches the positives' scores for each row, which is quicker than sorting the rows.
_SEARCHED_POSITIVES, _SEARCHED_SEGMENTS = 2_000_000, 100


class SqlView:
    """Make it in the database's dialect."""

    def __init__(
        self,
        database: Database,
        steps: Query,
        source: str,
        schema: Mapping[str, pl.DataType],
        reading: Reading,
        by: Sequence[str],
    ) -> None:
        self.database, self._reading, self._schema = database, reading, schema
        self._models = [f"value{number}" for number in range(len(reading.models))]
        self._prices = dict(zip(reading.prices, reading.worths, strict=True))
        self._query = query = steps.copy(["segment"] if by else [])
        label = is_positive(reading.label) if reading.label else "false"
        models = {
            name: read_model(model, schema) for name, model in zip(self._models, reading.models, strict=True)
        }
        self._rows, self._counted = add_rows(query, source, reading, label, models, by)
        found = database.fetch(query.text(select(["*"], self._counted)))
        self.keys, positions = pl.DataFrame(), np.zeros(1, np.int64)
        if by:
            found = found.cast({key: schema[key] for key in by}).sort(by, nulls_last=True)
            self.keys, positions = found.select(by), np.argsort(found["segment"].to_numpy())
        self.counts = found.select("n", "positives", "dropped", "total_weight")
        self._segments = Segments(database, query, self._rows, positions, int(self.counts["n"].sum()))
        self._edges: dict[str, Floats] = {}

    @in_dialect
    def reduce_rows(self, formulas: RowFormulas, *, placed: bool = False) -> pl.DataFrame:
        query, plan, rows, placements = self._query.copy(), new_plan(), self._rows, []
        for name in self._models * placed:
            rows, placement = reductions.add_placement(query, plan, rows, self._rows, name)
            placements.append(placement)
        outputs = formulas(
            [reductions.rows_of(plan, name, self._prices) for name in self._models], placements
        )
        return self._results(query, query.run(rows, plan), outputs)

    @in_dialect
    def reduce_tally(
        self, model: int, formulas: Callable[[Tally], Outputs], tops: Sequence[Cut], *, positive_cells: bool
    ) -> pl.DataFrame:
        query, plan = self._query.copy(), new_plan()
        by_ranks = self.database.dialect.sorts_fast and self._reading.weight is None and not self._prices
        if positive_cells and by_ranks:
            tally = reductions.add_positive_cells(query, self._rows, self._counted, self._models[model])
        else:
            tally = self._add_tally(query, model, None if positive_cells else tops)
        outputs = formulas(reductions.tally_of(plan, self._prices))
        return self._results(query, query.run(tally, plan), outputs)

    @in_dialect
    def reduce_records(
        self,
        formulas: Callable[[Records], Outputs],
        classes: str | None = None,
        dealing: Dealing | None = None,
    ) -> pl.DataFrame:
        query, plan, rows, within = self._query.copy(), new_plan(), self._rows, []
        names = {
            model.column: Sql(name) for name, model in zip(self._models, self._reading.models, strict=True)
        }
        names["positive"] = reductions.POSITIVE
        records = Records(plan, Sql("mass"), lambda name: names.get(name, Sql(name)), self._segments.given)
        outputs = dict(formulas(records))
        if dealing is not None:
            rows = deal(query, self._segments, self._reading, self._models, dealing)
            within = ["stratum", "block"]
            outputs["units"] = Sql(f"round({plan.reduce('unit_sum', 'sum', Sql('unit_share'))})")
        if classes is not None:
            member = (
                self.database.dialect.unnest.format(classes) if self._schema[classes].is_nested() else classes
            )
            rows = query.add("members", select(["*", f"{member} AS class"], rows))
            rows = query.add("members", select(["*"], rows, where="class IS NOT NULL"))
            within.append("class")
        source = query.run(rows, plan, within)
        return self._fetch(query, select([*query.keys, *within, *named(outputs)], source), outputs).sort(
            "segment", *within
        )

    @in_dialect
    def cells(self, model: int, formulas: Callable[[Tally], Outputs], *, every_score: bool) -> pl.DataFrame:
        query, plan = self._query.copy(), new_plan()
        if every_score:
            tally = reductions.add_every_score(query, self._rows, self._models[model], self._prices)
        else:
            tally = reductions.add_merged(query, self._add_tally(query, model, []), self._prices)
        outputs = dict(formulas(reductions.tally_of(plan, self._prices)))
        kept = str(outputs.pop("kept", ""))
        final = select(
            [*query.keys, "value AS cell", *named(outputs)], query.with_columns(tally, plan), where=kept
        )
        return (
            self._fetch(query, final, outputs).sort("segment", "cell", descending=[False, True]).drop("cell")
        )

    @in_dialect
    def split_clusters(self, *, by_class: bool) -> pl.Series:
        query, unit = self._query.copy(), [*self._query.keys, "cluster"]
        strata = [*self._reading.strata, *["is_positive"] * by_class]
        units = query.add("units", select(unit, self._rows, group=[*unit, *strata]))
        split = select(["cluster"], units, group=unit) + " HAVING count(*) > 1 LIMIT 6"
        return self.database.fetch(query.text(split)).to_series()

    @in_dialect
    def blocks(self, sampling: Sampling) -> Callable[[int], Blocks]:
        n, positives = self.counts["n", "positives"].to_numpy().T
        if sampling.by_positives and (2 * positives <= n).all():
            ordered = [of_positives(self._segments, self._models[0], n - positives, positives.sum())]
        else:
            ordered = [self._ordered(name, by_class=True) for name in self._models]
        return Dealer(self._segments, self._reading, self._models, sampling).blocks(ordered)

    def _add_tally(self, query: Query, model: int, tops: Sequence[Cut] | None) -> str:
        """Without `tops`, only the cells of positives matter."""
        score, sql = self._models[model], self.database.dialect
        if sql.sorts_fast:
            reaches = [cut.reach(reductions.TOTAL_WEIGHT) for cut in tops or ()]
            return reductions.add_tally(query, self._rows, self._counted, score, reaches, self._prices)
        positives = int(self.counts["positives"].sum())
        searchable = (
            self._schema[self._reading.models[model].column].is_float()
            and positives <= _SEARCHED_POSITIVES
            and self.counts.height <= _SEARCHED_SEGMENTS
        )
        if not (sql.searches and searchable) or (tops and self._reading.weight):
            return reductions.add_every_score(query, self._rows, score, self._prices)
        alone = np.zeros(0) if tops is None else self._scores_at(score, tops)
        return reductions.add_searched(query, self._rows, score, alone, positives, self._prices)

    def _scores_at(self, score: str, tops: Sequence[Cut]) -> Floats:
        ordered = self._ordered(score, by_class=False)
        places = [(places_at_cuts(size, tops), np.zeros(0, np.int64)) for size in ordered.sizes[:, 0]]
        return np.concatenate([scores for scores, _ in ordered.at(places)])

    def _ordered(self, score: str, *, by_class: bool) -> OrderStatistics:
        if score not in self._edges:
            self._edges[score] = sampled_edges(self._segments, score)
        return OrderStatistics(self._segments, score, self._edges[score], by_class=by_class)

    def _fetch(self, query: Query, final: str, outputs: Outputs) -> pl.DataFrame:
        return self._segments.fetch(query, final).cast(dict.fromkeys(outputs, pl.Float64))

    def _results(self, query: Query, source: str, outputs: Outputs) -> pl.DataFrame:
        found = self._fetch(query, select([*query.keys, *named(outputs)], source), outputs)
        return by_segment(found, self.counts.height)
