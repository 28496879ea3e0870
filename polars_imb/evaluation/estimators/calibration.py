"""Metrics of calibration: from sums, from bins, or from an isotonic fit."""

from collections.abc import Callable, Sequence

lazy import numpy as np

from polars_imb.engines.protocol import Outputs, by_segment
from polars_imb.evaluation.estimates import (
    Estimate,
    Estimates,
    counts_of,
    intervals_from,
    lines_of,
    why_missing,
)
from polars_imb.evaluation.estimators.logistic import Logistic
from polars_imb.evaluation.estimators.means import estimate_means
from polars_imb.evaluation.scored import Scored
from polars_imb.evaluation.study import Asked
from polars_imb.intervals.cells import Cells, cell_replicates, terms_in
from polars_imb.intervals.means import Formula
from polars_imb.metrics import fits
from polars_imb.metrics.algebra import Value, double
from polars_imb.metrics.arrays import Columns, Floats
from polars_imb.metrics.calibration import Bins, Isotonic, Outcomes, as_probability, logit
from polars_imb.metrics.means import brier
from polars_imb.metrics.statistics import Records


def by_tally[Found](
    table: Scored, model: int, fit: Callable[[Floats, Floats, Floats], Found]
) -> dict[int, Found]:
    """By the position of each segment that has rows: a fit to its cells' scores, positives and negatives."""
    cells = table.view.cells(
        model, lambda t: {"x": double(t.score), "y": t.pos, "z": t.neg}, every_score=False
    )
    score, pos, neg = (cells[name].to_numpy() for name in "xyz")
    runs = cells["segment"].rle().struct.unnest()
    ends = runs["len"].cum_sum()
    parts = {segment: slice(end - size, end) for (size, segment), end in zip(runs.rows(), ends, strict=True)}
    return {segment: fit(score[part], pos[part], neg[part]) for segment, part in parts.items()}


def _dense(table: Scored, found: dict[int, tuple[float, float]]) -> Floats:
    values = np.full((table.view.counts.height, 2), np.nan)
    values[[*found]] = [*found.values()]
    return values.T


def estimate_outcomes(table: Scored, asked: Sequence[Asked]) -> Estimates:
    models = range(len(table.reading.models))
    fitted = any(each.request.metric.name != "observed_expected" for each in asked)
    lines = [_line(table, model) for model in models if fitted]

    def formula(model: int, each: Asked) -> Formula:
        def of(rows: Records) -> Value:
            line = [*map(rows.given, lines[model])] if fitted else [None, None]
            read = double(rows.column("positive")), _score(table, model, rows)
            return each.request.apply(Outcomes(rows.table, rows.weight, *read, line[0], line[1]))

        return of

    return estimate_means(table.study, table.view, table.reading, asked, models, formula)


def _line(table: Scored, model: int) -> Floats:
    return Logistic(table.view, lambda rows: logit(_score(table, model, rows))).of_outcomes()


def _score(table: Scored, model: int, rows: Records) -> Value:
    return double(rows.column(table.reading.models[model].column))


def _briers(table: Scored, model: int) -> Floats:
    """Undefined where the scores are not probabilities."""

    def outputs(rows: Records) -> Outputs:
        return {
            "brier": rows.mean(
                "brier", brier(rows.column("positive"), as_probability(_score(table, model, rows)))
            )
        }

    return by_segment(table.view.reduce_records(outputs), table.view.counts.height)["brier"].to_numpy()


def estimate_isotonic(table: Scored, asked: Sequence[Asked]) -> Estimates:
    def briers(_: Floats, pos: Floats, neg: Floats) -> tuple[float, float]:
        rate, total = fits.isotonic(pos, neg), pos.sum() + neg.sum()
        return (pos @ (1 - rate) ** 2 + neg @ rate**2) / total, pos.sum() * neg.sum() / total**2

    by_model = []
    for model in range(len(table.reading.models)):
        own = _briers(table, model)
        others = _dense(table, by_tally(table, model, briers))
        by_model.append(Isotonic(own, *np.where(np.isnan(own), np.nan, others)))
    found = [
        _estimate(table, each, np.array([[each.request.apply(one)] for one in by_model])) for each in asked
    ]
    return Estimates(
        table.view.keys, found, (lambda _: [None] * len(found)) if table.study.settings else None
    )


def estimate_bins(table: Scored, asked: Sequence[Asked]) -> Estimates:
    """The metrics have the same bins."""
    given, models = asked[0].request.parameters, range(len(table.reading.models))
    count = int(given["bins"])
    binned = table.binned(table.view.keys, [table.edges(model, count, given["strategy"]) for model in models])

    def cells_of(model: int) -> Cells:
        return Cells(f"cell{model}", count, lambda rows: [rows.weight * _score(table, model, rows)])

    def formula(sums: Floats) -> Floats:
        return np.concatenate([each.request.apply(Bins(Columns(), *sums[:, :, 0])) for each in asked])

    values = []
    for model in models:
        found, sums = cells_of(model).sums(binned.view), np.zeros((3, count, 1, table.view.counts.height))
        sums[:, found["class"].to_numpy() % count, 0, found["segment"].to_numpy()] = terms_in(found)
        with np.errstate(invalid="ignore"):
            values.append(np.where(np.isnan(_briers(table, model)), np.nan, formula(sums)))
    each = [_estimate(table, one, np.array(values)[:, [at]]) for at, one in enumerate(asked)]
    lines = lines_of(each)
    intervals = intervals_from(
        binned.view,
        binned.reading,
        lines,
        table.study.settings,
        lambda settings: cell_replicates(binned.view, [*map(cells_of, models)], formula, lines, settings),
        dict,
    )
    return Estimates(table.view.keys, each, intervals)


def _estimate(table: Scored, asked: Asked, values: Floats) -> Estimate:
    return Estimate(
        asked, values, counts_of(table.view, table.reading), why_missing(asked, values, table.view)
    )
