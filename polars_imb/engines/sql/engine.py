"""Checks and reshapes a DuckDB relation inside DuckDB."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

lazy import duckdb
lazy import polars as pl

from polars_imb.engines.protocol import Derivation, Outputs, Ranked, Reading
from polars_imb.engines.sql import reductions
from polars_imb.engines.sql.query import Query, named, new_plan, select
from polars_imb.engines.sql.view import SqlView, read_model
from polars_imb.metrics.algebra import Value
from polars_imb.metrics.ranking import Ranks
from polars_imb.metrics.sql_value import Sql


@dataclass(frozen=True)
class DuckDBEngine:
    relation: duckdb.DuckDBPyRelation
    name: str  # what the SQL calls the relation
    steps: Query
    source: str  # the relation, or the last of the steps that reshape it
    schema: Mapping[str, pl.DataType]
    others: tuple[Any, ...] = ()  # Arrow tables that the steps join: three at most

    @classmethod
    def of(
        cls, relation: duckdb.DuckDBPyRelation, schema: Mapping[str, pl.DataType] | None = None
    ) -> DuckDBEngine:
        """`schema` gives the types of a frame that the relation was made from."""
        name = f"imb_source_{uuid.uuid4().hex}"
        return cls(relation, name, Query(), name, schema or relation.limit(0).pl().schema)

    def fetch(self, sql: str) -> pl.DataFrame:
        # DuckDB finds a local variable by its name.
        imb_other0, imb_other1, imb_other2, *_ = *self.others, None, None, None  # noqa: F841
        answer = cast("duckdb.DuckDBPyRelation", self.relation.query(self.name, sql))
        found: pl.DataFrame = answer.pl()
        return found

    def distinct(self, column: str, limit: int, where: Callable[[Value], Value] | None = None) -> pl.Series:
        condition = "" if where is None else str(where(Sql(column)))
        value = f"unnest({column})" if self.schema[column].is_nested() else column
        return self._first(select([f"DISTINCT {value}"], self.source, where=condition), limit).to_series()

    def has_nulls(self, column: str) -> bool:
        return self._first(select([column], self.source, where=f"{column} IS NULL"), 1).height > 0

    def repeated(self, columns: Sequence[str]) -> pl.DataFrame:
        return self._first(select(columns, self.source, group=columns) + " HAVING count(*) > 1", 6)

    def derived(self, columns: Derivation) -> DuckDBEngine:
        added = columns(Sql)
        kept = [name for name in self.schema if name not in added]
        return self._then(select([*kept, *named(added)], self.source), kept)

    def joined(self, other: pl.DataFrame, on: Sequence[str]) -> DuckDBEngine:
        step = select(["*"], f"{self.source} FULL JOIN imb_other{len(self.others)} USING ({', '.join(on)})")
        both = replace(self, others=(*self.others, as_arrow(other)), schema={**other.schema, **self.schema})
        return both._then(step, [*both.schema])

    def numbered(self, keys: pl.DataFrame) -> DuckDBEngine:
        kept = [name for name in self.schema if name != "group_number"]
        same = " AND ".join(f"r.{key} IS NOT DISTINCT FROM k.{key}" for key in keys.columns)
        step = select(
            [*(f"r.{name}" for name in kept), "k.group_number"],
            f"{self.source} r LEFT JOIN imb_other{len(self.others)} k ON {same}",
        )
        other = as_arrow(keys.with_columns(group_number=pl.int_range(pl.len())))
        return replace(self, others=(*self.others, other))._then(step, kept)

    def stacked(
        self, columns: Mapping[str, Sequence[str]], kept: Sequence[str], identity: str
    ) -> DuckDBEngine:
        number = f"row_number() OVER (ORDER BY {identity}) AS imb_row"
        numbered = self._then(
            select(["*", number], self.source, where=f"{identity} IS NOT NULL"), [*self.schema]
        )
        layers = [f"unnest([{', '.join(each)}]) AS {name}" for name, each in columns.items()]
        return numbered._then(select([*kept, f"imb_row AS {identity}", *layers], numbered.source), kept)

    def view(self, reading: Reading, by: Sequence[str]) -> SqlView:
        return SqlView(self.fetch, self.steps, self.source, self.schema, reading, by)

    def ends(self, by: Sequence[str], columns: Sequence[str]) -> pl.DataFrame:
        ends = [f"max({column}) AS {column}, min({column}) AS least_{column}" for column in columns]
        found = self.fetch(self.steps.text(select([*by, *ends], self.source, group=by)))
        return self._sorted(found, by)

    def reduce_ranks(self, ranked: Ranked, formulas: Callable[[Ranks], Outputs]) -> pl.DataFrame:
        query, plan = self.steps.copy(ranked.query), new_plan()
        read = [
            f"{read_model(ranked.score, self.schema)} AS value",
            f"CAST({ranked.grade} AS DOUBLE) AS judgment",
        ]
        items = query.add("items", select(["*", *read], self.source))
        ranks = reductions.add_ranks(
            query, items, reductions.least_kept(ranked.every_judged), ranked.tie_break
        )
        outputs = formulas(reductions.ranks_of(plan))
        found = self.fetch(query.text(select([*query.keys, *named(outputs)], query.run(ranks, plan))))
        return self._sorted(found, ranked.query).select(pl.col(outputs).cast(pl.Float64))

    def _first(self, final: str, limit: int) -> pl.DataFrame:
        return self.fetch(f"{self.steps.text(final)} LIMIT {limit}")

    def _then(self, step: str, unchanged: Sequence[str]) -> DuckDBEngine:
        steps = self.steps.copy()
        engine = replace(self, steps=steps, source=steps.add("shaped", step))
        found = engine._first(select(["*"], engine.source), 0).schema
        return replace(engine, schema={**found, **{name: self.schema[name] for name in unchanged}})

    def _sorted(self, found: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
        return found.cast({key: self.schema[key] for key in by}).sort(by, nulls_last=True)


def as_arrow(frame: pl.DataFrame) -> Any:
    # DuckDB's Arrow reader lacks these types.
    return frame.cast({pl.Float16: pl.Float32, pl.Int128: pl.Int64, pl.UInt128: pl.UInt64}).to_arrow()
