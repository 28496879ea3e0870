"""What each kind of curve shows, and which of its points are kept when it is thinned."""

import math

from polars_imb.metrics.algebra import Value, coalesce, floor, log, ratio
from polars_imb.metrics.statistics import TOLERANCE, Tally

CURVES = frozendict(
    roc=("fpr", "recall"),
    pr=("recall", "precision"),
    gains=("flag_rate", "recall", "lift"),
    cost=("flag_rate", "cost"),
    thresholds=("tp", "fp", "fn", "tn"),
)
# These begin by flagging nothing, at the threshold infinity.
FROM_NOTHING = frozenset({"roc", "gains", "cost"})
_FINEST = 1e6  # the top end is resolved down to this share of the rows


def is_kept(t: Tally, points: Value) -> Value:
    """At most `points` cells: both ends, and even steps along recall, the false positive rate, and the
    logarithm of the share flagged. So the curve moves by under 3 / `points` between them, except in a tie."""

    def step(pos: Value, neg: Value) -> Value:
        depth = log(1 + _FINEST * (pos + neg) / (t.all_pos + t.all_neg)) / math.log(1 + _FINEST)
        along = coalesce(ratio(pos, t.all_pos), 0.0) + coalesce(ratio(neg, t.all_neg), 0.0) + depth
        return floor(along / 3 * (points - 1) * (1 - 1e-9))

    through, moved = (
        t.pos_above + t.neg_above,
        step(t.pos_above, t.neg_above) > step(t.pos_above - t.pos, t.neg_above - t.neg),
    )
    return (
        moved
        | (through <= (t.pos + t.neg) * (1 + TOLERANCE))
        | (through >= (t.all_pos + t.all_neg) * (1 - TOLERANCE))
    )
