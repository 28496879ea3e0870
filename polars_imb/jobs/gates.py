"""Whether results meet the limits that a job fixes beforehand."""

import datetime
import math
from collections.abc import Sequence

import polars as pl

from polars_imb.errors import InputError, listed
from polars_imb.jobs.file import Gate
from polars_imb.presentation.cells import FAILED, PASSED, TOO_LITTLE


def described(gate: Gate) -> str:
    end = {"estimate": "", "lower": "the lower end of ", "upper": "the upper end of "}[gate.on]
    against = {None: "", "baseline": " minus the baseline's", "earlier": " minus that of earlier runs"}[
        gate.against
    ]
    limits = [
        f"{word} {limit:g}"
        for word, limit in (("at least", gate.at_least), ("at most", gate.at_most))
        if limit is not None
    ]
    each = f", for each {' and '.join(gate.grouping)}" if gate.grouping else ""
    return f"{end}{gate.metric}{against} is {' and '.join(limits)}{each}"


def judge(
    gate: Gate,
    grouping: Sequence[str],
    results: pl.DataFrame,
    earlier: pl.DataFrame | None,
    empty_periods: Sequence[datetime.date],
) -> pl.DataFrame:
    """A row for each segment and model. `results` and `earlier` are in the history's form."""
    rows = results.filter(
        kind="comparison" if gate.against == "baseline" else "estimate",
        grouping=",".join(grouping),
        metric=gate.metric,
    )
    for column, wanted in (("model", gate.model), ("class", gate.class_)):
        if wanted is not None:
            if wanted not in rows[column]:
                raise InputError(
                    f"The gate on {gate.metric} names the {column} {wanted!r}, but there are only "
                    f"{listed(rows[column].unique().sort())}."
                )
            rows = rows.filter(pl.col(column) == wanted)
    value = pl.col("difference" if (gate.against, gate.on) == ("baseline", "estimate") else gate.on)
    if gate.against == "earlier":
        assert earlier is not None
        same = ["grouping", "segment", "model", "metric", "class"]
        latest = pl.col("estimate").sort_by("as_of").drop_nulls().tail(gate.runs)
        before = earlier.group_by(same).agg(before=latest.mean(), runs=latest.len())
        rows = rows.join(before, same, "left", nulls_equal=True, maintain_order="left")
        value -= pl.when(pl.col("runs") == gate.runs).then("before")
    fewest = pl.min_horizontal("n", "baseline_n")
    lacking = (
        pl.when(fewest < gate.min_rows)
        .then(pl.format("{} rows", fewest))
        .when(pl.min_horizontal("positives", "baseline_positives").fill_null(0) < gate.min_positives)
        .then(pl.format("{} positives", pl.min_horizontal("positives", "baseline_positives").fill_null(0)))
        .when(pl.col(gate.on).is_null())
        .then(pl.coalesce("note", pl.lit("no interval")))
        .when(value.is_null())
        .then(
            pl.lit("too few earlier runs")
            if gate.against == "earlier"
            else pl.coalesce("note", pl.lit("undefined"))
        )
        .when(
            pl.lit(gate.on != "estimate")
            & (pl.col("upper") - pl.col("lower") <= 1e-10 * pl.col("upper").abs())
        )
        .then(pl.lit("the interval has no width"))
    )
    holds = value.is_between(
        -math.inf if gate.at_least is None else gate.at_least,
        math.inf if gate.at_most is None else gate.at_most,
    )
    status = (
        pl.when(lacking.is_not_null())
        .then(pl.lit(TOO_LITTLE))
        .when(holds)
        .then(pl.lit(PASSED))
        .otherwise(pl.lit(FAILED))
    )
    judged = rows.with_columns(
        kind=pl.lit("gate"),
        gate=pl.lit(gate.name or described(gate)),
        value=value,
        status=status,
        note=lacking,
    )
    # Nothing to judge is no pass.
    gaps: list[datetime.date | None] = [*empty_periods] if "period" in grouping else []
    unjudged = pl.DataFrame({"period": gaps or [None] * judged.is_empty()}, {"period": pl.Date}).with_columns(
        evaluation=pl.lit(results["evaluation"][0]),
        scope=pl.lit("window"),
        kind=pl.lit("gate"),
        gate=pl.lit(gate.name or described(gate)),
        status=pl.lit(TOO_LITTLE),
        note=pl.lit("no rows"),
    )
    return pl.concat([judged.drop("before", "runs", strict=False), unjudged], how="diagonal")
