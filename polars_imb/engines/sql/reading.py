"""Stored columns as the reductions read them: null where a value is missing."""

from collections.abc import Mapping, Sequence

lazy import polars as pl

from polars_imb.engines.protocol import Classes, Reading, Scores
from polars_imb.engines.sql import reductions
from polars_imb.engines.sql.query import Query, same, select
from polars_imb.metrics.algebra import double, without_nan
from polars_imb.metrics.sql_value import Sql, literal


def add_rows(
    query: Query, source: str, reading: Reading, label: str, models: Mapping[str, str], by: Sequence[str]
) -> tuple[str, str]:
    """Two steps: the usable rows, and the segments with their counts. `label` and `models` are SQL."""
    mass = number(reading.weight) if reading.weight else str(double(Sql("1")))
    needed = {"is_positive": label, "mass": mass, **models}
    for (price, column), name in zip(reading.prices.items(), reading.worths, strict=True):
        needed[name] = (
            f"CASE WHEN {label} = {literal(price.positive)} THEN {mass} * {number(column)} ELSE 0 END"
        )
    needed |= {"identity": reading.identity} if reading.identity else {}
    carried = [*dict.fromkeys([*reading.strata, *by, *reading.values])]
    carried += [f"{reading.cluster} AS cluster"] if reading.cluster else []
    read = query.add(
        "read", select([*carried, *(f"{sql} AS {name}" for name, sql in needed.items())], source)
    )
    complete = " AND ".join(f"{name} IS NOT NULL" for name in needed)
    rows = query.add("marked", select(["*", f"{complete} AS usable", *reductions.CLASS_MASSES], read))
    numbered = [f"row_number() OVER (ORDER BY {', '.join(by)}) - 1 AS segment"] if by else []
    segments = query.add("segments", select([*by, *numbered, *reductions.COUNTS], rows, group=by))
    if by:
        rows = query.add(
            "numbered", select(["r.*", "segment"], f"{rows} r JOIN {segments} s ON {' AND '.join(same(by))}")
        )
    return query.add("rows", select(["*"], rows, where="usable AND mass > 0")), segments


def read_model(model: Scores | Classes, schema: Mapping[str, pl.DataType]) -> str:
    if isinstance(model, Classes):
        return f"CAST({is_positive(model)} AS INTEGER)"
    dtype, sign = schema[model.column], "-" if model.negated else ""
    if dtype == pl.UInt64 and not model.negated:
        return model.column
    if dtype.is_integer() or dtype == pl.Boolean:
        return f"{sign}CAST({model.column} AS BIGINT)"
    return sign + number(model.column)


def is_positive(classes: Classes) -> str:
    # As text, which SQL converts to the column's own type.
    branches = [
        f"WHEN {classes.column} IN "
        f"({', '.join(str(literal(str(value))) for value in values) or 'NULL'}) THEN {answer}"
        for values, answer in ((classes.positive, "true"), (classes.negative, "false"))
    ]
    return f"CASE {' '.join(branches)} END"


def number(column: str) -> str:
    return str(without_nan(double(Sql(column))))
