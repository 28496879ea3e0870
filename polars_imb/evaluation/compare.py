"""Differences from a baseline: between models on the same rows, or between arms of separate rows."""

from collections.abc import Iterator, Mapping, Sequence

lazy import numpy as np
lazy import polars as pl

from polars_imb.errors import InputError, listed
from polars_imb.evaluation.options import CompareOptions, Sources, taking
lazy from polars_imb.engines.labels import word
lazy from polars_imb.engines.sources.names import typed_keys
lazy from polars_imb.evaluation import result
lazy from polars_imb.evaluation.estimates import (
    Baselines,
    Estimates,
    Evaluator,
    interval_notes,
    with_intervals,
)
lazy from polars_imb.evaluation.study import Study
lazy from polars_imb.evaluation.tasks import Task, task_of
lazy from polars_imb.intervals.methods import is_flat, p_value
lazy from polars_imb.metrics.arrays import Floats

COLUMNS = (
    "model", "baseline", "metric", "class", "estimate", "baseline_estimate", "difference", "lower", "upper",
    "p_value", "p_adjusted", "verdict", "method", "n", "baseline_n", "positives",
    "baseline_positives", "dropped", "note",
)  # fmt: skip


@taking(CompareOptions)
def compare(source: Sources, options: CompareOptions) -> pl.DataFrame:
    """Sets each model, or each arm, against a baseline: one row for each segment, model and metric.

    `difference` is model minus baseline, on the rows that both scored. `p_adjusted` is Holm's, over one
    metric's rows, and `verdict` follows it and the metric's direction.
    """
    study = Study(options, options.arm)
    task = task_of(study, source)
    if options.arm is None and len(task.models) < 2:
        raise InputError(
            "There is nothing to compare. Give two or more score or prediction columns, or an arm."
        )
    if options.arm is not None and len(task.models) > 1:
        raise InputError("With arm, give one score or prediction column: the arms are what is compared.")
    if any(options.arm in grouping for grouping in study.groupings):
        raise InputError(f"{options.arm!r} is the arm, so it cannot be in by as well.")
    with task.open() as evaluator:
        of_grouping = _of_models if options.arm is None else _of_arms
        tables = [of_grouping(task, options, evaluator, grouping) for grouping in study.groupings]
    directions = {each.spelling: each.request.metric.better for each in task.asked}
    return _judged(result.joined(tables), directions, 1 - options.confidence)


def _of_models(
    task: Task, options: CompareOptions, evaluator: Evaluator, grouping: Sequence[str]
) -> pl.DataFrame:
    names = task.models
    if options.baseline is not None and options.baseline not in names:
        raise InputError(f"baseline must be one of the models {listed(names)}, not {options.baseline!r}.")
    for each in (each for each in task.asked if each.request.metric.needs == "column"):
        raise InputError(f"{each.spelling} is the same for every model. Compare it between arms.")
    baseline = 0 if options.baseline is None else names.index(str(options.baseline))
    findings = {}
    for model in (model for model in range(len(names)) if model != baseline):
        for found in evaluator.estimates([baseline, model], grouping):
            for order, finding in _findings(options, found, None):
                findings[model, order] = {**finding, "model": names[model], "baseline": names[baseline]}
    return result.in_order(found.keys, evaluator.untyped, grouping, findings, COLUMNS)


def _of_arms(_: Task, options: CompareOptions, evaluator: Evaluator, grouping: Sequence[str]) -> pl.DataFrame:
    findings: dict[int, result.Finding] = {}
    for found in evaluator.estimates([0], [*grouping, str(options.arm)]):
        keys = typed_keys(found.keys, evaluator.untyped)
        arms = keys.to_series(keys.width - 1)
        baseline = _baseline_arm(arms, options)
        position = pl.col("at").filter(pl.col("is_baseline")).max()
        position = position.over(keys.columns[:-1]) if grouping else position
        marked = keys.with_columns(at=pl.int_range(pl.len()), is_baseline=arms.eq_missing(baseline))
        baselines = marked.with_columns(at=position.fill_null(-1))["at"].to_numpy()
        names = {
            "model": result.Texts(arms.cast(pl.String).to_list(), np.arange(len(arms))),
            "baseline": baseline.cast(pl.String).item(),
        }
        findings |= {order: {**finding, **names} for order, finding in _findings(options, found, baselines)}
    order = result.order_of(keys, evaluator.untyped)
    others = order[baselines[order] != order]
    return result.lay_out(keys, grouping, [findings[key] for key in sorted(findings)], COLUMNS, others)


