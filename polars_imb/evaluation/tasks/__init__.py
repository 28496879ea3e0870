"""Each task says which columns its metrics need, and hands them to the estimators."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from polars_imb.engines.sources.needs import Need
from polars_imb.evaluation.estimates import Evaluator
from polars_imb.evaluation.study import Asked, Study
from polars_imb.evaluation.tasks.binary import BinaryTask
lazy from polars_imb.evaluation.tasks.classes import ClassesTask
lazy from polars_imb.evaluation.tasks.ranking import RankingTask
lazy from polars_imb.evaluation.tasks.regression import RegressionTask


class Task(Protocol):
    """Making one checks the options, and reads no row."""

    @property
    def models(self) -> Sequence[str | None]: ...

    @property
    def asked(self) -> Sequence[Asked]: ...

    @property
    def needs(self) -> Sequence[Need]:
        """Of the source."""

    def check_columns(self, source: Any) -> None:
        """Checks that they exist and have fitting types, without reading a file's rows."""

    def open(self) -> AbstractContextManager[Evaluator]: ...


def task_of(study: Study, source: Any) -> Task:
    match study.options.task:
        case "binary":
            return BinaryTask(study, source)
        case "regression":
            return RegressionTask(study, source)
        case "ranking":
            return RankingTask(study, source)
        case "multiclass" | "multilabel":
            return ClassesTask(study, source)
