"""Makes every segment's bootstrap blocks in SQL."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

lazy import numpy as np
lazy import polars as pl
lazy from numpy.typing import NDArray

from polars_imb.engines.bins import bin_places, bin_tops
from polars_imb.engines.blocks import Blocks, Dealing, Entries, Sampling, blocks_for
from polars_imb.engines.protocol import Reading
from polars_imb.engines.sql.query import Query, select
from polars_imb.metrics.sql_value import Sql


@dataclass(frozen=True)
class Dealer:
    fetch: Callable[[str], pl.DataFrame]
    base: Query
    rows: str
    reading: Reading
    numbers: NDArray[np.int64]  # what the SQL calls each segment
    sampling: Sampling

    def blocks(self, models: Sequence[str]) -> Callable[[int], Blocks]:
        tops = [
            self._tops(name, searched) for name, searched in zip(models, self.sampling.searched, strict=True)
        ]
        sums = [self._sums(models, name, each) for name, each in zip(models, tops, strict=True)]

        def of_segment(segment: int) -> Blocks:
            entries = []
            for model_tops, model_sums in zip(tops, sums, strict=True):
                found = {column.name: column.to_numpy() for column in model_sums[segment]}
                # Blocks are numbered alike for both models, since both hold every block.
                names, block = np.unique(found["stratum"] << 32 | found["block"], return_inverse=True)
                terms = [found[f"term{number}"] for number in range(len(self.sampling.terms))]
                entries.append(
                    Entries(
                        block,
                        found["is_positive"],
                        found["bin"],
                        found["mass"],
                        terms,
                        {price: found[f"worth{number}"] for number, price in enumerate(self.reading.prices)},
                        model_tops[segment][::-1],
                    )
                )
            units = np.rint(np.bincount(block, found["units"])).astype(np.int64)
            return Blocks(names >> 32, units, self.sampling.interchangeable, entries)

        return of_segment

    def _tops(self, model: str, searched: NDArray[np.float64]) -> list[NDArray[np.float64]]:
        query = self.base.copy()
        cuts = {f"cut{number}": column for number, column in enumerate(searched.T)}
        source = query.join(self.rows, self._given(query, "DOUBLE", **cuts)) if cuts else self.rows
        below = [f"count(CASE WHEN {model} < {cut} THEN 1 END) AS {cut}" for cut in cuts]
        side = [*query.keys, "is_positive"]
        sizes, places = [], []
        counted = self._by_segment(query, select([*side, "count(*) AS size", *below], source, group=side))
        for found, thresholds in zip(counted, searched, strict=True):
            counts = np.zeros((2, 1 + len(cuts)), np.int64)
            counts[found["is_positive"].to_numpy().astype(int)] = found.select("size", *cuts).to_numpy()
            sizes.append(counts[:, 0].tolist())
            places.append(bin_places(sizes[-1], list(counts[:, 1:][:, ~np.isnan(thresholds)])))

        query = self.base.copy()
        # A place and its class travel as one number.
        wanted = self._listed(
            query, "BIGINT", "place", [np.append(2 * neg, 2 * pos + 1) for neg, pos in places]
        )
        rank = f"row_number() {query.over(f'ORDER BY {model}', within=['is_positive'])} - 1"
        placed = [
            *side,
            f"CAST({model} AS DOUBLE) AS value",
            f"2 * ({rank}) + CAST(is_positive AS INTEGER) AS place",
        ]
        source = query.add("placed", select(placed, self.rows))
        source += f" JOIN {wanted} USING ({', '.join([*query.keys, 'place'])})"
        tops = []
        for size, found in zip(sizes, self._by_segment(query, select([*side, "value"], source)), strict=True):
            scores, positive = found["value"].to_numpy(), found["is_positive"].to_numpy()
            tops.append(bin_tops(size, [scores[~positive], scores[positive]], self.sampling.thresholds))
        return tops

    def _sums(
        self, models: Sequence[str], model: str, tops: Sequence[NDArray[np.float64]]
    ) -> list[pl.DataFrame]:
        query = self.base.copy()
        listed = self._listed(query, "DOUBLE", "top", tops)
        number = f"row_number() {query.over('ORDER BY top DESC')} - 1 AS bin"
        bins = query.add("bins", select(["*", number], listed))
        if self.sampling.interchangeable:
            units = ["*", "CAST(is_positive AS BIGINT) AS stratum", "1 AS unit_share"]
            rows, block = query.add("dealt", select(units, self.rows)), "bin"
        else:
            rows, block = deal(query, self.rows, self.reading, models, self.numbers, self.sampling), "block"
        same = "".join(f"r.{key} = b.{key} AND " for key in query.keys)
        source = f"{rows} r ASOF JOIN {bins} b ON {same}CAST({model} AS DOUBLE) <= top"
        binned = query.add("binned", select(["r.*", "bin"], source))
        terms = [Sql("mass") * term(Sql("is_positive"), Sql(model)) for term in self.sampling.terms]
        keys = [*query.keys, "stratum", "is_positive", "bin"]
        columns = [
            *keys,
            f"{block} AS block",
            "sum(mass) AS mass",
            "CAST(sum(unit_share) AS DOUBLE) AS units",
        ]
        columns += [f"sum({name}) AS {name}" for name in _worths(self.reading)]
        columns += [f"sum({term}) AS term{number}" for number, term in enumerate(terms)]
        return self._by_segment(
            query, select(columns, binned, group=[*keys, block]) + "\nORDER BY block, bin"
        )

    def _given(self, query: Query, sql_type: str, **columns: Iterable[Any]) -> str:
        """A step with one value for each segment."""
        return _table(query, self.numbers, sql_type, columns)

    def _listed(self, query: Query, sql_type: str, name: str, values: Sequence[NDArray[Any]]) -> str:
        """A step with several values for each segment."""
        segment = np.repeat(self.numbers, [len(each) for each in values])
        return _table(query, segment, sql_type, {name: np.concatenate(values)})

    def _by_segment(self, query: Query, final: str) -> list[pl.DataFrame]:
        found = self.fetch(query.text(final))
        if not query.keys:
            return [found]
        parts = found.partition_by("segment", as_dict=True)
        return [parts.get((number,), found.clear()) for number in self.numbers.tolist()]


def _worths(reading: Reading) -> list[str]:
    return [f"worth{number}" for number in range(len(reading.prices))]


def deal(
    query: Query,
    rows: str,
    reading: Reading,
    models: Sequence[str],
    numbers: NDArray[np.int64],
    dealing: Dealing,
) -> str:
    """A step that gives each row its `stratum`, its `block`, and its share of a unit."""
    strata = ", ".join(reading.strata)
    number = f"2 * (dense_rank() {query.over(f'ORDER BY {strata}')} - 1)" if strata else "0"
    side = "CAST(is_positive AS BIGINT)" if dealing.by_class else "CAST(0 AS BIGINT)"
    rows = query.add("stratified", select(["*", f"{number} + {side} AS stratum"], rows))
    unit = [*query.keys, "stratum", "cluster"]
    if reading.cluster is None:
        units = query.add("units", select(["*", "1 AS unit_share"], rows))
        order = (
            [*models, "mass", "is_positive", *_worths(reading), *reading.values]
            if reading.identity is None
            else ["identity"]
        )
    else:
        share = "CAST(1 AS DOUBLE) / count(*) AS unit_share"
        units, order = query.add("units", select([*unit, share], rows, group=unit)), ["cluster"]
    stratum = [*query.keys, "stratum"]
    sizes = query.add("sizes", select([*stratum, "count(*) AS size"], units, group=stratum))
    count = blocks_for(Sql("size"), Sql(f"sum(size) {query.over(within=['stratum % 2'])}"), dealing.blocks)
    seeds = _table(query, numbers, "UBIGINT", {"seed": dealing.seeds})
    sized = query.add(
        "sized", select(["*", f"CAST(floor({count}) AS BIGINT) AS blocks"], query.join(sizes, seeds))
    )
    place = f"row_number() {query.over('ORDER BY', ', '.join(order), within=['stratum'])} - 1 AS place"
    placed = query.add("placed", select(["*", place], units))
    random = "CAST(hash(xor(hash(seed, stratum), place)) % blocks AS BIGINT)"
    block = f"CASE WHEN size <= blocks THEN place ELSE {random} END AS block"
    dealt = query.add("dealt", select(["*", block], f"{placed} JOIN {sized} USING ({', '.join(stratum)})"))
    if reading.cluster is None:
        return dealt
    return query.add("dealt", select(["*"], f"{rows} JOIN {dealt} USING ({', '.join(unit)})"))


def _table(query: Query, segment: NDArray[np.int64], sql_type: str, columns: dict[str, Iterable[Any]]) -> str:
    # A list written as text is parsed far faster than VALUES, and needs no right to create a table.
    def unnested(name: str, values: Iterable[Any], of_type: str) -> str:
        return f"unnest(CAST('{np.asarray(values).tolist()}' AS {of_type}[])) AS {name}"

    listed = [unnested(key, segment, "BIGINT") for key in query.keys]
    listed += [unnested(name, values, sql_type) for name, values in columns.items()]
    return query.add("given", "SELECT " + ", ".join(listed))
