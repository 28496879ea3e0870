"""Which columns hold the labels, the predictions and the scores of a task with many classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from polars_imb.errors import InputError
from polars_imb.evaluation.study import Study, names

type Bound = Mapping[str, str]  # a column for each class


@dataclass(frozen=True)
class Model:
    name: str
    scores: Bound | None
    prediction: str | Bound | None


def read_class_options(study: Study) -> tuple[str | Bound, list[Model]]:
    options, multilabel = study.options, study.options.task == "multilabel"
    label = study.label()
    if not isinstance(label, str):
        if not multilabel:
            raise InputError(
                "label takes one column. For indicator columns, set the option task to multilabel."
            )
        label = _bound("label", label, None)
    classes = None if isinstance(label, str) else list(label)
    scores = _models("score", options.score, classes, flat_is_one=True)
    predictions = _models("prediction", options.prediction, classes, flat_is_one=classes is not None)
    if any(isinstance(each, str) for each in scores.values()):
        raise InputError(
            "score needs a column for each class: give {class: column}, or columns named as the classes."
        )
    if not multilabel and not all(isinstance(each, str) for each in predictions.values()):
        raise InputError(
            "prediction takes one column of classes for each model. Give probabilities as score."
        )
    if not scores and not predictions:
        raise InputError("Name the columns to evaluate, with the option score or prediction.")
    if scores and predictions and len(scores) != len(predictions):
        raise InputError("Give one prediction for each model's scores, or only one of the two options.")
    called = list(predictions if predictions and not _is_named(options.score) else scores)
    absent = [None] * len(called)
    return label, list(
        map(Model, called, scores.values() or absent, predictions.values() or absent, strict=True)
    )


def _is_named(value: Any) -> bool:
    return isinstance(value, Mapping) and not all(isinstance(each, str) for each in value.values())


def _models(option: str, value: Any, classes: Sequence[str] | None, *, flat_is_one: bool) -> dict[str, Any]:
    """By name: each model's column, or its columns by class."""
    if value is None or isinstance(value, str):
        return {} if value is None else {value: value}
    if _is_named(value):
        given = {str(name): each for name, each in value.items()}
    elif isinstance(value, list | tuple) and not all(isinstance(each, str) for each in value):
        given = {
            each if isinstance(each, str) else f"{option} {at + 1}": each for at, each in enumerate(value)
        }
    elif isinstance(value, Mapping) or flat_is_one:
        given = {option: value}
    else:
        given = {name: name for name in names(option, value)}
    return {
        name: each if isinstance(each, str) else _bound(option, each, classes) for name, each in given.items()
    }


def _bound(option: str, value: Any, classes: Sequence[str] | None) -> Bound:
    """A list follows the order of the label's indicator columns, or else its columns are named as the
    classes."""
    if isinstance(value, Mapping):
        return dict(zip(map(str, value), names(option, list(value.values())), strict=True))
    columns = names(option, value)
    if classes is not None and len(classes) != len(columns):
        raise InputError(
            f"label has {len(classes)} columns and {option} has {len(columns)}. Give one for each."
        )
    return dict(zip(classes or columns, columns, strict=True))
