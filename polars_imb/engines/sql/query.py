"""Builds a query from named steps."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from polars_imb.engines.plan import Plan, Step
from polars_imb.metrics.algebra import Value
from polars_imb.metrics.dialects import dialect
from polars_imb.metrics.sql_value import Sql, literal

_LINE = 100


class Query:
    """A WITH query. `keys` are the columns that tell its segments apart.

    A `spread` one runs on a cluster, so none of its windows may hold all the rows of a segment.
    """

    def __init__(
        self, keys: Sequence[str] = (), steps: Mapping[str, str] = frozendict(), *, spread: bool = False
    ) -> None:
        self.keys, self.spread = list(keys), spread
        self._steps = dict(steps)

    def copy(self, keys: Sequence[str] | None = None) -> Query:
        return Query(self.keys if keys is None else keys, self._steps, spread=self.spread)

    def add(self, name: str, body: str, *, kept: bool = False, verbatim: bool = False) -> str:
        """A `kept` step is computed once. A `verbatim` one holds the user's own SQL or names."""
        step = _step(body if verbatim else indented(body), kept=kept)
        for known in (known for known, each in self._steps.items() if each == step):
            return known
        # The prefix keeps a step from hiding one of the user's tables.
        taken = sum(re.fullmatch(rf"imb_{name}(_\d+)?", step) is not None for step in self._steps)
        name = f"imb_{name}_{taken + 1}" if taken else f"imb_{name}"
        self._steps[name] = step
        return name

    def add_fenced(self, name: str, body: str) -> str:
        """For a step that is then grouped by bins, where the planner would expect one for each score."""
        return self.add(name, body + dialect.get().fence)

    def rewrite(self, name: str, body: str) -> None:
        self._steps[name] = _step(body, kept=False)

    @contextmanager
    def within_each(self, keys: Sequence[str], *, spread: bool = False) -> Iterator[None]:
        """For some steps, other groups stand for the segments."""
        outer, self.keys, self.spread = (self.keys, self.spread), list(keys), spread
        yield
        self.keys, self.spread = outer

    def text(self, final: str) -> str:
        steps = ",\n".join(f"{name} {step}" for name, step in self._steps.items())
        return f"WITH {steps}\n{final}" if steps else final

    def over(self, *clauses: str, within: Sequence[str] = ()) -> str:
        keys = [*self.keys, *within]
        return "OVER (" + " ".join([*([f"PARTITION BY {', '.join(keys)}"] if keys else []), *clauses]) + ")"

    def join(self, left: str, right: str) -> str:
        return (
            f"{left} JOIN {right} USING ({', '.join(self.keys)})"
            if self.keys
            else f"{left} CROSS JOIN {right}"
        )

    def with_columns(self, source: str, plan: Plan) -> str:
        for layer in _layers(plan.steps("row")):
            if self.spread and (totals := [step for step in layer if step.how]):
                reduced = self.add(
                    "totals", select([*self.keys, *map(_aggregate, totals)], source, group=self.keys)
                )
                source, layer = self.join(source, reduced), [step for step in layer if not step.how]
            columns = [f"{self._row_value(step)} AS {step.name}" for step in layer]
            source = self.add("step", select(["*", *columns], source))
        return source

    def run(self, source: str, plan: Plan, within: Sequence[str] = ()) -> str:
        """Adds a plan's steps, and names the last: one row for each segment, or each group `within` one."""
        keys, source = [*self.keys, *within], self.with_columns(source, plan)
        aggregates = map(_aggregate, plan.steps("reduce"))
        source = self.add("reduced", select([*keys, *aggregates], source, group=keys))
        for layer in _layers(plan.steps("result")):
            source = self.add(
                "derived", select(["*", *(f"{step.value} AS {step.name}" for step in layer)], source)
            )
        return source

    def _row_value(self, step: Step) -> str:
        if step.how == "ties":
            return f"sum({step.value}) {self.over('ORDER BY above RANGE CURRENT ROW')}"
        if step.how == "running":
            return f"sum({step.value}) {self.over('ORDER BY above, place ROWS UNBOUNDED PRECEDING')}"
        return str(step.value) if step.how is None else f"{step.how}({step.value}) {self.over()}"


def _step(body: str, *, kept: bool) -> str:
    return f"{'AS MATERIALIZED' if kept else dialect.get().inlined} (\n{body}\n)"


def _aggregate(step: Step) -> str:
    return f"{step.how}({step.value}) AS {step.name}"


def same(columns: Iterable[str]) -> list[str]:
    """Conditions that join the tables `r` and `s`, where null matches null."""
    return [dialect.get().same.format(f"r.{column}", f"s.{column}") for column in columns]


def new_plan() -> Plan:
    return Plan(lambda step: Sql(step.name))


def named(outputs: Mapping[str, Value]) -> list[str]:
    return [f"{literal(value)} AS {name}" for name, value in outputs.items()]


def select(columns: Iterable[str], source: str, *, where: str = "", group: Sequence[str] = ()) -> str:
    listed = list(columns)
    head = "SELECT " + ", ".join(listed)
    lines = [head if len(head) <= _LINE else "SELECT\n" + indented(",\n".join(listed)), f"FROM {source}"]
    lines += [f"WHERE {where}"] if where else []
    lines += ["GROUP BY " + ", ".join(group)] if group else []
    return "\n".join(lines)


def indented(sql: str) -> str:
    # A line break inside a user's text must stay as it is.
    pieces = sql.split("'")
    pieces[::2] = [piece.replace("\n", "\n    ") for piece in pieces[::2]]
    return "    " + "'".join(pieces)


def block(sql: str) -> str:
    return textwrap.dedent(sql).strip()


def _layers(steps: Sequence[Step]) -> list[list[Step]]:
    """Each step joins the first SELECT after those whose columns it needs."""
    layers: list[list[Step]] = []
    for step in steps:
        used = set(re.findall(r"\w+", str(step.value)))
        needed = [at for at, layer in enumerate(layers, 1) if any(earlier.name in used for earlier in layer)]
        if (depth := max(needed, default=0)) == len(layers):
            layers.append([])
        layers[depth].append(step)
    return layers
