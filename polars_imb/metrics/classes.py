"""Metrics of many classes. A per-class metric is the binary formula, with one class against the rest."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

from polars_imb.metrics import confusion
from polars_imb.metrics.algebra import (
    Value,
    absolute,
    at_least,
    clip,
    double,
    equals,
    exp,
    log,
    only_if,
    ratio,
    sqrt,
    where,
)
from polars_imb.metrics.means import surprise
from polars_imb.metrics.registry import BY_TASK, METRICS, NON_NEGATIVE, SIGNED, metric
from polars_imb.metrics.statistics import Confusion, Table, rest

_PER_CLASS = ("precision", "recall", "specificity", "f1", "fbeta", "jaccard", "roc_auc", "average_precision")
_SUM_SLACK = 0.05  # room for probabilities that were rounded to two digits
_NOT_PROBABILITIES = "scores are not probabilities that sum to 1"

for _task in ("multiclass", "multilabel"):
    BY_TASK[_task].update({name: replace(METRICS[name], task=_task, per_class=True) for name in _PER_CLASS})

_of_matrix = partial(metric, "classes", "higher", task="multiclass")
_of_scores = partial(metric, "probabilities", task="multiclass", analytic="t")


@dataclass(frozen=True)
class ClassCounts:
    """A row for each class, of which those that do not occur may be left out."""

    table: Table
    actual: Value
    flagged: Value
    hit: Value
    total: Value  # the segment's weight
    classes: Value  # how many there are

    @property
    def each(self) -> Confusion:
        return confusion_of((self.actual, self.flagged, self.hit), self.total)

    @property
    def pooled(self) -> Confusion:
        sums = (self.sum(name, getattr(self, name)) for name in ("actual", "flagged", "hit"))
        return confusion_of(sums, self.table.reduce("cells", "max", self.total * self.classes))

    def sum(self, name: str, value: Value) -> Value:
        return self.table.reduce(f"all_{name}", "sum", value)


def confusion_of(sums: Iterable[Value], total: Value) -> Confusion:
    actual, flagged, hit = sums
    return Confusion(hit, rest(flagged, hit), rest(actual, hit), rest(total, actual + flagged - hit))


@dataclass(frozen=True)
class Probabilities:
    """One row's scores."""

    of_truth: Value
    sum_of: Callable[[Callable[[Value], Value]], Value]  # of a function of each class's score

    def if_valid(self, value: Value) -> Value:
        outside = self.sum_of(lambda p: double((p < 0) | (p > 1)))
        return only_if((outside < 1) & (absolute(self.sum_of(lambda p: p) - 1) <= _SUM_SLACK), value)


@_of_matrix(analytic="wilson")
def accuracy(m: ClassCounts) -> Value:
    """The share of rows whose class is predicted."""
    return confusion.recall(m.pooled)


@_of_matrix()
def balanced_accuracy(m: ClassCounts) -> Value:
    """The mean recall of the classes that occur."""
    return ratio(m.sum("recall", confusion.recall(m.each)), m.sum("present", double(m.actual > 0)))


@_of_matrix()
def g_mean(m: ClassCounts) -> Value:
    """The geometric mean of the recalls of the classes that occur."""
    logs = m.sum("log_recall", log(only_if(m.hit > 0, confusion.recall(m.each))))
    present = m.sum("present", double(m.actual > 0))
    return only_if(present > 0, where(m.sum("caught", double(m.hit > 0)) < present, 0.0, exp(logs / present)))


@_of_matrix(SIGNED, undefined="labels or predictions are all of one class")
def mcc(m: ClassCounts) -> Value:
    """Matthews' correlation between predictions and labels."""
    c = m.each
    spreads = m.sum("flag_spread", c.flagged * c.passed) * m.sum("label_spread", c.positives * c.negatives)
    return ratio(_covariance(m), sqrt(spreads))


@_of_matrix(SIGNED, undefined="labels and predictions are all of one class")
def kappa(m: ClassCounts) -> Value:
    """Cohen's kappa: agreement between predictions and labels beyond chance."""
    return ratio(_covariance(m), m.sum("chance_misses", m.each.positives * m.each.passed))


def _covariance(m: ClassCounts) -> Value:
    c = m.each
    return m.sum("covariance", c.tp * c.tn - c.fp * c.fn)


@_of_scores("higher")
def top_k_accuracy(p: Probabilities, *, k: Value) -> Value:
    """The share of rows whose class is among the `k` with the highest scores."""
    higher = p.sum_of(lambda score: double(score > p.of_truth))
    return clip((k - higher) / p.sum_of(lambda score: double(equals(score, p.of_truth))), 0.0, 1.0)


@_of_scores("lower", NON_NEGATIVE, undefined=_NOT_PROBABILITIES, needs="probability")
def log_loss(p: Probabilities, *, eps: Value = 1e-15) -> Value:
    """The mean of -ln(the probability given to the true class), which is clipped to [`eps`, 1 - `eps`]."""
    return p.if_valid(surprise(p.of_truth, eps))


@_of_scores("lower", (0.0, 2.0), undefined=_NOT_PROBABILITIES, needs="probability")
def brier(p: Probabilities) -> Value:
    """The mean, over rows, of the sum of squared distances between probabilities and outcomes."""
    return p.if_valid(at_least(p.sum_of(lambda score: score * score) - 2 * p.of_truth + 1, 0.0))


@metric("classes", "lower", task="multilabel", undefined="no row has a label")
def hamming_loss(m: ClassCounts, *, labels: Value = 0.0) -> Value:
    """The share of pairs of a row and a label that are decided wrongly. `labels` is how many labels there
    are; by default, as many as occur."""
    c = replace(m, classes=where(labels > 0, labels, m.classes)).pooled
    return ratio(c.fp + c.fn, c.total)


@metric("sample", "higher", task="multilabel", analytic="wilson")
def subset_accuracy(c: Confusion) -> Value:
    """The share of rows whose labels are all decided rightly."""
    return double(c.fp + c.fn < 0.5)
