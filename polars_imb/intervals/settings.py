"""How intervals are to be made, and how much resampling is allowed."""

from dataclasses import dataclass

from polars_imb.errors import InputError
from polars_imb.intervals.methods import Method

AUTO_SEGMENTS = 2_000  # beyond this many in a grouping, "auto" turns to closed forms
MOST_DRAWS = 40_000_000  # replicates x segments
MOST_REPLICATES = 1_000_000
MOST_STRATA = 1_000


@dataclass(frozen=True)
class Settings:
    method: Method
    replicates: int
    confidence: float
    seed: int
    fixed_classes: bool  # the class counts are held fixed
    clustered: bool

    def resamples(self, segments: int, cost: int = 1) -> bool:
        """With many classes, each segment counts `cost` times."""
        if self.method == "analytic" or (self.method == "auto" and segments * cost > AUTO_SEGMENTS):
            return False
        if self.replicates * segments * cost > MOST_DRAWS:
            classes = f", each counting as {cost:,} for its classes," if cost > 1 else ""
            raise InputError(
                f"{self.replicates:,} replicates of {segments:,} segments{classes} is past the limit of "
                f"{MOST_DRAWS:,} draws. Use fewer of either, or set interval to analytic or none."
            )
        return True


def check_count(name: str, value: object, lowest: int, highest: int) -> None:
    if (
        isinstance(value, bool)
        or not hasattr(value, "__index__")
        or not lowest <= value.__index__() <= highest
    ):
        raise InputError(f"{name} must be a whole number from {lowest:,} to {highest:,}, not {value!r}.")
