"""A standalone query as it grows: the user's columns, the checks of them, and the rows of the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from polars_imb.engines.protocol import Reading
from polars_imb.engines.sql.query import Query, named, select
from polars_imb.engines.sql.reading import add_rows
from polars_imb.errors import InputError
from polars_imb.evaluation.study import Asked, Study
from polars_imb.metrics.algebra import double
from polars_imb.metrics.dialects import dialect
from polars_imb.metrics.measure import Measured
from polars_imb.metrics.sql_value import Sql, literal

_RESULT = ("model", "metric", "class", "estimate", "threshold", "n", "dropped")


@dataclass(frozen=True)
class Usable:
    """The steps of one model's usable rows, and of their segments."""

    model: str | None
    rows: str
    segments: str


class Script:
    def __init__(self, study: Study, table: str) -> None:
        self.study, self._table = study, table
        [self._grouping] = study.groupings
        self.by = study.need("key", self._grouping)
        self.query = Query(["segment"] if self.by else [], spread=dialect.get().distributed)
        self.source = self.query.add("source", "")  # written last, when its columns are known
        self._checks: list[str] = []
        self._results: list[str] = []
        self._models: list[str | None] = []
        size = self.query.add("size", select(["count(*) AS size"], self.source))
        self.refuse(size, "size = 0", "size", "the table has no rows")
        self.weight = None if study.options.weight is None else self.not_negative(study.options.weight)

    def refuse(self, source: str, condition: str, example: str, message: str) -> None:
        """Has the database raise an error if any row meets the condition."""
        sql = dialect.get()
        text = f"concat({literal(f'{message}. Found: ')}, min(CAST({example} AS {sql.text})))"
        verdict = f"CASE WHEN count(*) = 0 THEN true\nELSE {sql.refusal.format(text)}\nEND AS passed"
        self._checks.append(self.query.add("check", select([verdict], source, where=condition)))

    def not_negative(self, name: str) -> str:
        [column] = self.study.need("number", [name])
        value = double(Sql(column))
        wrong = f"{value < 0} OR {value} = {literal(float('inf'))}"
        self.refuse(self.source, wrong, column, f"{name} must be finite and not negative")
        return column

    def usable(
        self,
        model: str | None,
        reading: Reading,
        label: str,
        values: Mapping[str, str],
        source: str | None = None,
    ) -> Usable:
        self._models.append(model)
        return Usable(model, *add_rows(self.query, source or self.source, reading, label, values, self.by))

    def report(
        self, usable: Usable, source: str, found: Sequence[tuple[Asked, Measured]], *, by_class: bool = False
    ) -> None:
        """`source` has a row for each segment, or each class in one, with what was found."""
        outputs = {f"estimate{each.order}": one.estimate for each, one in found}
        outputs |= {
            f"threshold{each.order}": one.threshold for each, one in found if one.threshold is not None
        }
        wide = self.query.add(
            "found", select([*self.query.keys, *["class"] * by_class, *named(outputs)], source)
        )
        sql, places = (
            dialect.get(),
            ", ".join(f"({each.order}, {literal(each.spelling)})" for each, _ in found),
        )

        def chosen(name: str) -> str:
            cases = [
                f"\n    WHEN {each.order} THEN {name}{each.order}"
                for each, _ in found
                if f"{name}{each.order}" in outputs
            ]
            return f"{double(Sql(f'CASE place{"".join(cases)}\nEND' if cases else 'NULL'))} AS {name}"

        columns = [
            *self.by,
            f"{self._models.index(usable.model)} AS model_place, place",
            f"CAST({literal(usable.model)} AS {sql.text}) AS model",
            "metric",
            "class" if by_class else f"CAST(NULL AS {sql.text}) AS class",
            *map(chosen, ("estimate", "threshold")),
            "n, dropped",
        ]
        source = f"{usable.segments} LEFT JOIN {wide} {'USING (segment)' if self.by else 'ON true'}"
        self._results.append(
            select(columns, f"{source}\nCROSS JOIN (VALUES {places}) AS imb_asked (place, metric)")
        )

    def text(self) -> str:
        sql, where = dialect.get(), self.study.options.where
        if sql.distributed and any("${" in need.name for need in self.study.needs.all):
            raise InputError("Spark would read ${...} in a column's name as a variable. Rename the column.")
        columns = [f"{sql.name(need.name)} AS {need.alias}" for need in self.study.needs.all]
        stored = f"    SELECT {', '.join(columns)}\n    FROM {self._table}" + (
            f"\n    WHERE {where}" if where else ""
        )
        self.query.rewrite(self.source, stored)
        results = self.query.add("results", "\nUNION ALL\n".join(self._results))
        shown = (f"by_{name}" if name.lower() in _RESULT else name for name in self._grouping)
        keys = [f"r.{alias} AS {sql.name(name)}" for alias, name in zip(self.by, shown, strict=True)]
        passed = "\n    AND ".join(f"(SELECT passed FROM {check})" for check in dict.fromkeys(self._checks))
        order = [
            *(f"{at} NULLS LAST" for at in range(1, len(keys) + 1)),
            "r.model_place",
            "r.place",
            "r.class",
        ]
        final = f"SELECT {', '.join([*keys, *_RESULT])}\nFROM {results} r\nWHERE {passed}"
        return self.query.text(f"{final}\nORDER BY {', '.join(order)}")
