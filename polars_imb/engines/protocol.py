"""What an engine is asked, and what it answers. Nothing above this layer knows which engine ran."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

lazy import numpy as np
lazy import polars as pl

from polars_imb.engines.blocks import Blocks, Dealing, Sampling
from polars_imb.metrics.algebra import Value
from polars_imb.metrics.cuts import Cut
from polars_imb.metrics.ranking import Ranks
from polars_imb.metrics.statistics import Price, Records, Rows, Tally

MOST_IN_MEMORY = 50_000_000  # rows of files, or of one of their segments; more are reduced from disk

type Outputs = Mapping[str, Value]
type RowFormulas = Callable[[Sequence[Rows], Sequence[Value]], Outputs]
type Derivation = Callable[[Callable[[str], Value]], Outputs]  # from columns by name to new ones


@dataclass(frozen=True)
class Classes:
    """A column of labels or hard predictions, and the stored values that stand for each class."""

    column: str
    positive: pl.Series
    negative: pl.Series

    @classmethod
    def of_boolean(cls, column: str) -> Classes:
        return cls(column, pl.Series([True]), pl.Series([False]))


@dataclass(frozen=True)
class Scores:
    column: str
    negated: bool = False


@dataclass(frozen=True)
class Reading:
    """The columns of one evaluation. A row that lacks any of the first four, or a price, is dropped."""

    label: Classes | None
    models: tuple[Scores | Classes, ...]
    weight: str | None = None
    identity: str | None = None  # orders the rows for dealing, where the models' scores would not
    strata: tuple[str, ...] = ()
    cluster: str | None = None
    values: tuple[str, ...] = ()  # more columns for formulas to read
    prices: Mapping[Price, str] = frozendict()

    @property
    def columns(self) -> list[str]:
        read = [each.column for each in (self.label, *self.models) if each]
        named = [self.weight, self.identity, *self.strata, self.cluster, *self.values, *self.prices.values()]
        return [*dict.fromkeys(filter(None, [*read, *named]))]

    @property
    def worths(self) -> list[str]:
        """What formulas over records call weight times each price."""
        return [f"worth{number}" for number in range(len(self.prices))]


@dataclass(frozen=True)
class Ranked:
    """The columns of a ranking. A null score was not retrieved, and a null grade was not judged."""

    query: tuple[str, ...]
    grade: str
    score: Scores
    tie_break: str | None  # the higher value ranks first
    every_judged: bool  # whether the formulas read judged items of grade 0


class View(Protocol):
    """The usable rows of a reading, in segments. Every answer has one row for each of `keys`."""

    @property
    def keys(self) -> pl.DataFrame:
        """The segments, sorted with nulls last. Without grouping it has no columns."""

    @property
    def counts(self) -> pl.DataFrame:
        """`n`, `positives`, `dropped` and `total_weight`."""

    def reduce_rows(self, formulas: RowFormulas, *, placed: bool = False) -> pl.DataFrame:
        """Gives the formulas each model's rows and, if `placed`, each model's DeLong placements."""

    def reduce_tally(
        self, model: int, formulas: Callable[[Tally], Outputs], tops: Sequence[Cut], *, positive_cells: bool
    ) -> pl.DataFrame:
        """`positive_cells` says that the formulas read nothing else."""

    def reduce_records(
        self,
        formulas: Callable[[Records], Outputs],
        classes: str | None = None,
        dealing: Dealing | None = None,
    ) -> pl.DataFrame:
        """Has a row only for each `segment` (a position in `keys`) that holds any.

        With `classes`, a column of class numbers or of lists of them, a row for each `class` in a segment.
        With `dealing`, a row for each `stratum` and `block`, in order, and the `units` that it holds.
        """

    def cells(self, model: int, formulas: Callable[[Tally], Outputs], *, every_score: bool) -> pl.DataFrame:
        """A row for each cell of the tally, in order, with its `segment`. The output `kept` filters them."""

    def split_clusters(self, *, by_class: bool) -> pl.Series:
        """A few clusters that lie in more than one stratum."""

    def blocks(self, sampling: Sampling) -> Callable[[int], Blocks]:
        """What to resample, for a segment's position. Safe to call from several threads."""


class Engine(Protocol):
    @property
    def schema(self) -> Mapping[str, pl.DataType]: ...

    def distinct(self, column: str, limit: int, where: Callable[[Value], Value] | None = None) -> pl.Series:
        """Up to `limit` of a column's values; null is one of them. Of lists, their members."""

    def has_nulls(self, column: str) -> bool: ...

    def repeated(self, columns: Sequence[str]) -> pl.DataFrame:
        """A few combinations of values that occur in more than one row."""

    def derived(self, columns: Derivation) -> Engine:
        """The same rows with more columns."""

    def joined(self, other: pl.DataFrame, on: Sequence[str]) -> Engine:
        """The full outer join."""

    def numbered(self, keys: pl.DataFrame) -> Engine:
        """With `group_number`: the position of each row's values among `keys`, or else null."""

    def stacked(self, columns: Mapping[str, Sequence[str]], kept: Sequence[str], identity: str) -> Engine:
        """Each list of columns end to end. `identity` then numbers the rows that they came from."""

    def view(self, reading: Reading, by: Sequence[str]) -> View: ...

    def ends(self, by: Sequence[str], columns: Sequence[str]) -> pl.DataFrame:
        """For each group, sorted: its keys, each column's greatest value, and as `least_<column>` its
        least."""

    def reduce_ranks(self, ranked: Ranked, formulas: Callable[[Ranks], Outputs]) -> pl.DataFrame:
        """A row for each query, sorted."""


def sorted_keys(keys: pl.DataFrame) -> pl.DataFrame:
    return keys.sort(keys.columns, nulls_last=True) if keys.width else keys


def by_segment(found: pl.DataFrame, segments: int) -> pl.DataFrame:
    """From rows that name their `segment`, a row for every segment, in order."""
    position = np.full(segments, found.height)
    position[found["segment"].to_numpy()] = np.arange(found.height)
    return found.vstack(found.clear(1)).drop("segment")[position]
