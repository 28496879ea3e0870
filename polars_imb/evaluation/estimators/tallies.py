"""Metrics of two classes, with one reduction of the rows and one tally for each model."""

from collections.abc import Sequence
from dataclasses import replace

lazy import numpy as np
lazy import polars as pl

from polars_imb.engines.precision import narrowed
from polars_imb.engines.protocol import Classes, Engine, Outputs, Reading, Scores, View
from polars_imb.evaluation.estimates import (
    Estimate,
    Estimates,
    counts_of,
    intervals_from,
    lines_of,
    why_missing,
)
from polars_imb.evaluation.result import Phrases
from polars_imb.evaluation.study import Asked, Study
from polars_imb.intervals.analytic import binary_spreads
from polars_imb.intervals.binary import binary_replicates
from polars_imb.metrics.arrays import Floats
from polars_imb.metrics.cuts import Cut
from polars_imb.metrics.measure import measure
from polars_imb.metrics.request import Request
from polars_imb.metrics.statistics import Masses


def estimate_binary(
    study: Study, engine: Engine, view: View, reading: Reading, asked: Sequence[Asked]
) -> Estimates:
    by_model = as_read(engine, reading, [each.request for each in asked])
    values, cuts = reduce_models(view, by_model)
    counts = counts_of(view, reading)
    found = {
        number: Estimate(
            each,
            values[:, [number]],
            counts,
            notes(each, values[:, [number]], cuts[:, [number]], view, counts["positives"]),
            threshold(each.request, reading.models[0], cuts[0, [number]]),
        )
        for number, each in enumerate(asked)
    }
    kept = [number for number, each in found.items() if not is_misfit(study, each)]
    by_model, each = (
        [[model[number] for number in kept] for model in by_model],
        [found[number] for number in kept],
    )
    lines = lines_of(each)
    intervals = intervals_from(
        view,
        reading,
        lines,
        study.settings,
        lambda settings: binary_replicates(view, reading, by_model, lines, cuts[:, kept], settings),
        lambda: binary_spreads(view, by_model),
    )
    return Estimates(view.keys, each, intervals)


def is_misfit(study: Study, found: Estimate) -> bool:
    """The default set has the probability metrics only where the scores are probabilities."""
    if study.options.metrics is not None or found.asked.request.metric.needs != "probability":
        return False
    return bool(np.isnan(found.values[:, :, found.counts["total_weight"] > 0]).any())


def as_read(engine: Engine, reading: Reading, requests: Sequence[Request]) -> list[list[Request]]:
    """By model, with thresholds in the terms of the scores that the engine sees."""

    def one(request: Request, model: Scores | Classes) -> Request:
        if request.cut is None or request.cut.kind != "threshold" or isinstance(model, Classes):
            return request
        value = narrowed(request.cut.value, engine.schema[model.column])
        return replace(request, cut=Cut("threshold", -value if model.negated else value))

    return [[one(request, model) for request in requests] for model in reading.models]


def threshold(request: Request, model: Scores | Classes, chosen: Floats) -> Floats | None:
    """In the user's terms."""
    if request.cut is None:
        return None
    if request.cut.kind == "threshold":
        return np.full(chosen.shape, request.cut.value)
    return 0 - chosen if isinstance(model, Scores) and model.negated else chosen


def notes(asked: Asked, values: Floats, cuts: Floats, view: View, positives: Floats) -> Phrases:
    cut = asked.request.cut
    if cut is None or not cut.is_searched:
        return why_missing(asked, values, view)
    chosen = (~np.isnan(values).any(axis=0), "cut chosen on these rows")
    if cut.kind == "best":
        return [chosen, *why_missing(asked, values, view)]
    unmet = np.isnan(cuts).any(axis=0) & (view.counts["total_weight"].to_numpy() > 0)
    return [
        (unmet & (positives == 0), "no positives"),
        (unmet & (positives > 0), f"no threshold meets {cut.kind}={cut.value:g}"),
        chosen,
        *why_missing(asked, values, view, unmet),
    ]


def reduce_models(view: View, by_model: Sequence[Sequence[Request]]) -> Floats:
    """Estimates, and the thresholds that cuts chose: each by model, request and segment."""
    return np.stack([_reduce(view, model, each) for model, each in enumerate(by_model)], axis=1)


def _reduce(view: View, model: int, requests: Sequence[Request]) -> Floats:
    def outputs(chosen: dict[int, Request], statistics: Masses) -> Outputs:
        measured = dict(zip(chosen, measure(list(chosen.values()), statistics), strict=True))
        return {f"estimate{number}": each.estimate for number, each in measured.items()} | {
            f"threshold{number}": each.threshold
            for number, each in measured.items()
            if each.threshold is not None
        }

    of_rows = {number: each for number, each in enumerate(requests) if not each.reads_tally}
    of_tally = {number: each for number, each in enumerate(requests) if each.reads_tally}
    columns: dict[str, pl.Series] = {}
    if of_rows:
        columns |= view.reduce_rows(lambda rows, _: outputs(of_rows, rows[model])).to_dict()
    if of_tally:
        tops = list(dict.fromkeys(cut for each in of_tally.values() for cut in each.tops))
        only = all(each.metric.reads == "positive_cells" for each in of_tally.values())
        columns |= view.reduce_tally(
            model, lambda t: outputs(of_tally, t), tops, positive_cells=only
        ).to_dict()
    found = np.full((2, len(requests), view.counts.height), np.nan)
    for kind, name in enumerate(("estimate", "threshold")):
        for number in range(len(requests)):
            if (column := columns.get(f"{name}{number}")) is not None:
                found[kind, number] = column.to_numpy()
    return found
