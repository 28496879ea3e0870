"""Metrics of the four confusion counts. Each works at every cut."""

from polars_imb.metrics.algebra import Value, ratio, sqrt
from polars_imb.metrics.registry import BOTH_CLASSES, NON_NEGATIVE, SIGNED, metric
from polars_imb.metrics.statistics import Confusion, Price

_NO_POSITIVES_EITHER_WAY = "no positives, and nothing is flagged"


@metric("confusion", "higher", NON_NEGATIVE)
def tp(c: Confusion) -> Value:
    """True positives: the weight of flagged positives."""
    return c.tp


@metric("confusion", "lower", NON_NEGATIVE)
def fp(c: Confusion) -> Value:
    """False positives: the weight of flagged negatives."""
    return c.fp


@metric("confusion", "lower", NON_NEGATIVE)
def fn(c: Confusion) -> Value:
    """False negatives: the weight of missed positives."""
    return c.fn


@metric("confusion", "higher", NON_NEGATIVE)
def tn(c: Confusion) -> Value:
    """True negatives: the weight of negatives that are not flagged."""
    return c.tn


@metric("confusion", "higher", analytic="wilson")
def accuracy(c: Confusion) -> Value:
    """The share of rows decided rightly. With rare positives, flagging nothing scores high."""
    return ratio(c.tp + c.tn, c.total)


@metric("confusion", "higher", undefined="nothing is flagged", analytic="wilson")
def precision(c: Confusion) -> Value:
    """The share of flagged rows that are positive."""
    return ratio(c.tp, c.flagged)


@metric("confusion", "higher", undefined="no positives", analytic="wilson")
def recall(c: Confusion) -> Value:
    """The share of positives that are flagged."""
    return ratio(c.tp, c.positives)


@metric("confusion", "higher", undefined="no negatives", analytic="wilson")
def specificity(c: Confusion) -> Value:
    """The share of negatives that are not flagged."""
    return ratio(c.tn, c.negatives)


@metric("confusion", "lower", undefined="no negatives", analytic="wilson")
def fpr(c: Confusion) -> Value:
    """False positive rate: the share of negatives that are flagged."""
    return ratio(c.fp, c.negatives)


@metric("confusion", "lower", undefined="no positives", analytic="wilson")
def fnr(c: Confusion) -> Value:
    """False negative rate: the share of positives that are missed."""
    return ratio(c.fn, c.positives)


@metric("confusion", "higher", undefined="everything is flagged", analytic="wilson")
def npv(c: Confusion) -> Value:
    """Negative predictive value: the share of unflagged rows that are negative."""
    return ratio(c.tn, c.passed)


@metric("confusion", "higher", undefined=_NO_POSITIVES_EITHER_WAY)
def f1(c: Confusion) -> Value:
    """The harmonic mean of precision and recall."""
    return fbeta(c, beta=1)


@metric("confusion", "higher", undefined=_NO_POSITIVES_EITHER_WAY)
def fbeta(c: Confusion, *, beta: Value) -> Value:
    """Like F1, with recall counting `beta` times as much as precision."""
    return ratio(c.tp + c.tp * beta * beta, c.positives * beta * beta + c.flagged)


@metric("confusion", "higher", undefined=_NO_POSITIVES_EITHER_WAY, analytic="wilson")
def jaccard(c: Confusion) -> Value:
    """Of the rows that are positive or flagged, the share that are both."""
    return ratio(c.tp, c.tp + c.fp + c.fn)


@metric("confusion", "higher", undefined=BOTH_CLASSES)
def balanced_accuracy(c: Confusion) -> Value:
    """The mean of recall and specificity."""
    return (recall(c) + specificity(c)) / 2


@metric("confusion", "higher", SIGNED, undefined="needs both classes, and both flagged and unflagged rows")
def mcc(c: Confusion) -> Value:
    """Matthews' correlation between flags and labels."""
    return ratio(c.tp * c.tn - c.fp * c.fn, sqrt(c.flagged * c.passed * (c.positives * c.negatives)))


@metric("confusion", "higher", undefined=BOTH_CLASSES)
def g_mean(c: Confusion) -> Value:
    """The geometric mean of recall and specificity."""
    return sqrt(recall(c) * specificity(c))


@metric("confusion", "higher", SIGNED, undefined="labels and flags are all of one class")
def kappa(c: Confusion) -> Value:
    """Cohen's kappa: agreement between flags and labels beyond chance."""
    return ratio(2 * (c.tp * c.tn - c.fp * c.fn), c.flagged * c.negatives + c.positives * c.passed)


@metric("confusion", "higher", SIGNED, undefined=BOTH_CLASSES)
def youden_j(c: Confusion) -> Value:
    """Youden's J: recall minus the false positive rate."""
    return recall(c) - fpr(c)


@metric("confusion", "higher", NON_NEGATIVE, undefined="no positives, or nothing is flagged")
def lift(c: Confusion) -> Value:
    """Precision as a multiple of prevalence."""
    return ratio(c.tp * c.total, c.flagged * c.positives)


@metric("confusion", "higher", NON_NEGATIVE, undefined="no false positives, or no false negatives")
def diagnostic_odds_ratio(c: Confusion) -> Value:
    """The odds that a positive is flagged, over the odds that a negative is."""
    return ratio(c.tp * c.tn, c.fp * c.fn)


@metric("confusion", None, analytic="wilson")
def flag_rate(c: Confusion) -> Value:
    """The share of rows that are flagged."""
    return ratio(c.flagged, c.total)


@metric("confusion", "lower", NON_NEGATIVE, analytic="t")
def cost(c: Confusion, *, fp: Value, fn: Value, tp: Value = 0.0) -> Value:
    """The mean cost of a row, when a false positive costs `fp`, a false negative `fn` and a true positive
    `tp`. Each is a number, or a column."""
    return ratio(total_cost(c, fp=fp, fn=fn, tp=tp), c.total)


@metric("confusion", "lower", NON_NEGATIVE)
def total_cost(c: Confusion, *, fp: Value, fn: Value, tp: Value = 0.0) -> Value:
    """The cost of all rows together."""

    def priced(count: Value, price: Value, side: int) -> Value:
        return c.worth[price][side] if isinstance(price, Price) else count * price

    return priced(c.fp, fp, 0) + priced(c.fn, fn, 1) + priced(c.tp, tp, 0)


@metric("confusion", "higher", undefined="the positives have no amount")
def amount_recall(c: Confusion, *, amount: Price) -> Value:
    """The share of the positives' `amount` that is flagged."""
    caught, missed = c.worth[amount]
    return ratio(caught, caught + missed)
