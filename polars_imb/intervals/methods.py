"""From replicates or a standard error to an interval's ends. Every function works on arrays of metrics."""

from dataclasses import dataclass
from typing import Literal

lazy import numpy as np
lazy import scipy.special
lazy from numpy.typing import NDArray

from polars_imb.metrics.arrays import Floats

type Method = Literal["auto", "percentile", "bca", "analytic"]

# What the result's `method` column can say. Intervals carry a position in this list.
NAMES = (
    "bootstrap_logit", "bootstrap_log", "bootstrap_se", "score", "percentile", "bca",
    "delong", "delong_logit", "wilson", "t",
)  # fmt: skip
_ROUNDING = 1e-10


@dataclass(frozen=True)
class Interval:
    lower: Floats
    upper: Floats
    method: Floats
    error: Floats  # the standard error
    freedom: Floats  # its degrees of freedom

    @classmethod
    def of(
        cls, ends: tuple[Floats, Floats], method: str | Floats, error: Floats, freedom: float | Floats
    ) -> Interval:
        code = NAMES.index(method) if isinstance(method, str) else method
        return cls(*np.array(np.broadcast_arrays(*ends, code, error, freedom), np.float64))

    @classmethod
    def unknown(cls, *shape: int) -> Interval:
        return cls(*np.full((5, *shape), np.nan))

    def stacked(self) -> Floats:
        return np.array([self.lower, self.upper, self.method, self.error, self.freedom])

    def unless(self, condition: NDArray[np.bool], other: Interval) -> Interval:
        return Interval(*np.where(condition, other.stacked(), self.stacked()))


def critical(confidence: float, freedom: float | Floats = float("inf")) -> Floats:
    """The two-sided quantile of Student's t."""
    distinct, back = np.unique(freedom, return_inverse=True)
    return np.asarray(scipy.special.stdtrit(np.maximum(distinct, 1), (1 + confidence) / 2)[back])


def p_value(difference: Floats, error: Floats, freedom: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = np.where((difference == 0) & (error == 0), 0, np.abs(difference) / error)
    return np.asarray(2 * scipy.special.stdtr(np.maximum(freedom, 1), -statistic))


def is_flat(error: Floats, estimate: Floats) -> NDArray[np.bool]:
    """Whether a standard error is unknown, or nothing but rounding."""
    return ~(error > _ROUNDING * np.maximum(np.abs(estimate), 1e-5))


def symmetric(
    estimate: Floats, error: Floats, freedom: float | Floats, confidence: float
) -> tuple[Floats, Floats]:
    margin = critical(confidence, freedom) * error
    return estimate - margin, estimate + margin


def combined(first: Interval, second: Interval) -> tuple[Floats, Floats]:
    """The standard error of a difference of independent estimates, and Welch's degrees of freedom."""
    a, b = first.error**2, second.error**2
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt(a + b), np.where(
            a + b > 0, (a + b) ** 2 / (a**2 / first.freedom + b**2 / second.freedom), 1
        )


def within_range(estimate: Floats, margin: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Symmetric on the scale that suits the range: logit between two ends, log beside one, else plain."""
    if (mirrored := np.isinf(low) & np.isfinite(high)).any():
        side = np.where(mirrored, -1, 1)
        first, second = within_range(side * estimate, margin, *np.sort([side * low, side * high], axis=0))
        return np.where(mirrored, -second, first), np.where(mirrored, -first, second)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        above, room = estimate - low, np.where(np.isfinite(high), (high - estimate) / (high - low), 1)
        ends = []
        for sign in (-1, 1):
            factor = np.exp(np.clip(sign * margin / (above * room), -300, 300))
            stretched = low + above * factor / (room + (1 - room) * factor)
            ends.append(np.where(np.isfinite(low), stretched, estimate + sign * margin))
    return ends[0], ends[1]


def percentile(values: Floats, confidence: float) -> tuple[Floats, Floats]:
    tail = np.full(len(values), (1 - confidence) / 2)
    return _quantiles(values, tail, 1 - tail)


def bca(
    values: Floats, estimate: Floats, squares: Floats, cubes: Floats, confidence: float
) -> tuple[Floats, Floats]:
    """Efron's bias-corrected and accelerated ends, from the sums of squared and cubed influences."""
    known = np.maximum(np.isfinite(values).sum(axis=1), 1)
    gap, slack = values - estimate[:, None], _ROUNDING * np.abs(estimate[:, None])
    below = ((gap < -slack).sum(axis=1) + (gap <= slack).sum(axis=1)) / 2
    bias = scipy.special.ndtri(np.clip(below, 0.5, known - 0.5) / known)
    acceleration = cubes / (6 * np.maximum(squares, 1e-150) ** 1.5)
    shifted = (bias + sign * critical(confidence) for sign in (-1, 1))
    low, high = (scipy.special.ndtr(bias + z / np.maximum(1 - acceleration * z, 1e-9)) for z in shifted)
    return _quantiles(values, low, high)


def _quantiles(values: Floats, *shares: Floats) -> tuple[Floats, Floats]:
    ordered, rows = np.sort(values, axis=1), np.arange(len(values))
    last = np.maximum((~np.isnan(values)).sum(axis=1) - 1, 0)
    ends = []
    for share in shares:
        whole, part = np.divmod(np.nan_to_num(share) * last, 1)
        left, right = (ordered[rows, np.minimum(whole.astype(int) + step, last)] for step in (0, 1))
        ends.append(left + part * (right - left))
    return ends[0], ends[1]
