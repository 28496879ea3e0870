"""The reductions in SQL. They read usable rows with the columns is_positive, mass, pos, neg and a score."""

import math
from collections.abc import Mapping, Sequence

from polars_imb.engines.plan import Plan
from polars_imb.engines.sql import buckets
from polars_imb.engines.sql.query import Query, select
from polars_imb.metrics.algebra import Value, double
from polars_imb.metrics.arrays import Floats
from polars_imb.metrics.dialects import dialect
from polars_imb.metrics.lookups import constant
from polars_imb.metrics.ranking import Ranks
from polars_imb.metrics.sql_value import Sql, literal
from polars_imb.metrics.statistics import TOLERANCE, Price, Rows, Tally, Worth
from polars_imb.metrics.variances import placement

CLASS_MASSES = (
    "CASE WHEN is_positive THEN mass ELSE 0 END AS pos",
    "CASE WHEN is_positive THEN 0 ELSE mass END AS neg",
)
COUNTS = (
    "count(CASE WHEN usable THEN 1 END) AS n",
    "count(CASE WHEN usable AND is_positive THEN 1 END) AS positives",
    "count(CASE WHEN NOT usable THEN 1 END) AS dropped",
    "coalesce(sum(CASE WHEN usable THEN mass END), 0) AS total_weight",
)
TALLY_COLUMNS = ("value", "pos", "neg", "pos_above", "neg_above", "all_pos", "all_neg")
TOTAL_WEIGHT = Sql("total_weight")
POSITIVE = Sql("is_positive", is_flag=True)


type Prices = Mapping[Price, str]  # the column of each one's worth


def rows_of(plan: Plan, score: str = "value", prices: Prices = frozendict()) -> Rows:
    worth = {price: Worth(Sql(name)) for price, name in prices.items()}
    return Rows(plan, Sql(score), Sql("pos"), Sql("neg"), POSITIVE, Sql("mass"), worth=worth)


def tally_of(plan: Plan, prices: Prices = frozendict()) -> Tally:
    worth = {
        price: Worth(Sql(name), Sql(f"{name}_above"), Sql(f"all_{name}")) for price, name in prices.items()
    }
    return Tally(plan, *map(Sql, TALLY_COLUMNS), worth=worth)


def add_every_score(query: Query, rows: str, score: str, prices: Prices = frozendict()) -> str:
    masses = ["pos", "neg", *prices.values()]
    if query.spread:
        return buckets.add_every_score(query, rows, score, masses)
    return _add_running(query, rows, score, [score], masses)


def add_searched(query: Query, rows: str, score: str, alone: Floats, positives: int, prices: Prices) -> str:
    """For servers: each row finds its cell among the positives' scores and those that stand `alone`."""
    sql, own = dialect.get(), select([f"{score} AS value"], rows, where="is_positive")
    own = query.add(
        "alone", own + f"\nUNION ALL SELECT {sql.unnest.format(constant(alone))}" * bool(len(alone))
    )
    if query.spread:
        edges, found = (
            "edges",
            buckets.add_reached(query, rows, score, own, positives + len(alone), "reached"),
        )
    else:
        listed = select(["array_agg(DISTINCT value ORDER BY value) AS edges"], own)
        edges = f"(SELECT edges FROM {query.add('edges', listed, kept=True)})"
        # With the subquery inside the fence, no worker could group its own rows.
        rows = query.add_fenced("scored", select(["*"], rows))
        found = query.add("searched", select(["*", f"width_bucket({score}, {edges}) AS reached"], rows))
    is_edge = f"({score} = {sql.element.format(edges, 'reached - 1')}) IS TRUE"
    cell = [f"2 * reached + CAST({is_edge} AS INTEGER)"]
    return _add_running(query, found, score, cell, ["pos", "neg", *prices.values()])


def add_merged(query: Query, tally: str, prices: Prices) -> str:
    """Joins neighbouring cells of negatives, but for the top one."""
    masses = ["pos", "neg", *prices.values()]
    columns = [*query.keys, "max(value) AS value", *(f"sum({mass}) AS {mass}" for mass in masses)]
    columns += [f"max({name}) AS {name}" for mass in masses for name in (f"{mass}_above", f"all_{mass}")]
    cell = ["pos_above", "CASE WHEN pos > 0 OR neg_above <= neg THEN value END"]
    return query.add("merged", select(columns, tally, group=[*query.keys, *cell]))


def add_tally(
    query: Query,
    rows: str,
    segments: str,
    score: str,
    reaches: Sequence[Value],
    prices: Prices = frozendict(),
) -> str:
    """`reaches` are the masses that top cuts flag, in terms of TOTAL_WEIGHT."""
    masses = ["pos", "neg", *prices.values()]
    falling = query.over(f"ORDER BY {score} DESC")
    columns = [*query.keys, f"{score} AS value", *masses]
    columns.append(f"min(CASE WHEN is_positive THEN {score} END) {falling} AS nearest_positive")
    columns += [f"sum(mass) {falling} AS running"] if reaches else []
    # Worth is not even across a cell, so the score at a cut then shares its cell with no other.
    ends = ["running", "running - tied"] if prices else ["running"]
    columns += (
        [f"sum(mass) {query.over(f'ORDER BY {score} DESC RANGE CURRENT ROW')} AS tied"] if prices else []
    )
    placed = query.add("placed", select(columns, rows))
    # Negatives between the same two positives, and on the same side of every top cut, share a cell.
    cell = ["coalesce(nearest_positive, value)", "value = nearest_positive"]
    cell += [str(Sql(end) >= reach * (1 - TOLERANCE)) for reach in reaches for end in ends]
    return _add_running(query, query.join(placed, segments) if reaches else placed, "value", cell, masses)


