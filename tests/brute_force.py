"""The rules' definitions in exact fractions, sharing no code with the package."""

import math
from fractions import Fraction

FORMULAS = {
    "tp": lambda tp, fp, fn, tn: tp,
    "fp": lambda tp, fp, fn, tn: fp,
    "fn": lambda tp, fp, fn, tn: fn,
    "tn": lambda tp, fp, fn, tn: tn,
    "precision": lambda tp, fp, fn, tn: tp / (tp + fp),
    "recall": lambda tp, fp, fn, tn: tp / (tp + fn),
    "fpr": lambda tp, fp, fn, tn: fp / (fp + tn),
    "npv": lambda tp, fp, fn, tn: tn / (tn + fn),
    "f1": lambda tp, fp, fn, tn: 2 * tp / (2 * tp + fp + fn),
    "youden_j": lambda tp, fp, fn, tn: tp / (tp + fn) + tn / (tn + fp) - 1,
    "mcc": lambda tp, fp, fn, tn: (
        (tp * tn - fp * fn) / math.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
    ),
    "cost(fp=1,fn=7)": lambda tp, fp, fn, tn: (fp + 7 * fn) / (tp + fp + fn + tn),
}
_LOWER_IS_BETTER = {"fp", "fn", "fpr", "cost(fp=1,fn=7)"}


def _value(name, counts):
    try:
        return FORMULAS[name](*counts)
    except ZeroDivisionError:
        return None


def _counts(rows, share):
    """`share` gives the part of a score's rows that is flagged."""
    mass = lambda label, flagged: sum(  # noqa: E731
        (w * (share(s) if flagged else 1 - share(s)) for y, s, w in rows if y == label), Fraction(0)
    )
    return mass(1, True), mass(0, True), mass(1, False), mass(0, False)


def at_cut(rows, name, cut):
    """The estimate and the threshold, for rows of (label, score, weight)."""
    rows = [(y, s, Fraction(str(w))) for y, s, w in rows]
    scores = sorted({s for _, s, _ in rows}, reverse=True)
    at = {t: _counts(rows, lambda s, t=t: int(s >= t)) for t in [math.inf, *scores]}
    kind, _, text = cut.partition("=")
    if kind == "threshold":
        return _value(name, _counts(rows, lambda s: int(s >= float(text)))), float(text)
    if kind[0].isdigit():
        total = sum(w for _, _, w in rows)
        k = total * Fraction(kind[:-1]) / 100 if kind.endswith("%") else min(total, Fraction(kind))
        above = {t: sum(w for _, s, w in rows if s > t) for t in scores}
        share = {t: min(max((k - above[t]) / sum(w for _, s, w in rows if s == t), 0), 1) for t in scores}
        return _value(name, _counts(rows, share.get)), min(t for t in scores if share[t] > 0)
    if kind == "best":
        sign = -1 if name in _LOWER_IS_BETTER else 1
        merits = {t: round(sign * value, 12) for t in at if (value := _value(name, at[t])) is not None}
    else:
        limited = {t: value for t in scores if (value := _value(kind, at[t])) is not None}
        met = [
            t
            for t, value in limited.items()
            if (value <= Fraction(text) if kind == "fpr" else value >= Fraction(text))
        ]
        goal = "precision" if kind == "recall" else "recall"
        merits = {t: value for t in met if (value := _value(goal, at[t])) is not None}
    if not merits:
        return None, None
    threshold = max(merits, key=lambda t: (merits[t], t))
    return _value(name, at[threshold]), threshold
