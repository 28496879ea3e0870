"""Fits a calibrator."""

from dataclasses import replace

lazy import numpy as np
lazy import polars as pl

from polars_imb.decisions.calibrator import Calibrator, Fit
from polars_imb.decisions.options import CalibrationOptions
from polars_imb.decisions.tables import score_names
from polars_imb.engines.sources.opening import Source
from polars_imb.errors import InputError
from polars_imb.evaluation.estimators.calibration import by_tally
from polars_imb.evaluation.options import Options, taking
from polars_imb.evaluation.scored import Scored
from polars_imb.evaluation.study import Study
from polars_imb.metrics import fits
from polars_imb.metrics.arrays import Floats
from polars_imb.metrics.calibration import logit
from polars_imb.metrics.request import checked_choice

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

    def fit(score: Floats, pos: Floats, neg: Floats) -> Fit | None:
        if not (pos.any() and neg.any()):
            return None
        ends = sign * score[[0, -1]]
        if not np.isfinite(ends).all() or (
            options.method == "logit" and not 0 <= ends.min() <= ends.max() <= 1
        ):
            wanted = "probabilities" if options.method == "logit" else "finite scores"
            raise InputError(
                f"{options.method} needs {wanted}, but {scores[0]!r} runs from {ends.min()} to {ends.max()}."
            )
        if options.method == "isotonic":
            return _isotonic(sign * score, pos, neg)
        return _sigmoid(logit(sign * score) if options.method == "logit" else sign * score, pos, neg)

    with Scored.open(study, source) as opened:
        table = opened.of_scores(scores, study.groupings[0])
        if table.view.keys.height > MOST_SEGMENTS:
            raise InputError(
                f"A calibrator holds up to {MOST_SEGMENTS} segments, not {table.view.keys.height:,}."
            )
        found = by_tally(table, 0, fit, every_score=options.method != "isotonic")
        keys = table.view.keys.cast(pl.String).rows() or [()]
    if not (fitted := tuple(replace(each, segment=keys[at]) for at, each in found.items() if each)):
        raise InputError("Calibrating needs rows of both classes, and no segment has them.")
    return Calibrator(options.method, fitted, tuple(study.groupings[0]))


def _isotonic(score: Floats, pos: Floats, neg: Floats) -> Fit:
    rate = fits.isotonic(pos, neg)
    changes = rate[1:] != rate[:-1]
    corners = np.flatnonzero(np.append(True, changes) | np.append(changes, True))
    corners = corners[np.unique(score[corners], return_index=True)[1]]
    return Fit(scores=tuple(score[corners].tolist()), probabilities=tuple(rate[corners].tolist()))


def _sigmoid(x: Floats, pos: Floats, neg: Floats) -> Fit:
    # Platt's targets stop short of 0 and 1, so that a fit exists even where the classes do not overlap.
    high, low = (pos.sum() + 1) / (pos.sum() + 2), 1 / (neg.sum() + 2)
    intercept, slope = fits.logistic(x, pos * high + neg * low, pos + neg)
    return Fit(intercept=intercept, slope=slope)