def _add_running(query: Query, rows: str, score: str, cell: Sequence[str], masses: Sequence[str]) -> str:
    sums = [f"max({score}) AS value", *(f"sum({mass}) AS {mass}" for mass in masses)]
    cells = query.add("cells", select([*query.keys, *sums], rows, group=[*query.keys, *cell]))
    down = query.over("ORDER BY value DESC ROWS UNBOUNDED PRECEDING")
    summed = query.add(
        "summed", select(["*", *(f"sum({mass}) {down} AS {mass}_above" for mass in masses)], cells)
    )
    totals = (f"max({mass}_above) {query.over()} AS all_{mass}" for mass in masses)
    return query.add("tally", select(["*", *totals], summed))


def add_positive_cells(query: Query, rows: str, segments: str, score: str) -> str:
    """For unweighted rows: a cell for each positive, from ranks, which cost less than running sums."""
    falling = query.over("ORDER BY value DESC")
    ranks = [f"rank() {falling} AS first_rank", f"cume_dist() {falling} AS last_share"]
    scored = query.add("scored", select([*query.keys, "is_positive", f"{score} AS value"], rows))
    ranked = query.add("ranked", select(["*", *ranks], scored))
    among = [
        f"rank() {falling} AS first_pos",
        f"round(cume_dist() {falling} * positives) AS pos_above",
        "round(last_share * n) AS last_rank",
    ]
    hits = query.add("hits", select(["*", *among], query.join(ranked, segments), where="is_positive"))
    cells = [
        "value",
        "CAST(1 AS DOUBLE) AS pos",
        "(last_rank - first_rank) - (pos_above - first_pos) AS neg",
        "pos_above",
        "last_rank - pos_above AS neg_above",
        "CAST(positives AS DOUBLE) AS all_pos",
        "CAST(n - positives AS DOUBLE) AS all_neg",
    ]
    return query.add("tally", select([*query.keys, *cells], hits))


def ranks_of(plan: Plan) -> Ranks:
    return Ranks(
        plan, *map(Sql, ("grade", "is_judged", "place", "above", "tied", "ideal_place", "retrieved"))
    )


def least_kept(every_judged: bool) -> Sql:
    return literal(-math.inf if every_judged else 0)


def add_ranks(query: Query, items: str, least: Sql, tie_break: str | None = None) -> str:
    """`items` has the query's keys, `value` and `judgment`. Ties are kept if they hold a grade above
    `least`."""
    order = "ORDER BY value DESC NULLS LAST" + (f", {tie_break} DESC" if tie_break else "")
    ties = query.over(order, "RANGE CURRENT ROW")
    numbers = {
        "place": f"row_number() {query.over(order)}",
        "above": f"rank() {query.over(order)} - 1",
        "tied": f"count(*) {ties}",
        "retrieved": f"count(value) {query.over()}",
    }
    columns = [
        "CASE WHEN judgment > 0 THEN judgment ELSE 0 END AS grade",
        "CAST(judgment IS NOT NULL AS INTEGER) AS is_judged",
        *(f"{double(Sql(number))} AS {name}" for name, number in numbers.items()),
        f"max(judgment) {ties} AS best_tied",
    ]
    placed = query.add("placed", select([*query.keys, *columns], items))
    # The first item stands for a query that has no other to keep.
    kept = f"best_tied > {least} OR place = 1"
    ideal = f"CAST(row_number() {query.over('ORDER BY grade DESC')} AS {dialect.get().double}) AS ideal_place"
    return query.add("ranks", select(["*", ideal], placed, where=kept))


def add_placement(query: Query, plan: Plan, rows: str, usable: str, score: str) -> tuple[str, Value]:
    """A step that extends `rows`, and each row's placement there. `usable` has the same rows."""
    if not query.spread:
        return rows, placement_of(query, plan, score)
    names = [score, *(f"{score}_{name}" for name in TALLY_COLUMNS[1:])]
    columns = [f"{column} AS {name}" for column, name in zip(TALLY_COLUMNS, names, strict=True)]
    cells = query.add("cells", select([*query.keys, *columns], add_every_score(query, usable, score)))
    rows = query.add(
        "placed", select(["*"], f"{rows} JOIN {cells} USING ({', '.join([*query.keys, score])})")
    )
    return rows, placement(Tally(plan, *map(Sql, names)), POSITIVE)


def placement_of(query: Query, plan: Plan, score: str) -> Value:
    """Each row's DeLong placement, from its own cell of the tally."""
    falling = f"ORDER BY {score} DESC"
    sums = [
        plan.column(f"{side}_{name}", Sql(f"sum({side}) {window}"))
        for name, window in (
            ("tied", query.over(falling, "RANGE CURRENT ROW")),
            ("above", query.over(falling)),
            ("in_all", query.over()),
        )
        for side in ("pos", "neg")
    ]
    return placement(Tally(plan, Sql(score), *sums), POSITIVE)
