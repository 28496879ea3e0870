"""The columns of a table of score bins."""

from dataclasses import dataclass

from polars_imb.metrics.algebra import Value, clip, ratio
from polars_imb.metrics.variances import wilson

BANDS = ("rate", "lower", "upper", "capture", "lift", "cumulative_lift")
RELIABILITY = ("predicted", "observed", "lower", "upper")


@dataclass(frozen=True)
class Band:
    mass: Value
    pos: Value
    squares: Value  # of the weights
    expected: Value  # the sum of weight times score
    mass_above: Value  # in this band and the higher ones
    pos_above: Value
    all_mass: Value
    all_pos: Value

    def columns(self, z: Value) -> dict[str, Value]:
        rate, base = self.pos / self.mass, ratio(self.all_pos, self.all_mass)
        lower, upper = (clip(end, 0.0, 1.0) for end in wilson(rate, self.mass * self.mass / self.squares, z))
        return {
            "predicted": self.expected / self.mass,
            "observed": rate,
            "rate": rate,
            "lower": lower,
            "upper": upper,
            "capture": ratio(self.pos_above, self.all_pos),
            "lift": ratio(rate, base),
            "cumulative_lift": ratio(self.pos_above / self.mass_above, base),
        }
