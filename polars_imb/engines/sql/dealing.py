"""Makes every segment's bootstrap blocks in SQL."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

lazy import numpy as np
lazy import polars as pl
lazy from numpy.typing import NDArray

from polars_imb.engines.bins import bin_places, bin_tops
from polars_imb.engines.blocks import Blocks, Dealing, Entries, Sampling, blocks_for
from polars_imb.engines.protocol import Reading
from polars_imb.engines.sql import buckets
from polars_imb.engines.sql.order_statistics import OrderStatistics
from polars_imb.engines.sql.query import Query, same, select
from polars_imb.engines.sql.reductions import POSITIVE
from polars_imb.engines.sql.segments import Segments
from polars_imb.metrics.algebra import double
from polars_imb.metrics.arrays import Floats
from polars_imb.metrics.dialects import dialect
from polars_imb.metrics.sql_value import Sql, spelled


@dataclass(frozen=True)
class Dealer:
    segments: Segments
    reading: Reading
    models: Sequence[str]
    sampling: Sampling

    def blocks(self, ordered: Sequence[OrderStatistics]) -> Callable[[int], Blocks]:
        tops = list(map(self._tops, self.models, ordered, self.sampling.searched, strict=True))
        sums = list(map(self._sums, self.models, tops, strict=True))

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
                        len(model_tops[segment]) - 1 - found["bin"],
                        found["mass"],
                        terms,
                        dict(
                            zip(self.reading.prices, map(found.__getitem__, self.reading.worths), strict=True)
                        ),
                        model_tops[segment][::-1],
                    )
                )
            units = np.rint(np.bincount(block, found["units"])).astype(np.int64)
            return Blocks(names >> 32, units, self.sampling.interchangeable, entries)

        return of_segment

    def _tops(self, model: str, ordered: OrderStatistics, searched: Floats) -> list[Floats]:
        sizes = ordered.sizes.tolist()
        places = [
            bin_places(size, list(below[:, ~np.isnan(thresholds)]), by_positives=self.sampling.by_positives)
            for size, below, thresholds in zip(sizes, self._below(model, searched), searched, strict=True)
        ]
        return [
            bin_tops(*each, self.sampling.thresholds) for each in zip(sizes, ordered.at(places), strict=True)
        ]

    def _below(self, model: str, searched: Floats) -> NDArray[np.int64]:
        """Counts of rows: segments x classes x cuts."""
        counts, query = np.zeros((len(searched), 2, searched.shape[1]), np.int64), self.segments.query
        side = [*query.keys, "is_positive"]
        cuts = {f"cut{number}": self.segments.given(each) for number, each in enumerate(searched.T)}
        if below := [f"count(CASE WHEN {model} < {cut} THEN 1 END) AS {name}" for name, cut in cuts.items()]:
            found = self.segments.fetch(query, select([*side, *below], self.segments.rows, group=side))
            counts[found["segment"].to_numpy(), found["is_positive"].cast(int).to_numpy()] = found.select(
                *cuts
            ).to_numpy()
        return counts

    def _sums(self, model: str, tops: Sequence[Floats]) -> list[pl.DataFrame]:
        """Bins are numbered from the lowest scores up."""
        query, edges = self.segments.query.copy(), np.full((len(tops), max(map(len, tops)) - 1), np.nan)
        for row, each in zip(edges, tops, strict=True):
            row[: len(each) - 1] = np.nextafter(each[:-1], np.inf)
        keys, rows = [*query.keys, "is_positive", "bin"], self.segments.rows
        units = ["CAST(is_positive AS INTEGER) AS stratum", "bin AS block", "count(*) AS units"]
        if not self.sampling.interchangeable:
            rows = deal(query, self.segments, self.reading, self.models, self.sampling)
            keys, units = [*keys, "stratum", "block"], ["sum(unit_share) AS units"]
        binned = query.add_fenced(
            "binned", select(["*", f"{self.segments.bin_of(double(Sql(model)), edges)} AS bin"], rows)
        )
        terms = [Sql("mass") * term(POSITIVE, Sql(model)) for term in self.sampling.terms]
        sums = [f"sum({name}) AS {name}" for name in ("mass", *self.reading.worths)]
        sums += [f"sum({term}) AS term{number}" for number, term in enumerate(terms)]
        found = self.segments.fetch(query, select([*keys, *units, *sums], binned, group=keys))
        found = found.cast({"stratum": pl.Int64, "block": pl.Int64, "bin": pl.Int64, "units": pl.Float64})
        parts = found.sort("stratum", "block", "is_positive", "bin").partition_by("segment", as_dict=True)
        return [parts.get((position,), found.clear()) for position in range(len(tops))]


def deal(query: Query, segments: Segments, reading: Reading, models: Sequence[str], dealing: Dealing) -> str:
    """A step that gives each row its `stratum`, its `block`, and its share of a unit."""
    side = "CAST(is_positive AS INTEGER)" if dealing.by_class else "0"
    rows = query.add("sided", select(["*", f"{side} AS side"], segments.rows))
    stratum = [*query.keys, "side", *reading.strata]
    if reading.cluster is None:
        units = query.add("units", select(["*", "1 AS unit_share"], rows))
        values = [*models, "mass", "is_positive", *reading.worths, *reading.values]
        order = values if reading.identity is None else ["identity"]
    else:
        unit, share = [*stratum, "cluster"], f"{double(Sql('1'))} / count(*) AS unit_share"
        units, order = query.add("units", select([*unit, share], rows, group=unit)), ["cluster"]
    sizes = query.add("sizes", select([*stratum, "count(*) AS size"], units, group=stratum))
    rank = f"dense_rank() {query.over('ORDER BY', ', '.join(reading.strata))}" if reading.strata else "1"
    count = blocks_for(Sql("size"), Sql(f"sum(size) {query.over(within=['side'])}"), dealing.blocks)
    seed = segments.given(np.array(dealing.seeds) % 2**52 * 1.0)
    columns = [
        f"CAST(2 * ({rank} - 1) + side AS BIGINT) AS stratum",
        f"CAST(floor({count}) AS BIGINT) AS blocks",
        f"CAST({seed} AS BIGINT) AS seed",
    ]
    sized = query.add("sized", select(["*", *columns], sizes))
    matched = " AND ".join([*(f"r.{key} = s.{key}" for key in (*query.keys, "side")), *same(reading.strata)])
    picked = spelled(dialect.get().pick, Sql("seed + stratum"), Sql("place"), Sql("blocks"))
    block = f"CASE WHEN size <= blocks THEN place % {2**32} ELSE {picked} END AS block"
    placed = add_places(query, units, order, stratum)
    dealt = query.add("dealt", select(["r.*", "stratum", block], f"{placed} r JOIN {sized} s ON {matched}"))
    if reading.cluster is None:
        return dealt
    source = f"{rows} r JOIN {dealt} s ON {matched} AND r.cluster = s.cluster"
    return query.add("dealt", select(["r.*", "stratum", "block", "unit_share"], source))


def add_places(query: Query, rows: str, order: Sequence[str], within: Sequence[str] = ()) -> str:
    """Gives each row a `place` of its own `within` its group. The values decide it, and not the file."""
    if query.spread:
        return buckets.add_places(query, rows, order)
    window = f"PARTITION BY {', '.join(within)} " * bool(within) + f"ORDER BY {', '.join(order)}"
    return query.add("placed", select(["*", f"row_number() OVER ({window}) - 1 AS place"], rows))
