"""What an engine is asked, and what it answers. Nothing above this layer knows which engine ran."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

lazy import polars as pl

from polars_imb.engines.blocks import Blocks, Sampling
from polars_imb.metrics.algebra import Value
from polars_imb.metrics.cuts import Cut
from polars_imb.metrics.statistics import Rows, Tally

type Outputs = Mapping[str, Value]
type RowFormulas = Callable[[Sequence[Rows], Sequence[Value]], Outputs]


@dataclass(frozen=True)
class Classes:
    """A column of labels or hard predictions, and the stored values that stand for each class."""

    column: str
    positive: pl.Series
    negative: pl.Series


@dataclass(frozen=True)
class Scores:
    column: str
    negated: bool = False


@dataclass(frozen=True)
class Reading:
    """The columns of one evaluation. A row that lacks any of the first three is dropped."""

    label: Classes | None
    models: tuple[Scores | Classes, ...]
    weight: str | None = None
    strata: tuple[str, ...] = ()
    cluster: str | None = None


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

    def split_clusters(self, *, by_class: bool) -> pl.Series:
        """A few clusters that lie in more than one stratum."""

    def blocks(self, sampling: Sampling) -> Callable[[int], Blocks]:
        """What to resample, for a segment's position. Safe to call from several threads."""


class Engine(Protocol):
    @property
    def schema(self) -> Mapping[str, pl.DataType]: ...

    def distinct(self, column: str, limit: int, where: Callable[[Value], Value] | None = None) -> pl.Series:
        """Up to `limit` of a column's values; null is one of them."""

    def has_nulls(self, column: str) -> bool: ...

    def view(self, reading: Reading, by: Sequence[str]) -> View: ...


def sorted_keys(keys: pl.DataFrame) -> pl.DataFrame:
    return keys.sort(keys.columns, nulls_last=True) if keys.width else keys
