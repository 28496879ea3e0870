"""Prints a plan as one expression over lists, for aggregate macros that need more than sums."""

from collections.abc import Callable, Mapping

from polars_imb.engines.plan import Plan, Step
from polars_imb.engines.sql.query import indented
from polars_imb.metrics.algebra import Value
from polars_imb.metrics.sql_value import Sql


def named_in(value: object, name: str, formula: object) -> str:
    """SQL's way to name a value inside an expression."""
    return f"list_transform([{value}], lambda {name}:\n{indented(str(formula).strip())})[1]"


def over_lists(lists: str, fields: Mapping[str, str], formula: Callable[..., Value]) -> str:
    """`lists` is a struct of equally long lists. The formula gets a table, and each of `fields` by its
    key."""

    def refer(step: Step) -> Sql:
        return Sql(
            f"imb_{step.name}" + ("[imb_at]" if step.level == "row" and step.how not in _WHOLE else "")
        )

    def each(value: Value) -> str:
        return f"list_transform(imb_places, lambda imb_at: {value})"

    def listed(step: Step) -> str:
        if step.how in _WHOLE:
            return f"list_{step.how}({each(step.value)})"
        if step.how == "ties":
            return f"imb._among_ties({each(step.value)}, imb_rows.above, imb_rows.tied)"
        return f"imb._running({each(step.value)})" if step.how else each(step.value)

    plan = Plan(refer)
    body = str(formula(plan, **{key: Sql(f"imb_rows.{name}[imb_at]") for key, name in fields.items()}))
    for step in reversed([*plan.steps("row"), *plan.steps("reduce")]):
        # Left at the margin, since each step holds all that follow it.
        body = f"list_transform([{listed(step)}], lambda imb_{step.name}:\n{body})[1]"
    places = f"range(1, len(imb_rows.{next(iter(fields.values()))}) + 1)"
    return named_in(lists, "imb_rows", named_in(places, "imb_places", body))


_WHOLE = ("sum", "min", "max")
