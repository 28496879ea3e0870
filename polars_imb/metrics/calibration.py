"""Metrics of whether probabilities can be taken at their word."""

from dataclasses import dataclass
from functools import partial

from polars_imb.metrics.algebra import Value, absolute, at_least, clip, exp, log, only_if, ratio
from polars_imb.metrics.means import NOT_PROBABILITIES
from polars_imb.metrics.registry import NON_NEGATIVE, UNBOUNDED, metric
from polars_imb.metrics.statistics import Table, Weighted

_EPS = 1e-15
_NO_FIT = f"the classes' scores do not overlap, or {NOT_PROBABILITIES}"

_metric = partial(metric, needs="probability", undefined=NOT_PROBABILITIES)
_of_isotonic = partial(_metric, "isotonic", no_interval="resampling biases an isotonic fit")


def as_probability(score: Value) -> Value:
    return only_if((score >= 0) & (score <= 1), score)


def logit(score: Value) -> Value:
    return only_if((score >= 0) & (score <= 1), log(at_least(score, _EPS) / at_least(1 - score, _EPS)))


def sigmoid(log_odds: Value) -> Value:
    return only_if(absolute(log_odds) >= 0, 1 / (1 + exp(-clip(log_odds, -700.0, 700.0))))


@dataclass(frozen=True)
class Outcomes(Weighted):
    positive: Value  # 1 or 0
    score: Value
    intercept: Value  # of the segment's logistic fit of outcomes on log-odds
    slope: Value

    def refitted(self) -> tuple[Value, Value]:
        """One step of Newton's method, which leaves the fit as it is, and carries it to a replicate."""
        x = self.table.column("log_odds", logit(self.score))
        fitted = self.table.column("fitted", sigmoid(self.intercept + self.slope * x))
        miss, spread = self.positive - fitted, fitted * (1 - fitted)
        g0, g1 = self.mean("miss", miss), self.mean("miss_x", miss * x)
        h0, h1, h2 = (self.mean("spread", spread * each) for each in (1, x, x * x))
        determinant = h0 * h2 - h1 * h1
        return (
            self.mean("intercept", self.intercept) + ratio(h2 * g0 - h1 * g1, determinant),
            self.mean("slope", self.slope) + ratio(h0 * g1 - h1 * g0, determinant),
        )


@dataclass(frozen=True)
class Bins:
    table: Table
    pos: Value
    neg: Value
    expected: Value  # the sum of weight times probability


@dataclass(frozen=True)
class Isotonic:
    """Three Brier scores."""

    own: Value
    recalibrated: Value  # after isotonic regression
    of_prevalence: Value


@_metric("outcomes", None, NON_NEGATIVE, undefined=f"every score is 0, or {NOT_PROBABILITIES}")
def observed_expected(o: Outcomes) -> Value:
    """Positives over the sum of the probabilities. Above 1, the probabilities are too low."""
    return ratio(o.mean("observed", o.positive), o.mean("expected", as_probability(o.score)))


@_metric("outcomes", None, UNBOUNDED, undefined=_NO_FIT)
def calibration_slope(o: Outcomes) -> Value:
    """The slope of a logistic fit of outcomes on log-odds. Below 1, the probabilities are too extreme."""
    return o.refitted()[1]


@_metric("outcomes", None, UNBOUNDED, undefined=_NO_FIT)
def calibration_intercept(o: Outcomes) -> Value:
    """The intercept of that same fit, which is 0 for calibrated probabilities."""
    return o.refitted()[0]


@_metric("bins", "lower")
def ece(b: Bins, *, bins: Value = 10, strategy: Value = "quantile") -> Value:
    """Expected calibration error: the mean gap between rate and probability, over `quantile` or `uniform`
    bins. Noise alone keeps it above 0."""
    gaps = b.table.reduce("gaps", "sum", absolute(b.pos - b.expected))
    return ratio(gaps, b.table.reduce("total_mass", "sum", b.pos + b.neg))


@_of_isotonic("lower")
def miscalibration(b: Isotonic) -> Value:
    """The part of the Brier score that isotonic regression removes."""
    return at_least(b.own - b.recalibrated, 0.0)


@_of_isotonic("higher")
def discrimination(b: Isotonic) -> Value:
    """How far the recalibrated Brier score is below that of the prevalence."""
    return at_least(b.of_prevalence - b.recalibrated, 0.0)


@_of_isotonic(None)
def uncertainty(b: Isotonic) -> Value:
    """The Brier score of the prevalence. Brier is miscalibration - discrimination + uncertainty."""
    return b.of_prevalence
