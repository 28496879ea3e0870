"""Statistics held in NumPy arrays, with a column for each segment or replicate."""

from collections.abc import Mapping

lazy import numpy as np
lazy from numpy.typing import NDArray

from polars_imb.metrics.algebra import Value
from polars_imb.metrics.statistics import Aggregate, Price, Tally, Worth

type Floats = NDArray[np.float64]


class Columns:
    """A `Table` whose segments are the columns of an array."""

    def column(self, name: str, value: Value) -> Value:
        return value

    result = column

    def reduce(self, name: str, how: Aggregate, value: Value) -> Value:
        if how != "sum":
            return (np.fmin if how == "min" else np.fmax).reduce(value, axis=0, keepdims=True)
        total = np.add.reduce(value, axis=0, keepdims=True)
        if not np.isnan(total).any():
            return total
        # Several times quicker than a sum with a mask.
        return sum(part(value, 0.0).sum(axis=0, keepdims=True) for part in (np.fmax, np.fmin))

    def beside(self, name: str, how: Aggregate, value: Value) -> Value:
        return self.reduce(name, how, value)


def tally_of(scores: Value, pos: Floats, neg: Floats, worth: Mapping[Price, Floats] = frozendict()) -> Tally:
    pos_above, neg_above = pos.cumsum(axis=0), neg.cumsum(axis=0)
    priced = {price: Worth(mass, above := mass.cumsum(axis=0), above[-1:]) for price, mass in worth.items()}
    return Tally(
        Columns(), scores, pos, neg, pos_above, neg_above, pos_above[-1:], neg_above[-1:], worth=priced
    )