def _baseline_arm(arms: pl.Series, options: CompareOptions) -> pl.Series:
    known = arms.drop_nulls().unique().sort()
    if len(known) < 2:
        raise InputError(
            f"Column {options.arm!r} must hold at least two arms, but holds {listed(known) or 'none'}."
        )
    if options.baseline is None:
        return known.head(1)
    wanted = pl.lit(str(options.baseline))
    for matches in (pl.first().cast(pl.String) == wanted, word(pl.first()) == word(wanted)):
        if len(chosen := known.to_frame().filter(matches).to_series()) == 1:
            return chosen
    raise InputError(f"baseline must be one of the arms {listed(known)}, not {options.baseline!r}.")


def _findings(
    options: CompareOptions, found: Estimates, baselines: Baselines
) -> Iterator[tuple[int, result.Finding]]:
    for one, interval in with_intervals(found, baselines):
        asked, value, notes, counts = one.asked, one.values[-1], [*one.notes], one.counts
        if baselines is None:
            if not asked.request.metric.reads_scores and options.metrics is None:
                continue  # prevalence is the same for both
            reference, of_baseline = one.values[0], counts
        else:
            reference = np.where(baselines < 0, np.nan, value[:, baselines])
            of_baseline = {
                name: np.where(baselines < 0, 0, each[..., baselines]) for name, each in counts.items()
            }
            notes.append((np.isnan(reference), "undefined for the baseline arm"))
        difference = value - reference
        p: Floats = difference * np.nan
        if interval is not None:
            # A difference without any spread is untested, not certain.
            flat = is_flat(interval.error, np.fmax(np.abs(value), np.abs(reference)))
            same = is_flat(np.abs(difference), value) & ~np.isnan(difference)
            p = np.where(
                flat, np.where(same, 1.0, np.nan), p_value(difference, interval.error, interval.freedom)
            )
        yield (
            asked.order,
            {
                "metric": asked.spelling,
                "class": result.Texts.by_line(one.classes),
                "estimate": value,
                "baseline_estimate": reference,
                "difference": difference,
                "p_value": p,
                "p_adjusted": p,
                "baseline_n": of_baseline["n"],
                "baseline_positives": of_baseline["positives"],
                "note": notes + interval_notes(found, one, interval, difference, options.interval),
                **result.interval_columns(interval, difference),
                **counts,
            },
        )


def _judged(table: pl.DataFrame, directions: Mapping[str, str | None], level: float) -> pl.DataFrame:
    p = pl.col("p_value")
    holm = (p * (p.count() - pl.int_range(pl.len()))).cum_max().clip(upper_bound=1)
    better = pl.col("metric").replace_strict(directions, return_dtype=pl.String)
    moved = pl.when(pl.col("difference") > 0).then(pl.lit("higher")).otherwise(pl.lit("lower"))
    verdict = (
        pl.when(pl.col("p_adjusted") >= level)
        .then(pl.lit("inconclusive"))
        .when(pl.col("p_adjusted").is_null())
        .then(None)
        .when(better.is_null())
        .then(moved)
        .when(moved == better)
        .then(pl.lit("better"))
        .otherwise(pl.lit("worse"))
    )
    judged = table.select("metric", "difference", "p_value").with_columns(
        p_adjusted=holm.over("metric", order_by="p_value", nulls_last=True)
    )
    return table.with_columns(judged.select("p_adjusted", verdict=verdict))
