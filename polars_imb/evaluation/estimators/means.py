"""Metrics that read only sums over rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

lazy import numpy as np

from polars_imb.engines.blocks import Dealing
from polars_imb.engines.protocol import Outputs, Reading, View, by_segment
from polars_imb.evaluation.estimates import (
    Baselines,
    Estimate,
    Estimates,
    counts_of,
    intervals_from,
    lines_of,
    why_missing,
)
from polars_imb.evaluation.estimators.tallies import is_misfit
from polars_imb.evaluation.study import Asked, Study
from polars_imb.intervals.draws import segment_seeds
from polars_imb.intervals.means import Formula, mean_replicates, mean_spreads
from polars_imb.intervals.methods import Interval
from polars_imb.metrics.algebra import Value, double
from polars_imb.metrics.statistics import Records

# For a metric's name: a note, and whether it applies to a model.
type Warnings = Mapping[str, tuple[str, Callable[[int, Records], Value]]]


def estimate_means(
    study: Study,
    view: View,
    reading: Reading,
    asked: Sequence[Asked],
    models: Sequence[int],
    formula: Callable[[int, Asked], Formula],
    warnings: Warnings = frozendict(),
) -> Estimates:
    def outputs(rows: Records) -> Outputs:
        columns = {}
        for model in models:
            for each in asked:
                columns[f"estimate{model}_{each.order}"] = formula(model, each)(rows)
                if warning := warnings.get(each.request.metric.name):
                    columns[f"warning{model}_{each.order}"] = double(warning[1](model, rows))
        return columns

    table, counts, found = (
        by_segment(view.reduce_records(outputs), view.counts.height),
        counts_of(view, reading),
        [],
    )
    for each in asked:
        values = np.array([[table[f"estimate{model}_{each.order}"].to_numpy()] for model in models])
        notes = why_missing(each, values, view)
        if warning := warnings.get(each.request.metric.name):
            applies = [table[f"warning{model}_{each.order}"].to_numpy() > 0 for model in models]
            notes.append((np.any(applies, axis=0), warning[0]))
        found.append(Estimate(each, values, counts, notes))
    found = [each for each in found if not is_misfit(study, each)]

    resampled = [each for each in found if not each.asked.request.metric.no_interval]
    lines, by_model = (
        lines_of(resampled),
        [[formula(model, each.asked) for each in resampled] for model in models],
    )
    of_resampled = intervals_from(
        view,
        reading,
        lines,
        study.settings,
        lambda settings: mean_replicates(
            view, Dealing(seeds=segment_seeds(settings.seed, view.keys)), by_model, lines, settings
        ),
        lambda: mean_spreads(view, by_model, lines.requests),
    )
    estimates = Estimates(view.keys, found, None)
    if of_resampled is None:
        return estimates

    def intervals(baselines: Baselines) -> list[Interval | None]:
        made = iter(of_resampled(baselines))
        return [next(made) if not each.asked.request.metric.no_interval else None for each in found]

    return replace(estimates, intervals=intervals)
