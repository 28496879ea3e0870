"""Chooses a threshold on some rows, and judges it on others."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

lazy import numpy as np
lazy import polars as pl

from polars_imb.decisions.options import ThresholdOptions
from polars_imb.engines.sources.kinds import Source
from polars_imb.errors import InputError
from polars_imb.evaluation.options import Options, taking
lazy from polars_imb.decisions.tables import matched, score_names
lazy from polars_imb.evaluation import result
lazy from polars_imb.evaluation.estimates import Estimates, Evaluator
lazy from polars_imb.evaluation.evaluate import table_of
lazy from polars_imb.evaluation.scored import Scored
lazy from polars_imb.evaluation.study import Study, names
lazy from polars_imb.evaluation.tasks.binary import BinaryTask
lazy from polars_imb.metrics.request import checked_number

_REPORTED = ("precision", "recall", "flag_rate")


def break_even(*, fp: float, fn: float) -> float:
    """The probability above which flagging costs less than passing, if the probabilities are calibrated."""
    fp, fn = checked_number("fp", fp), checked_number("fn", fn)
    if not fp + fn:
        raise InputError("With fp and fn both 0, every threshold costs the same.")
    return fp / (fp + fn)


@taking(ThresholdOptions)
def choose_threshold(source: Source, options: ThresholdOptions) -> pl.DataFrame:
    """Finds each segment's and model's `threshold` for the goal, and evaluates it as `evaluate` would.

    The metrics are those of `report_on` or `report_where`. Without either, they flatter the threshold.
    """
    choosing = Study(Options.sharing(options, metrics=[options.goal], interval=None))
    score_names(choosing)
    task = BinaryTask(choosing, source)
    if task.asked[0].request.cut is None:
        raise InputError(
            f"The goal {options.goal!r} has no cut. Write one such as f1@best or recall@precision=0.9."
        )
    default = [options.goal.partition("@")[0].strip(), *_REPORTED, *["amount_recall"] * bool(options.amount)]
    metrics = names("metrics", options.metrics) or [*dict.fromkeys(default)]
    held_out = options.report_on is not None or options.report_where is not None
    where = options.report_where if held_out else options.where
    judging = Study(Options.sharing(options, metrics=metrics, where=where, threshold=1))
    judge = BinaryTask(judging, source)
    for each in (each for each in judge.asked if "@" in each.spelling or not each.request.reads_decisions):
        raise InputError(
            "Only metrics of the confusion counts, without a cut, judge a threshold. "
            f"{each.spelling!r} is not one."
        )

    with task.open() as evaluator:
        chosen = {
            (model, tuple(grouping)): _chosen(*evaluator.estimates([model], grouping))
            for grouping in choosing.groupings
            for model in range(len(task.models))
        }
    with Scored.open(judging, source if options.report_on is None else options.report_on) as opened:

        def estimates(models: Sequence[int], grouping: Sequence[str]) -> Iterator[Estimates]:
            known = matched(chosen[models[0], tuple(grouping)], opened)
            for part, asked in judge.parts.items():
                table = judge.read(opened, part, models, grouping)
                yield _annotated(
                    judge.estimate(_flagged(table, known), part, asked), known, held_out=held_out
                )

        evaluator = Evaluator(estimates, opened.untyped)
        return result.joined(
            [table_of(judging.options, evaluator, task.models, by) for by in judging.groupings]
        )


def _chosen(found: Estimates) -> pl.DataFrame:
    [goal] = found.each
    assert goal.threshold is not None
    if np.isnan(goal.threshold).all():
        reasons = "; ".join(text for where, text in goal.notes if where.any())
        raise InputError(f"No threshold was found for {goal.asked.spelling}: {reasons}.")
    return pl.DataFrame([*found.keys, pl.Series("threshold", goal.threshold[0])])


def _flagged(table: Scored, known: pl.DataFrame) -> Scored:
    return table.at_thresholds(known.drop("threshold"), known["threshold"].to_numpy())


def _annotated(found: Estimates, known: pl.DataFrame, *, held_out: bool) -> Estimates:
    if found.keys.width:
        known = found.keys.join(known, found.keys.columns, "left", nulls_equal=True, maintain_order="left")
    threshold = known["threshold"].to_numpy()
    none = np.isnan(threshold)
    own = [
        (none, "no threshold was found for this segment"),
        (~none & (not held_out), "cut chosen on these rows"),
    ]
    each = [
        replace(one, threshold=threshold, notes=[*own, *((where & ~none, text) for where, text in one.notes)])
        for one in found.each
    ]
    return replace(found, each=each)
