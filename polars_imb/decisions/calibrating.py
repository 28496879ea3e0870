"""Fits a calibrator."""

from collections.abc import Callable
from dataclasses import replace

lazy import numpy as np
lazy import polars as pl

from polars_imb.decisions.options import CalibrationOptions
from polars_imb.engines.sources.kinds import Source
from polars_imb.errors import InputError
from polars_imb.evaluation.options import Options, taking
lazy from polars_imb.decisions.calibrator import Calibrator, Fit
lazy from polars_imb.decisions.tables import score_names
lazy from polars_imb.evaluation.estimators.calibration import by_tally
lazy from polars_imb.evaluation.estimators.logistic import Logistic
lazy from polars_imb.evaluation.scored import Scored
lazy from polars_imb.evaluation.study import Study
lazy from polars_imb.metrics import fits
lazy from polars_imb.metrics.algebra import Value, double
lazy from polars_imb.metrics.arrays import Floats
lazy from polars_imb.metrics.calibration import logit
lazy from polars_imb.metrics.request import checked_choice

MOST_SEGMENTS = 200


@taking(CalibrationOptions)
def calibrate(source: Source, options: CalibrationOptions) -> Calibrator:
    """Fits a map from scores to probabilities, on rows that the model was not trained on.

    With `by`, each segment that has both classes gets its own.
    """
    checked_choice("method", options.method, ("isotonic", "platt", "logit"))
    study = Study(Options.sharing(options, interval=None))
    scores, sign = score_names(study), 1 if options.higher_is_positive else -1
    if len(scores) > 1 or len(study.groupings) > 1:
        raise InputError("A calibrator is for one score column and one grouping.")

    with Scored.open(study, source) as opened:
        table = opened.of_scores(scores, study.groupings[0])
        if table.view.keys.height > MOST_SEGMENTS:
            raise InputError(
                f"A calibrator holds up to {MOST_SEGMENTS} segments, not {table.view.keys.height:,}."
            )
        _check_range(table, options.method, scores[0], sign)
        if options.method == "isotonic":
            found = by_tally(table, 0, lambda score, pos, neg: _isotonic(sign * score, pos, neg))
        else:
            found = _sigmoids(table, logit if options.method == "logit" else double, sign)
        keys = table.view.keys.cast(pl.String).rows() or [()]
    if not (fitted := tuple(replace(each, segment=keys[at]) for at, each in found.items() if each)):
        raise InputError("Calibrating needs rows of both classes, and no segment has them.")
    return Calibrator(options.method, fitted, tuple(study.groupings[0]))


def _check_range(table: Scored, method: str, name: str, sign: int) -> None:
    ends = sign * table.ends(0).to_numpy()
    low, high = np.nanmin(ends), np.nanmax(ends)
    if not np.isfinite([low, high]).all() or (method == "logit" and not 0 <= low <= high <= 1):
        wanted = "probabilities" if method == "logit" else "finite scores"
        raise InputError(f"{method} needs {wanted}, but {name!r} runs from {low} to {high}.")


def _isotonic(score: Floats, pos: Floats, neg: Floats) -> Fit | None:
    if not (pos.any() and neg.any()):
        return None
    rate = fits.isotonic(pos, neg)
    changes = rate[1:] != rate[:-1]
    corners = np.flatnonzero(np.append(True, changes) | np.append(changes, True))
    corners = corners[np.unique(score[corners], return_index=True)[1]]
    return Fit(scores=tuple(score[corners].tolist()), probabilities=tuple(rate[corners].tolist()))


def _sigmoids(table: Scored, scale: Callable[[Value], Value], sign: int) -> dict[int, Fit | None]:
    column = table.reading.models[0].column
    lines = Logistic(table.view, lambda rows: scale(sign * double(rows.column(column)))).of_platt_targets()
    return {
        segment: None if np.isnan(slope) else Fit(intercept=intercept, slope=slope)
        for segment, (intercept, slope) in enumerate(lines.T.tolist())
    }
