"""Prints a plan as one expression over lists, for aggregate macros that need more than sums."""

from collections.abc import Callable, Mapping
from itertools import groupby

from polars_imb.engines.plan import Plan, Step
from polars_imb.engines.sql.query import indented
from polars_imb.metrics.algebra import Value
from polars_imb.metrics.sql_value import Sql


def named_in(values: Mapping[str, object], formula: object) -> str:
    """SQL's way to name values inside an expression, so that each is bound and computed once."""
    given = list(map(str, values.values()))
    listed = (", " if all(map(str.isidentifier, given)) else ",\n").join(given)
    return f"invoke(lambda {', '.join(values)}:\n{indented(str(formula).strip())},\n{indented(listed)})"


def over_lists(lists: str, fields: Mapping[str, str], formula: Callable[..., Value]) -> str:
    """`lists` is a struct of equally long lists. The formula gets a table, and each of `fields` by its
    key."""

    def refer(step: Step) -> Value:
        if step.how is None:
            return step.value
        return Sql(f"imb_{step.name}" + ("" if step.how in _WHOLE else "[imb_at]"))

    def each(value: Value) -> str:
        return f"list_transform(imb_rows.{next(iter(fields.values()))}, lambda imb_each, imb_at: {value})"

    def listed(step: Step) -> str:
        if step.how in _WHOLE:
            return f"list_{step.how}({each(step.value)})"
        if step.how == "ties":
            return f"imb._among_ties({each(step.value)}, imb_rows.above, imb_rows.tied)"
        return f"imb._running({each(step.value)})"

    plan = Plan(refer)
    body = str(formula(plan, **{key: Sql(f"imb_rows.{name}[imb_at]") for key, name in fields.items()}))
    # The time to bind grows steeply with depth, so plain columns go unnamed, and aggregates share a level.
    steps = [step for step in (*plan.steps("row"), *plan.steps("reduce")) if step.how]
    for _, layer in groupby(reversed(steps), lambda step: step.level if step.how in _WHOLE else step.name):
        body = named_in({f"imb_{step.name}": listed(step) for step in layer}, body)
    return named_in({"imb_rows": lists}, body)


_WHOLE = ("sum", "min", "max")
