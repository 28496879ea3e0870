"""An opened table of two classes, and the ways to reshape it that several analyses share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

lazy import numpy as np
lazy import polars as pl

from polars_imb.engines.labels import is_positive, read_classes
from polars_imb.engines.precision import narrowed
from polars_imb.engines.protocol import Classes, Engine, Outputs, Reading, Scores, View, by_segment
from polars_imb.engines.sources.kinds import Source
from polars_imb.errors import InputError
from polars_imb.evaluation.checks import CheckedColumns
from polars_imb.evaluation.study import Study
from polars_imb.metrics import cuts, lookups
from polars_imb.metrics.algebra import Value, double, where, without_nan
from polars_imb.metrics.arrays import Floats
from polars_imb.metrics.cuts import Cut
from polars_imb.metrics.statistics import Price, Records

type Column = Callable[[str], Value]


@dataclass(frozen=True)
class Scored:
    study: Study
    columns: CheckedColumns
    engine: Engine
    reading: Reading
    grouping: Sequence[str]
    untyped: frozenset[str]

    @classmethod
    @contextmanager
    def open(cls, study: Study, source: Source, *, labelled: bool = True) -> Iterator[Scored]:
        """The reading has the label, and no model yet."""
        study.need("label", [study.label()] if labelled else [])
        with study.open(source) as opened:
            columns = CheckedColumns(opened.engine, study)
            table = cls(study, columns, opened.engine, columns.reading, [], opened.untyped)
            yield table.reads(label=table.classes(study.label())) if labelled else table

    def classes(self, name: str) -> Classes:
        alias = self.study.needs.alias(name, "label")
        return read_classes(self.engine, alias, name, self.study.options.positive, self.reading.label)

    def reads(self, **changes: Value) -> Scored:
        return replace(self, reading=replace(self.reading, **changes))

    def of_scores(
        self, names: Iterable[str], grouping: Sequence[str], prices: Iterable[Price] = ()
    ) -> Scored:
        negated = not self.study.options.higher_is_positive
        models = tuple(Scores(alias, negated) for alias in self.study.need("number", names))
        checked = {price: self.columns.not_negative(price.column, "costs or amounts") for price in prices}
        return replace(self, grouping=grouping).reads(models=models, prices=checked)

    @cached_property
    def view(self) -> View:
        return self.columns.view(self.engine, self.reading, self.grouping)

    def score(self, model: int, column: Column) -> Value:
        """As the reductions read it."""
        read = self.reading.models[model]
        value = without_nan(double(column(read.column)))
        return -value if isinstance(read, Scores) and read.negated else value

    def derived(self, keys: pl.DataFrame, columns: Callable[[Column, Value], Outputs]) -> Scored:
        """`columns` also gets each row's position among `keys`."""
        if not keys.width:
            anchor = self.reading.models[0].column
            engine = self.engine.derived(lambda column: columns(column, lookups.only_group(column(anchor))))
        else:
            engine = self.engine.numbered(keys).derived(
                lambda column: columns(column, column("group_number"))
            )
        return replace(self, engine=engine)

    def binned(self, keys: pl.DataFrame, edges: Sequence[Floats]) -> Scored:
        """With `cell<model>`, numbered as `intervals.cells` says. Each model's `edges` are keys x edges."""

        def cells(column: Column, group: Value) -> Outputs:
            return {
                f"cell{model}": group * (each.shape[1] + 1)
                + lookups.bin_of(self.score(model, column), group, each)
                for model, each in enumerate(edges)
            }

        return self.derived(keys, cells).reads(values=tuple(f"cell{model}" for model in range(len(edges))))

    def edges_at(self, model: int, tops: Sequence[Cut]) -> Floats:
        """Segments x edges, ascending: for each top cut, the least score that it flags whole."""
        if not tops:
            return np.zeros((self.view.counts.height, 0))
        found = self.view.reduce_tally(
            model,
            lambda t: {f"edge{at}": cuts.score_past(t, cut) for at, cut in enumerate(tops)},
            [*map(cuts.just_past, tops)],
            positive_cells=False,
        )
        return np.sort(np.nextafter(found.fill_null(-np.inf).to_numpy(), np.inf), axis=1)

    def edges(self, model: int, bins: int | Sequence[float], strategy: str) -> Floats:
        """Of this many bins, or at these scores. An edge belongs to the bin of the higher scores."""
        if isinstance(bins, int) and strategy == "quantile":
            return self.edges_at(model, [Cut("fraction", at / bins) for at in range(1, bins)])
        given = np.arange(1, bins) / bins if isinstance(bins, int) else np.array(bins, np.float64)
        read = self.reading.models[model]
        given = narrowed(given, self.engine.schema[read.column])
        if isinstance(read, Scores) and read.negated:
            given = np.nextafter(-given, np.inf)
        return np.tile(np.sort(given), (self.view.counts.height, 1))

    def worths(self, rows: Records) -> list[Value]:
        return [*map(rows.column, self.reading.worths)]

    def class_masses(self) -> tuple[Floats, Floats, dict[Price, Floats]]:
        """By segment, and NaN where it is empty: the positives', the negatives', and each price's."""

        def outputs(rows: Records) -> Outputs:
            positive = double(rows.column("positive"))
            terms = rows.weight * positive, rows.weight * (1 - positive), *self.worths(rows)
            return {f"sum{at}": rows.table.reduce("term", "sum", term) for at, term in enumerate(terms)}

        pos, neg, *worth = by_segment(self.view.reduce_records(outputs), self.view.counts.height).to_numpy().T
        return pos, neg, dict(zip(self.reading.prices, worth, strict=True))

    def ends(self, model: int) -> pl.DataFrame:
        """Each segment's `min` and `max` score, as the reductions read it."""
        return self.view.reduce_rows(
            lambda rows, _: {
                how: rows[model].table.reduce("extreme", how, double(rows[model].score))
                for how in ("min", "max")
            }
        )

    def at_prevalence(self, prevalence: float) -> Scored:
        """Reweights each segment's classes. One that lacks a class then has no weight."""
        label, weight = self.reading.label, self.reading.weight
        assert label is not None
        pos, neg, _ = self.class_masses()
        if not (both := (pos > 0) & (neg > 0)).any():
            raise InputError("prevalence needs rows of both classes, and no segment has them.")
        factors = [
            np.divide(share * (pos + neg), mass, np.zeros_like(mass), where=both)
            for share, mass in ((prevalence, pos), (1 - prevalence, neg))
        ]

        def restated(column: Column, group: Value) -> Outputs:
            positive = is_positive(column(label.column), label, self.engine.schema[label.column])
            factor = where(positive, *(lookups.of_group(each, group) for each in factors))
            return {"restated": factor if weight is None else factor * double(column(weight))}

        return self.derived(self.view.keys, restated).reads(weight="restated")

    def at_thresholds(self, keys: pl.DataFrame, thresholds: Floats) -> Scored:
        """The one model's scores become 1 and 0, by thresholds for `keys`, in the user's terms."""
        [read] = self.reading.models
        assert isinstance(read, Scores)
        thresholds = narrowed(thresholds, self.engine.schema[read.column])

        def flags(column: Column, group: Value) -> Outputs:
            least = lookups.of_group(-thresholds if read.negated else thresholds, group)
            return {"flagged": double(self.score(0, column) >= least)}

        return self.derived(keys, flags).reads(models=(Scores("flagged"),))
