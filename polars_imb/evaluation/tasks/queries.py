"""Reduces runs and judgments to one row for each query."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

lazy import polars as pl

from polars_imb.engines.protocol import Engine, Outputs, Ranked, Scores
from polars_imb.engines.sources.needs import Need
from polars_imb.errors import InputError, listed
from polars_imb.evaluation.study import Asked
from polars_imb.metrics.algebra import double, text, without_nan
from polars_imb.metrics.ranking import Ranks


@dataclass(frozen=True)
class Layout:
    query: Sequence[Need]
    item: Need | None
    grade: Need
    attributes: Sequence[Need]  # of queries: segments, weights and the like

    @property
    def keys(self) -> list[str]:
        return [need.alias for need in self.query]

    @property
    def ids(self) -> list[Need]:
        return [*self.query, *([self.item] if self.item else [])]


def check_ids(engine: Engine, ids: Sequence[Need], table: str, *, unique: bool) -> None:
    for need in ids:
        if engine.has_nulls(need.alias):
            raise InputError(
                f"Column {need.name!r} of {table} has missing ids. Fill them in, or drop those rows."
            )
    if unique and (twice := engine.repeated([need.alias for need in ids])).height:
        raise InputError(
            f"{listed(need.name for need in ids)} must name one row of {table}, but these come twice: "
            f"{listed(twice.rows())}. Keep one of each."
        )


def with_judgments(run: Engine, qrels: pl.DataFrame, layout: Layout) -> Engine:
    unlike = _unlike(layout.ids, run.schema, qrels.schema)
    if unlike:
        run = run.derived(lambda column: {name: text(column(name)) for name in unlike})
    return run.joined(qrels.cast(dict.fromkeys(unlike, pl.String)), [need.alias for need in layout.ids])


def beside(left: pl.DataFrame, right: pl.DataFrame, layout: Layout, how: str) -> pl.DataFrame:
    """Joins two tables of queries. Where both have a column, the left one's value comes first."""
    as_text = dict.fromkeys(_unlike(layout.query, left.schema, right.schema), pl.String)
    both = left.cast(as_text).join(right.cast(as_text), layout.keys, how, coalesce=True)  # type: ignore[arg-type]
    shared = [name for name in left.columns if f"{name}_right" in both]
    return both.with_columns(pl.coalesce(name, f"{name}_right") for name in shared).drop(
        f"{name}_right" for name in shared
    )


def _unlike(
    ids: Sequence[Need], left: Mapping[str, pl.DataType], right: Mapping[str, pl.DataType]
) -> list[str]:
    """Ids of two types are matched as text."""
    unlike = [need for need in ids if left[need.alias] != right[need.alias]]
    for need in unlike:
        if not all(
            each.is_integer() or each in (pl.String, pl.Categorical, pl.Enum)
            for each in (left[need.alias], right[need.alias])
        ):
            raise InputError(
                f"Column {need.name!r} holds {left[need.alias]} in one table and {right[need.alias]} "
                "in another. "
                "Cast them to one type."
            )
    return [need.alias for need in unlike]


def per_query(
    items: Engine, layout: Layout, scores: Mapping[int, Scores], asked: Sequence[Asked], *, ties_by_item: bool
) -> pl.DataFrame:
    """The query, its attributes, its best `grade`, and by model its number of results and its metrics."""
    known = [need for need in layout.attributes if need.alias in items.schema]
    floats = [need.alias for need in (layout.grade, *known) if items.schema[need.alias].is_float()]
    floats += [layout.grade.alias] if not items.schema[layout.grade.alias].is_numeric() else []
    if floats:
        items = items.derived(lambda column: {name: without_nan(double(column(name))) for name in floats})
    ends = items.ends(layout.keys, [need.alias for need in (layout.grade, *known)])
    if ends.is_empty():
        raise InputError("No row is usable: the table is empty, or is so once it is filtered.")
    for need in known:
        if (mixed := ends.filter(pl.col(need.alias) != pl.col(f"least_{need.alias}"))).height:
            raise InputError(
                f"Column {need.name!r} must have one value for each query, but varies in "
                f"{listed(mixed.head(6).select(layout.keys).rows())}. If it tells queries apart, add "
                "it to query."
            )

    def formulas(model: int, ranks: Ranks) -> Outputs:
        values = {f"value{model}_{each.order}": each.request.apply(ranks) for each in asked}
        return {f"results{model}": ranks.results, **values}

    tie_break = layout.item.alias if layout.item and ties_by_item else None
    if tie_break and items.schema[tie_break] != pl.String:
        items = items.derived(lambda column: {tie_break: text(column(tie_break))})
    every_judged = any(each.request.metric.name == "judged" for each in asked)
    found = ends.drop(pl.selectors.starts_with("least_"))
    for model, score in scores.items():
        ranked = Ranked(tuple(layout.keys), layout.grade.alias, score, tie_break, every_judged)
        found = found.hstack(items.reduce_ranks(ranked, partial(formulas, model)))
    return found
