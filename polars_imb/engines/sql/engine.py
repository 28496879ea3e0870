"""Checks and reshapes rows inside the database that holds them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

lazy import polars as pl

from polars_imb.engines.protocol import Derivation, Outputs, Ranked, Reading, View
from polars_imb.engines.sql import reductions
from polars_imb.engines.sql.database import Database, in_dialect
from polars_imb.engines.sql.dealing import add_places
from polars_imb.engines.sql.query import Query, named, new_plan, same, select
from polars_imb.engines.sql.reading import read_model
from polars_imb.engines.sql.view import SqlView
from polars_imb.metrics.algebra import Value, double
from polars_imb.metrics.ranking import Ranks
from polars_imb.metrics.sql_value import Sql


@dataclass(frozen=True)
class SqlEngine:
    database: Database
    steps: Query
    source: str  # a table, or the last of the steps that reshape it
    schema: Mapping[str, pl.DataType]

    def rows(self) -> pl.DataFrame:
        return self._fetch(select(["*"], self.source))

    @in_dialect
    def distinct(self, column: str, limit: int, where: Callable[[Value], Value] | None = None) -> pl.Series:
        condition = "" if where is None else str(where(Sql(column)))
        value = self.database.dialect.unnest.format(column) if self.schema[column].is_nested() else column
        return self._first(select([f"DISTINCT {value}"], self.source, where=condition), limit).to_series()

    def has_nulls(self, column: str) -> bool:
        return self._first(select([column], self.source, where=f"{column} IS NULL"), 1).height > 0

    def repeated(self, columns: Sequence[str]) -> pl.DataFrame:
        return self._first(select(columns, self.source, group=columns) + " HAVING count(*) > 1", 6)

    @in_dialect
    def derived(self, columns: Derivation) -> SqlEngine:
        added = columns(Sql)
        kept = [name for name in self.schema if name not in added]
        return self._then(select([*kept, *named(added)], self.source), kept)

    @in_dialect
    def joined(self, other: pl.DataFrame, on: Sequence[str]) -> SqlEngine:
        step = select(
            ["*"], f"{self.source} FULL JOIN {self.database.table(other)} s USING ({', '.join(on)})"
        )
        both = replace(self, schema={**other.schema, **self.schema})
        return both._then(step, [*both.schema])

    @in_dialect
    def numbered(self, keys: pl.DataFrame) -> SqlEngine:
        kept = [name for name in self.schema if name != "group_number"]
        other = self.database.table(keys.with_columns(group_number=pl.int_range(pl.len())))
        source = f"{self.source} r LEFT JOIN {other} s ON {' AND '.join(same(keys.columns))}"
        return self._then(select([*(f"r.{name}" for name in kept), "s.group_number"], source), kept)

    @in_dialect
    def stacked(self, columns: Mapping[str, Sequence[str]], kept: Sequence[str], identity: str) -> SqlEngine:
        steps, sql = self.steps.copy(), self.database.dialect
        read = dict.fromkeys([identity, *kept, *(name for each in columns.values() for name in each)])
        rows = steps.add("shaped", select(read, self.source, where=f"{identity} IS NOT NULL"))
        rows = add_places(steps, rows, [identity, *kept])
        lists = {name: sql.listed.format(", ".join(each)) for name, each in columns.items()}
        layers = [f"{sql.unnest.format(each)} AS {name}" for name, each in lists.items()]
        if sql.zipped:
            layers = [sql.zipped.format(lists=", ".join(lists.values()), names=", ".join(lists))]
        return replace(self, steps=steps)._then(select([*kept, f"place AS {identity}", *layers], rows), kept)

    @in_dialect
    def view(self, reading: Reading, by: Sequence[str]) -> View:
        return SqlView(self.database, self.steps, self.source, self.schema, reading, by)

    def ends(self, by: Sequence[str], columns: Sequence[str]) -> pl.DataFrame:
        ends = []
        for column in columns:
            most, least = ("bool_or", "bool_and") if self.schema[column] == pl.Boolean else ("max", "min")
            ends += [f"{most}({column}) AS {column}", f"{least}({column}) AS least_{column}"]
        return self._sorted(self._fetch(select([*by, *ends], self.source, group=by)), by)

    @in_dialect
    def reduce_ranks(self, ranked: Ranked, formulas: Callable[[Ranks], Outputs]) -> pl.DataFrame:
        query, plan = self.steps.copy(ranked.query), new_plan()
        query.spread = False  # a query's items are few
        read = [
            f"{read_model(ranked.score, self.schema)} AS value",
            f"{double(Sql(ranked.grade))} AS judgment",
        ]
        items = query.add("items", select(["*", *read], self.source))
        ranks = reductions.add_ranks(
            query, items, reductions.least_kept(ranked.every_judged), ranked.tie_break
        )
        outputs = formulas(reductions.ranks_of(plan))
        found = self.database.fetch(
            query.text(select([*query.keys, *named(outputs)], query.run(ranks, plan)))
        )
        return self._sorted(found, ranked.query).select(pl.col(outputs).cast(pl.Float64))

    def _first(self, final: str, limit: int) -> pl.DataFrame:
        return self._fetch(f"{final} LIMIT {limit}")

    def _fetch(self, final: str) -> pl.DataFrame:
        return self.database.fetch(self.steps.text(final))

    def _then(self, step: str, unchanged: Sequence[str]) -> SqlEngine:
        steps = self.steps.copy()
        engine = replace(self, steps=steps, source=steps.add("shaped", step))
        found = engine._first(select(["*"], engine.source), 0).schema
        return replace(engine, schema={**found, **{name: self.schema[name] for name in unchanged}})

    def _sorted(self, found: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
        return found.cast({key: self.schema[key] for key in by}).sort(by, nulls_last=True)
