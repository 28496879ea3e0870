"""Where to cut: each way of choosing the flagged rows gives a Confusion and the threshold it used."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import Literal

from polars_imb.metrics import confusion
from polars_imb.metrics.algebra import Value, absolute, at_least, at_most, coalesce, double, only_if, where
from polars_imb.metrics.statistics import TOLERANCE, Confusion, Masses, Table, Tally

type CutKind = Literal["threshold", "k", "fraction", "precision", "recall", "fpr", "best"]
CUT_KINDS: tuple[CutKind, ...] = ("threshold", "k", "fraction", "precision", "recall", "fpr", "best")


@dataclass(frozen=True)
class Cut:
    kind: CutKind
    value: Value = None

    @property
    def is_top(self) -> bool:
        return self.kind in {"k", "fraction"}

    @property
    def is_searched(self) -> bool:
        return self.kind in {"precision", "recall", "fpr", "best"}

    def reach(self, total: Value) -> Value:
        """The mass that a top cut flags."""
        return at_most(total, self.value) if self.kind == "k" else total * self.value


@dataclass(frozen=True)
class Flagged:
    counts: Confusion
    threshold: Value = None


def split(pos: Value, neg: Value, flag: Value) -> Confusion:
    """Each row's own confusion counts."""
    return Confusion(
        where(flag, pos, 0.0), where(flag, neg, 0.0), where(flag, 0.0, pos), where(flag, 0.0, neg)
    )


def at_flags(rows: Masses, flag: Value) -> Flagged:
    each, table = split(rows.pos, rows.neg, flag), rows.table
    return Flagged(
        Confusion(
            table.reduce("true_pos", "sum", each.tp),
            table.reduce("false_pos", "sum", each.fp),
            table.reduce("false_neg", "sum", each.fn),
            table.reduce("true_neg", "sum", each.tn),
            worth={
                price: (
                    table.reduce("flagged_worth", "sum", where(flag, worth.mass, 0.0)),
                    table.reduce("passed_worth", "sum", where(flag, 0.0, worth.mass)),
                )
                for price, worth in rows.worth.items()
            },
        )
    )


def at_top(t: Tally, cut: Cut) -> Flagged:
    """The cell in which the cut falls is flagged pro rata, which is the mean over the orders of its ties."""
    reach = t.table.column("reach", cut.reach(t.all_pos + t.all_neg))
    through = t.pos_above + t.neg_above
    share = (reach - (through - (t.pos + t.neg))) / (t.pos + t.neg)
    whole = through <= reach * (1 + TOLERANCE)
    # Later cells must not come out lower than the one that holds the cut.
    share = t.table.column("share", only_if(t.pos + t.neg > 0, at_least(share, 0.0)))
    flagged = [where(whole, above, above - mass + share * mass) for mass, above in t.running]
    return _named(t, *_first(t, through >= reach * (1 - TOLERANCE), flagged))


def score_past(t: Tally, cut: Cut) -> Value:
    """The highest score that a top cut does not flag whole. The tally needs a cell for `just_past(cut)`."""
    reached = t.pos_above + t.neg_above >= just_past(cut).reach(t.all_pos + t.all_neg) * (1 - TOLERANCE)
    return t.table.reduce("score_past", "max", only_if(reached, double(t.score)))


def just_past(cut: Cut) -> Cut:
    return Cut(cut.kind, cut.value * (1 + 2 * TOLERANCE))


def _through(t: Tally) -> list[Value]:
    return [above for _, above in t.running]


def at_nothing(t: Tally) -> Confusion:
    worth = {price: (each.total * 0, each.total) for price, each in t.worth.items()}
    return Confusion(t.all_pos * 0, t.all_neg * 0, t.all_pos, t.all_neg, worth=worth)


def under_limit(t: Tally, cut: Cut) -> Flagged:
    """The best threshold that meets a floor on precision or recall, or a cap on the false positive rate."""
    c = t.at_each_cell
    if cut.kind == "precision":
        merit = only_if(confusion.precision(c) >= cut.value - TOLERANCE, confusion.recall(c))
    elif cut.kind == "recall":
        merit = only_if(confusion.recall(c) >= cut.value - TOLERANCE, confusion.precision(c))
    else:
        merit = only_if(confusion.fpr(c) <= cut.value + TOLERANCE, confusion.recall(c))
    merit, good_enough = _search(t.table, merit)
    return _named(t, *_first(t, merit >= good_enough, _through(t)))


def at_best(t: Tally, merit: Value, merit_of_nothing: Value) -> Flagged:
    """The threshold of highest merit. Flagging nothing competes too, as the threshold infinity."""
    merit, good_enough = _search(t.table, merit)
    flagged, threshold = _first(t, merit >= good_enough, _through(t))
    nothing_wins = only_if(merit_of_nothing >= coalesce(good_enough, -math.inf), double(t.score))
    idle = t.table.reduce("top_if_idle", "max", nothing_wins) < math.inf
    return _named(t, [where(idle, 0.0, each) for each in flagged], where(idle, math.inf, threshold))


def _search(table: Table, merit: Value) -> tuple[Value, Value]:
    merit = table.column("merit", merit)
    highest = table.beside("highest_merit", "max", merit)
    return merit, highest - at_least(absolute(highest), 1.0) * TOLERANCE


def _first(t: Tally, eligible: Value, flagged: Sequence[Value]) -> tuple[list[Value], Value]:
    # Masses only grow down the tally, so the highest eligible cell holds the least of each.
    eligible = t.table.column("eligible", eligible)
    least = [t.table.reduce(f"cut_{kind}", "min", only_if(eligible, each)) for kind, each in _kinds(flagged)]
    return least, t.table.reduce("cut_score", "max", only_if(eligible, double(t.score)))


def _named(t: Tally, flagged: Sequence[Value], threshold: Value) -> Flagged:
    table = t.table
    c = t.confusion(
        [table.result(f"flagged_{kind}", each) for kind, each in _kinds(flagged)],
        [table.reduce(f"{kind}_total", "max", each) for kind, each in _kinds(t.totals)],
    )
    # Where no threshold qualifies, all four counts are undefined.
    fn = table.result("false_neg", only_if(c.tp >= 0, c.fn))
    tn = table.result("true_neg", only_if(c.fp >= 0, c.tn))
    return Flagged(replace(c, fn=fn, tn=tn), threshold)


def _kinds(masses: Sequence[Value]) -> Iterable[tuple[str, Value]]:
    return zip(chain(("pos", "neg"), repeat("worth")), masses, strict=False)
