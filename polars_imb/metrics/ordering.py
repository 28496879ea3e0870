"""Metrics of how well scores order the rows, over all thresholds."""

from polars_imb.metrics.algebra import Value, absolute, at_least, clip, coalesce, only_if, ratio, where
from polars_imb.metrics.registry import BOTH_CLASSES, SIGNED, metric
from polars_imb.metrics.statistics import Tally


@metric("positive_cells", "higher", undefined=BOTH_CLASSES, analytic="delong")
def roc_auc(t: Tally, *, max_fpr: Value = 1.0, raw: Value = False) -> Value:
    """The chance that a positive outscores a negative; a tie counts half. With `max_fpr`, the area up to
    that false positive rate, standardised so that chance is 0.5, unless `raw`."""
    if isinstance(max_fpr, int | float) and max_fpr == 1:
        rank_sum = t.table.reduce("rank_sum", "sum", t.pos * (t.all_neg - t.neg_above + t.neg / 2))
        return ratio(rank_sum, t.table.reduce("pairs", "max", t.all_pos * t.all_neg))
    # Recall climbs evenly across a cell's tied negatives, and keeps that height until the limit.
    limit = t.all_neg * max_fpr
    climbed = t.table.column("climbed", clip(limit - (t.neg_above - t.neg), 0.0, t.neg))
    width = coalesce(ratio(climbed * climbed / 2, t.neg), 0.0) + at_least(limit - t.neg_above, 0.0)
    area = ratio(
        t.table.reduce("area", "sum", t.pos * width), t.table.reduce("pairs", "max", t.all_pos * t.all_neg)
    )
    chance = max_fpr * max_fpr / 2
    return where(raw, area, (1 + (area - chance) / (max_fpr - chance)) / 2)


@metric("positive_cells", "higher", SIGNED, undefined=BOTH_CLASSES, analytic="delong")
def gini(t: Tally) -> Value:
    """Twice the ROC-AUC, minus one."""
    return 2 * roc_auc(t) - 1


@metric("positive_cells", "higher", undefined="no positives")
def average_precision(t: Tally) -> Value:
    """The mean, over positives, of the precision at their score. Chance gives the prevalence."""
    steps = only_if(t.pos > 0, t.pos * t.pos_above / (t.pos_above + t.neg_above))
    return ratio(t.table.reduce("precision_sum", "sum", steps), t.table.reduce("pos_total", "max", t.all_pos))


@metric("tally", "higher", undefined=BOTH_CLASSES)
def ks(t: Tally) -> Value:
    """Kolmogorov-Smirnov: the widest gap between the two classes' score distributions."""
    gap = absolute(ratio(t.pos_above, t.all_pos) - ratio(t.neg_above, t.all_neg))
    return t.table.reduce("widest_gap", "max", gap)
