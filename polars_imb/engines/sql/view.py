"""Reduces the usable rows of a SQL source, by segment. Only results and bounded tallies come back."""

from collections.abc import Callable, Mapping, Sequence

lazy import numpy as np
lazy import polars as pl

from polars_imb.engines.blocks import Blocks, Dealing, Sampling
from polars_imb.engines.protocol import Classes, Outputs, Reading, RowFormulas, Scores, sorted_keys
from polars_imb.engines.sql import reductions
from polars_imb.engines.sql.dealing import Dealer, deal
from polars_imb.engines.sql.query import Query, named, new_plan, select
from polars_imb.metrics.cuts import Cut
from polars_imb.metrics.sql_value import Sql, literal
from polars_imb.metrics.statistics import Records, Tally


class SqlView:
    def __init__(
        self,
        fetch: Callable[[str], pl.DataFrame],
        steps: Query,
        source: str,
        schema: Mapping[str, pl.DataType],
        reading: Reading,
        by: Sequence[str],
    ) -> None:
        self._fetch, self._reading, self._schema = fetch, reading, schema
        self._models = [f"value{number}" for number in range(len(reading.models))]
        self._query = query = steps.copy(["segment"] if by else [])
        needed = {
            "is_positive": _is_positive(reading.label) if reading.label else "false",
            "mass": "CAST(1 AS DOUBLE)" if reading.weight is None else _without_nan(reading.weight),
        } | {
            name: read_model(model, schema) for name, model in zip(self._models, reading.models, strict=True)
        }
        self._prices = {price: f"worth{number}" for number, price in enumerate(reading.prices)}
        for price, name in self._prices.items():
            worth = f"{needed['mass']} * {_without_nan(reading.prices[price])}"
            needed[name] = (
                f"CASE WHEN {needed['is_positive']} = {literal(price.positive)} THEN {worth} ELSE 0 END"
            )
        needed |= {"identity": reading.identity} if reading.identity else {}
        carried = [*dict.fromkeys([*reading.strata, *by, *reading.values])]
        carried += [f"{reading.cluster} AS cluster"] if reading.cluster else []
        read = query.add(
            "read", select([*carried, *(f"{sql} AS {name}" for name, sql in needed.items())], source)
        )
        complete = " AND ".join(f"{name} IS NOT NULL" for name in needed)
        rows = query.add("marked", select(["*", f"{complete} AS usable", *reductions.CLASS_MASSES], read))
        number = [f"row_number() OVER (ORDER BY {', '.join(by)}) - 1 AS segment"] if by else []
        self._segments = query.add("segments", select([*by, *number, *reductions.COUNTS], rows, group=by))
        if by:
            same = " AND ".join(f"r.{key} IS NOT DISTINCT FROM s.{key}" for key in by)
            rows = query.add(
                "numbered", select(["r.*", "segment"], f"{rows} r JOIN {self._segments} s ON {same}")
            )
        self._rows = query.add("rows", select(["*"], rows, where="usable AND mass > 0"))

        found = self._fetch(query.text(select(["*"], self._segments)))
        self.keys = pl.DataFrame()
        self._numbers = np.zeros(1, np.int64)
        if by:
            found = sorted_keys(found.cast({key: schema[key] for key in by}))
            self.keys, self._numbers = found.select(by), found["segment"].to_numpy()
        self.counts = found.select("n", "positives", "dropped", "total_weight")

    def reduce_rows(self, formulas: RowFormulas, *, placed: bool = False) -> pl.DataFrame:
        query, plan = self._query.copy(), new_plan()
        placements = [reductions.placement_of(query, plan, name) for name in self._models if placed]
        outputs = formulas(
            [reductions.rows_of(plan, name, self._prices) for name in self._models], placements
        )
        return self._results(query, query.run(self._rows, plan), outputs)

    def reduce_tally(
        self, model: int, formulas: Callable[[Tally], Outputs], tops: Sequence[Cut], *, positive_cells: bool
    ) -> pl.DataFrame:
        query, plan = self._query.copy(), new_plan()
        if positive_cells and self._reading.weight is None and not self._prices:
            tally = reductions.add_positive_cells(query, self._rows, self._segments, self._models[model])
        else:
            reaches = [cut.reach(reductions.TOTAL_WEIGHT) for cut in tops]
            tally = reductions.add_tally(
                query, self._rows, self._segments, self._models[model], reaches, self._prices
            )
        outputs = formulas(reductions.tally_of(plan, self._prices))
        return self._results(query, query.run(tally, plan), outputs)

    def reduce_records(
        self,
        formulas: Callable[[Records], Outputs],
        classes: str | None = None,
        dealing: Dealing | None = None,
    ) -> pl.DataFrame:
        query, plan, rows, within = self._query.copy(), new_plan(), self._rows, []
        names = {model.column: name for name, model in zip(self._models, self._reading.models, strict=True)}
        names["positive"] = "is_positive"
        outputs = dict(formulas(Records(plan, Sql("mass"), lambda name: Sql(names.get(name, name)))))
        if dealing is not None:
            rows = deal(query, rows, self._reading, self._models, self._numbers, dealing)
            within = ["stratum", "block"]
            outputs["units"] = Sql(f"round({plan.reduce('unit_sum', 'sum', Sql('unit_share'))})")
        if classes is not None:
            member = f"unnest({classes})" if self._schema[classes].is_nested() else classes
            rows = query.add("members", select(["*", f"{member} AS class"], rows))
            rows, within = (
                query.add("members", select(["*"], rows, where="class IS NOT NULL")),
                [*within, "class"],
            )
        source = query.run(rows, plan, within)
        found = self._fetch(query.text(select([*query.keys, *within, *named(outputs)], source)))
        return self._by_position(found, outputs).sort("segment", *within)

    def cells(self, model: int, formulas: Callable[[Tally], Outputs], *, every_score: bool) -> pl.DataFrame:
        query, plan, score = self._query.copy(), new_plan(), self._models[model]
        if every_score:
            tally = reductions.add_every_score(query, self._rows, score, self._prices)
        else:
            tally = reductions.add_tally(query, self._rows, self._segments, score, [], self._prices)
        outputs = dict(formulas(reductions.tally_of(plan, self._prices)))
        kept = str(outputs.pop("kept", ""))
        final = select([*query.keys, *named(outputs)], query.with_columns(tally, plan), where=kept)
        found = self._fetch(query.text(f"{final}\nORDER BY value DESC"))
        return self._by_position(found, outputs).sort("segment", maintain_order=True)

    def _by_position(self, found: pl.DataFrame, outputs: Outputs) -> pl.DataFrame:
        position = np.argsort(self._numbers)[found["segment"].to_numpy()] if self._query.keys else 0
        return found.with_columns(pl.col(outputs).cast(pl.Float64), segment=position)

    def split_clusters(self, *, by_class: bool) -> pl.Series:
        query, unit = self._query.copy(), [*self._query.keys, "cluster"]
        strata = [*self._reading.strata, *["is_positive"] * by_class]
        units = query.add("units", select(unit, self._rows, group=[*unit, *strata]))
        split = select(["cluster"], units, group=unit) + " HAVING count(*) > 1 LIMIT 6"
        return self._fetch(query.text(split)).to_series()

    def blocks(self, sampling: Sampling) -> Callable[[int], Blocks]:
        dealer = Dealer(self._fetch, self._query, self._rows, self._reading, self._numbers, sampling)
        return dealer.blocks(self._models)

    def _results(self, query: Query, source: str, outputs: Outputs) -> pl.DataFrame:
        found = self._fetch(query.text(select([*query.keys, *named(outputs)], source)))
        if query.keys:
            found = pl.DataFrame({"segment": self._numbers}).join(
                found, "segment", "left", maintain_order="left"
            )
        return found.select(pl.col(outputs).cast(pl.Float64))


def read_model(model: Scores | Classes, schema: Mapping[str, pl.DataType]) -> str:
    if isinstance(model, Classes):
        return f"CAST({_is_positive(model)} AS INTEGER)"
    dtype, sign = schema[model.column], "-" if model.negated else ""
    if dtype == pl.UInt64 and not model.negated:
        return model.column
    if dtype.is_integer() or dtype == pl.Boolean:
        return f"{sign}CAST({model.column} AS BIGINT)"
    return sign + _without_nan(model.column)


def _is_positive(classes: Classes) -> str:
    branches = [
        f"WHEN {classes.column} IN ({', '.join(_stored(value) for value in values) or 'NULL'}) THEN {answer}"
        for values, answer in ((classes.positive, "true"), (classes.negative, "false"))
    ]
    return f"CASE {' '.join(branches)} END"


def _stored(value: object) -> str:
    # As text, which SQL converts to the column's own type.
    return str(literal(str(value)))


def _without_nan(column: str) -> str:
    return f"nullif(CAST({column} AS DOUBLE), 'NaN')"
