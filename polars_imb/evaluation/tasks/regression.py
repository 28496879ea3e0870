"""Numeric predictions of numeric actuals."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from polars_imb.engines.protocol import Engine, Outputs, Scores
from polars_imb.engines.sources.kinds import Source
from polars_imb.errors import InputError
from polars_imb.evaluation.checks import CheckedColumns, OfOneTable
from polars_imb.evaluation.estimates import Estimates, Evaluator
from polars_imb.evaluation.estimators.means import estimate_means
from polars_imb.evaluation.estimators.tallies import estimate_binary
from polars_imb.evaluation.study import Asked, Study, names
from polars_imb.intervals.means import Formula
from polars_imb.metrics.algebra import Value, double
from polars_imb.metrics.defaults import FOR_REGRESSION
from polars_imb.metrics.regression import Errors, error_size, mape_near_zero
from polars_imb.metrics.statistics import Records


class RegressionTask(OfOneTable):
    def __init__(self, study: Study, source: Source) -> None:
        self._study, self._source = study, source
        self.models = names("prediction", study.options.prediction)
        if not self.models:
            raise InputError("Name the column of predicted values, with the option prediction.")
        self.asked = study.asked(FOR_REGRESSION)
        self._actual, *self._predicted = study.need("number", [study.label(), *self.models])

    @contextmanager
    def open(self) -> Iterator[Evaluator]:
        with self._study.open(self._source) as opened:
            columns = CheckedColumns(opened.engine, self._study)
            yield Evaluator(lambda *chosen: self._estimates(opened.engine, columns, *chosen), opened.untyped)

    def _estimates(
        self, engine: Engine, columns: CheckedColumns, models: Sequence[int], grouping: Sequence[str]
    ) -> Iterator[Estimates]:
        if asked := [each for each in self.asked if each.request.metric.reads == "errors"]:
            read = [*(self._predicted[model] for model in models), self._actual]
            reading = replace(columns.reading, models=tuple(map(Scores, read)))
            view = columns.view(engine, reading, grouping)
            near_zero = (
                "actuals near zero make up most of it: see wape",
                lambda model, rows: mape_near_zero(self._errors(model, rows)) > 0.5,
            )
            yield estimate_means(
                self._study, view, reading, asked, models, self._formula, {"mape": near_zero}
            )
        if asked := [each for each in self.asked if each.request.metric.reads == "error_sizes"]:

            def sizes(column: Callable[[str], Value]) -> Outputs:
                return {
                    f"size{m}": error_size(column(self._actual), column(self._predicted[m])) for m in models
                }

            sized = engine.derived(sizes)
            reading = replace(columns.reading, models=tuple(Scores(f"size{model}") for model in models))
            yield estimate_binary(self._study, sized, columns.view(sized, reading, grouping), reading, asked)

    def _errors(self, model: int, rows: Records) -> Errors:
        actual, predicted = (double(rows.column(name)) for name in (self._actual, self._predicted[model]))
        return Errors(rows.table, rows.weight, actual, predicted)

    def _formula(self, model: int, asked: Asked) -> Formula:
        return lambda rows: asked.request.apply(self._errors(model, rows))
