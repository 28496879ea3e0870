"""Fits of outcomes on scores, from the cells of a tally."""

import functools
from typing import Any

lazy import numpy as np
lazy import scipy.optimize

from polars_imb.metrics.arrays import Floats

_COARSE = 4096  # cells for a first fit, after which all of them need only a pass or two
_SLICE = 1 << 13  # too short for BLAS to start its threads, which stall on a busy machine


def overlap(x: Floats, pos: Floats, neg: Floats) -> bool:
    """Unless the classes' scores overlap, the likelihood has no maximum."""
    hits, others = x[pos > 0], x[neg > 0]
    return bool(len(hits) and len(others) and hits.min() < others.max() and others.min() < hits.max())


def logistic(x: Floats, pos: Floats, mass: Floats) -> tuple[float, float]:
    """The intercept and the slope of most likelihood. `x` is sorted."""
    start, total = np.arange(0, len(x), -(-len(x) // _COARSE)), mass.sum()
    centre = float(x @ mass / total)
    x = x - centre
    scale = float(np.sqrt((x * mass) @ x / total))
    rate = pos.sum() / total
    found = np.array([np.log(rate / (1 - rate)), 0.0])
    if x[0] == x[-1]:
        return float(found[0]), 0.0
    x /= scale
    coarse_x, coarse_pos, coarse_mass = (np.add.reduceat(each, start) for each in (x * mass, pos, mass))
    # Joining cells can part the classes, and a trace of each in every cell keeps this first fit finite.
    blur = 1e-9 * coarse_mass
    found = _likeliest(coarse_x / coarse_mass, coarse_pos + blur, coarse_mass + 2 * blur, found)
    intercept, slope = _likeliest(x, pos, mass, found).tolist()
    return intercept - slope * centre / scale, slope / scale


def _likeliest(x: Floats, pos: Floats, mass: Floats, start: Floats) -> Floats:
    rarer = min(pos.sum(), mass.sum() - pos.sum())

    @functools.lru_cache(1)
    def sums(intercept: float, slope: float) -> Floats:
        found = np.zeros(6)
        for first in range(0, len(x), _SLICE):
            v, p, m = (each[first : first + _SLICE] for each in (x, pos, mass))
            z = intercept + slope * v
            small = np.exp(-np.abs(z))
            fitted = np.where(z > 0, 1, small) / (1 + small)
            miss, spread = m * fitted - p, m * small / (1 + small) ** 2
            loss = m @ (np.maximum(z, 0) + np.log1p(small)) - p @ z
            found += loss, miss.sum(), miss @ v, spread.sum(), spread @ v, (spread * v) @ v
        return found / rarer

    minimize: Any = scipy.optimize.minimize  # its stubs do not know this method's options
    fit = minimize(
        lambda at: sums(*at)[0],
        start,
        method="trust-ncg",
        jac=lambda at: sums(*at)[1:3],
        hess=lambda at: sums(*at)[[[3, 4], [4, 5]]],
        options={"gtol": 1e-7},
    )
    # The solver cannot see a gain this close to the end, but the gradient still shows the way.
    last = sums(*fit.x)
    return np.asarray(fit.x - np.linalg.lstsq(last[[[3, 4], [4, 5]]], last[1:3])[0])


def isotonic(pos: Floats, neg: Floats) -> Floats:
    """Each cell's rate, made to fall from the first cell to the last."""
    return np.asarray(
        scipy.optimize.isotonic_regression(pos / (pos + neg), weights=pos + neg, increasing=False).x
    )
