"""Fits of outcomes on scores."""

from collections.abc import Callable

lazy import numpy as np
lazy import scipy.optimize

from polars_imb.metrics.algebra import Value, absolute, at_least, exp, log, where
from polars_imb.metrics.arrays import Floats
from polars_imb.metrics.statistics import Weighted

_MOST_PASSES = 200
_LAST_STEP = 1e-5  # what is left after it is about its square


def logistic_sums(rows: Weighted, x: Value, target: Value, intercept: Value, slope: Value) -> list[Value]:
    """The loss, its two derivatives, and its three second derivatives."""
    column = rows.table.column
    x = column("x", x)
    z = column("z", intercept + slope * x)
    small = column("small", exp(-absolute(z)))
    share = column("share", 1 / (1 + small))
    miss = column("miss", rows.weight * (where(z > 0, share, small * share) - target))
    spread = column("spread", rows.weight * small * share * share)
    loss = rows.weight * (at_least(z, 0.0) - log(share) - target * z)
    return [
        rows.table.reduce("term", "sum", term)
        for term in (loss, miss, miss * x, spread, spread * x, spread * x * x)
    ]


def likeliest(sums_at: Callable[[Floats], Floats], start: Floats, least: Floats, step: Floats) -> Floats:
    """Newton's method for all segments at once, since each call of `sums_at` is a pass over the rows.

    Intercepts and slopes are 2 x segments, and NaN where there is no fit. A step that loses is halved.
    `least` is the loss at the start, and `step` is the first one to try.
    """
    found, at, is_open = np.full_like(start, np.nan), start, ~np.isnan(start).any(axis=0)
    for _ in range(_MOST_PASSES):
        if not is_open.any():
            break
        loss, g0, g1, h0, h1, h2 = sums_at(np.where(is_open, at + step, 0))
        with np.errstate(all="ignore"):
            g0, g1, mean, square = g0 / h0, g1 / h0, h1 / h0, h2 / h0
            turn = (mean * g0 - g1) / (square - mean * mean)
            full = np.array([-g0 - mean * turn, turn])
        gains = is_open & (loss <= least * (1 + 1e-9)) & np.isfinite(full).all(axis=0)
        at, least = np.where(gains, at + step, at), np.where(gains, loss, least)
        # Far from the fit the loss is nearly flat, and a full step would overshoot by orders of magnitude.
        reach = 4 + np.abs(at).max(axis=0)
        with np.errstate(all="ignore"):
            step = np.where(gains, full * np.minimum(1, reach / np.abs(full).max(axis=0)), step / 2)
        done = gains & (np.abs(step) <= _LAST_STEP * (1 + np.abs(at))).all(axis=0)
        found, is_open = np.where(done, at + step, found), is_open & ~done
    return found


def isotonic(pos: Floats, neg: Floats) -> Floats:
    """Each cell's rate, made to fall from the first cell to the last."""
    return np.asarray(
        scipy.optimize.isotonic_regression(pos / (pos + neg), weights=pos + neg, increasing=False).x
    )
