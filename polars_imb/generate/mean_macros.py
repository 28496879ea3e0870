"""Table macros whose result is a mean over rows, and the ending that all but the binary ones share."""

from collections.abc import Callable, Mapping, Sequence

from polars_imb.engines.plan import Plan
from polars_imb.engines.sql.query import Query, named, new_plan, select
from polars_imb.generate.macro import some_usable
from polars_imb.metrics.algebra import Value
from polars_imb.metrics.sql_value import Sql
from polars_imb.metrics.statistics import Aggregate

SEGMENTED: frozendict[str, object] = frozendict(weight=None, by=Sql("{}"))


class _Joined(Plan):
    """Sets aside the totals that rows need. Joining them back is far cheaper than a window."""

    def __init__(self) -> None:
        super().__init__(lambda step: Sql(step.name))
        self.totals = new_plan()

    def beside(self, name: str, how: Aggregate, value: Value) -> Value:
        return self.totals.reduce(name, how, value)


def mean_over(
    rows: str, estimate: Callable[[Plan, Value], Value], checks: Sequence[str], query: Query | None = None
) -> str:
    """`rows` has `segment_keys`, `usable` and `mass`. The estimate gets a table and the usable rows'
    masses."""
    query, plan = query.copy(["segment_keys"]) if query else Query(["segment_keys"]), _Joined()
    mass = Sql("CASE WHEN usable AND mass > 0 THEN mass END")
    rows = query.add("used", select(["*", f"{mass} AS used"], rows))
    outputs: Mapping[str, Value] = {
        "estimate": estimate(plan, Sql("used")),
        "n": Sql(f"CAST({plan.reduce('used_rows', 'sum', Sql('CAST(usable AS INTEGER)'))} AS BIGINT)"),
        "dropped": Sql(
            f"CAST({plan.reduce('unused_rows', 'sum', Sql('CAST(NOT usable AS INTEGER)'))} AS BIGINT)"
        ),
        "total_weight": plan.reduce("total_mass", "sum", Sql("used")),
    }
    if plan.totals.steps("reduce"):
        source = f"{rows} r JOIN {query.run(rows, plan.totals)} t"
        source += " ON r.segment_keys IS NOT DISTINCT FROM t.segment_keys"
        rows = query.add("beside", select(["r.*", "t.* EXCLUDE (segment_keys)"], source))
    found = query.add("found", select(["segment_keys", *named(outputs)], query.run(rows, plan)))
    return finished(query, found, ["estimate"], checks)


def finished(query: Query, found: str, columns: Sequence[str], checks: Sequence[str], order: str = "") -> str:
    final = some_usable(["segment_keys.*", *columns, "n", "dropped"], found, checks)
    return query.text(f"{final}\nORDER BY segment_keys{order}")
