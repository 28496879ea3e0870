"""Table macros whose result is a mean over rows, and the ending that all but the binary ones share."""

from collections.abc import Callable, Mapping, Sequence

from polars_imb.engines.plan import Plan
from polars_imb.engines.sql.query import Query, named, new_plan, select
from polars_imb.generate.macro import guarded
from polars_imb.metrics.algebra import Value
from polars_imb.metrics.sql_value import Sql

SEGMENTED: frozendict[str, object] = frozendict(weight=None, by=Sql("{}"))
_EMPTY = "error('no row is usable: the table is empty, or each row lacks a value or has weight 0')"


def mean_over(
    rows: str, estimate: Callable[[Plan, Value], Value], checks: Sequence[str], query: Query | None = None
) -> str:
    """`rows` has `segment_keys`, `usable` and `mass`. The estimate gets a table and the usable rows'
    masses."""
    query, plan = query.copy(["segment_keys"]) if query else Query(["segment_keys"]), new_plan()
    mass = Sql("CASE WHEN usable AND mass > 0 THEN mass END")
    outputs: Mapping[str, Value] = {
        "estimate": estimate(plan, plan.column("used", mass)),
        "n": Sql(f"CAST({plan.reduce('used_rows', 'sum', Sql('CAST(usable AS INTEGER)'))} AS BIGINT)"),
        "dropped": Sql(
            f"CAST({plan.reduce('unused_rows', 'sum', Sql('CAST(NOT usable AS INTEGER)'))} AS BIGINT)"
        ),
        "total_weight": plan.reduce("total_mass", "sum", Sql("used")),
    }
    found = query.add("found", select(["segment_keys", *named(outputs)], query.run(rows, plan)))
    return finished(query, found, ["estimate"], checks)


def finished(query: Query, found: str, columns: Sequence[str], checks: Sequence[str], order: str = "") -> str:
    # The join leaves a row to raise the error on, even for an empty table.
    source = f"(SELECT 1) LEFT JOIN {found} ON true"
    final = select(
        ["segment_keys.*", *columns, "n", "dropped"], source, where=guarded(checks, "true") if checks else ""
    )
    some = f"QUALIFY coalesce(sum(total_weight) OVER (), 0) > 0\n    OR {_EMPTY}"
    return query.text(f"{final}\n{some}\nORDER BY segment_keys{order}")
