"""Ordered steps for a cluster, where no window may hold a whole segment. The SQL is Spark's."""

from collections.abc import Sequence

from polars_imb.engines.sql.query import Query, select

_DEPTH = 10  # scores fall into 2^10 buckets
_LONGEST_LIST = 1 << 16


def add_every_score(query: Query, rows: str, score: str, masses: Sequence[str]) -> str:
    """A running sum is the sum within a range of scores, plus the total of all higher ranges."""
    scored = query.add("scored", select([*query.keys, f"{score} AS value", *masses], rows))
    bucketed, bucket = _add_bucket(query, scored), [*query.keys, "bucket"]
    sums = [f"sum({mass}) AS {mass}" for mass in masses]
    totals = query.add("buckets", select([*bucket, *sums], bucketed, group=bucket))
    higher = query.over("ORDER BY bucket DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING")
    columns = [f"coalesce(sum({mass}) {higher}, 0) AS {mass}_offset" for mass in masses]
    columns += [f"sum({mass}) {query.over()} AS all_{mass}" for mass in masses]
    offsets = query.add("offsets", select([*bucket, *columns], totals))
    cells = query.add("cells", select([*bucket, "value", *sums], bucketed, group=[*bucket, "value"]))
    down = query.over("ORDER BY value DESC ROWS UNBOUNDED PRECEDING", within=["bucket"])
    summed = query.add(
        "summed", select(["*", *(f"sum({mass}) {down} AS {mass}_within" for mass in masses)], cells)
    )
    running = [f"{mass}_offset + {mass}_within AS {mass}_above" for mass in masses]
    return query.add("tally", select(["*", *running], f"{summed} JOIN {offsets} USING ({', '.join(bucket)})"))


def _add_bucket(query: Query, scored: str) -> str:
    # Spark may compute a step twice, so the sample is one that the values alone decide.
    order = f"\nORDER BY xxhash64(value), value LIMIT {2**_DEPTH - 1}"
    sample = query.add("sample", select(["value"], scored) + order)
    return add_reached(query, scored, "value", sample, 2**_DEPTH - 1, "bucket")


def add_reached(query: Query, rows: str, score: str, values: str, most: int, name: str) -> str:
    """Gives each row up to `most` `values` as `edges`, and as `name` how many of them it reaches."""
    edges = query.add("edges", select(["sort_array(collect_set(value)) AS edges"], values))
    # A binary search, written out so that it is compiled.
    columns, at = [f"/*+ BROADCAST({edges}) */ *"], "0"
    for step in (1 << power for power in reversed(range(max(most, 1).bit_length()))):
        found = name if step == 1 else f"by_{step}"
        columns.append(f"{at} + if(get(edges, {at} + {step - 1}) <= {score}, {step}, 0) AS {found}")
        at = found
    return query.add("bucketed", select(columns, f"{rows} CROSS JOIN {edges}"))


def add_places(query: Query, rows: str, order: Sequence[str]) -> str:
    """Equal rows are counted, and then made again, each with a number of its own to hash."""
    counted = query.add("counted", select(["*", "count(*) AS copies"], rows, group=["ALL"]))
    first = f"explode(sequence(0, copies - 1, {_LONGEST_LIST}L)) AS first_copy"
    copy = f"explode(sequence(first_copy, least(first_copy + {_LONGEST_LIST}, copies) - 1)) AS copy"
    copies = query.add("copies", select(["*", copy], query.add("batches", select(["*", first], counted))))
    return query.add(
        "placed", select(["*", f"shiftrightunsigned(xxhash64({', '.join(order)}, copy), 1) AS place"], copies)
    )
