"""Which stored values are the positive class, the negative class, or missing."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

lazy import polars as pl

from polars_imb.engines.protocol import Classes, Engine
from polars_imb.errors import InputError, listed
from polars_imb.metrics.algebra import Value, equals
from polars_imb.metrics.sets import looked_up

type Label = str | int | float | bool

# Labels that need no option, as (positive, negative) words. True and false are the words for 1 and 0.
PLAIN_PAIRS = (("1.0", "0.0"), ("1.0", "-1.0"), ("yes", "no"))
PLAIN_NAMES = "Boolean, 0/1, -1/1, true/false or yes/no"
WHOLE_FLOAT = r"^(-?\d+)\.0$", "$1"  # 3.0 is the class 3
_SPELLINGS_LIMIT = 1000


def word(label: pl.Expr) -> pl.Expr:
    """One spelling for each label, whatever its type, case or padding. Null where it is missing."""
    text = label.cast(pl.String).str.strip_chars().str.to_lowercase().replace({"true": "1", "false": "0"})
    number = text.cast(pl.Float64, strict=False)
    spelled = pl.when(number == 0).then(pl.lit("0.0")).otherwise(pl.coalesce(number.cast(pl.String), text))
    return pl.when((text != "") & (text != "nan")).then(spelled)


def class_key(label: pl.Expr) -> pl.Expr:
    """Like `word`, among many classes, where codes such as 007 and 7 or 1.1 and 1.10 must stay apart."""
    text = (
        label.cast(pl.String)
        .str.strip_chars()
        .str.to_lowercase()
        .str.replace(*WHOLE_FLOAT)
        .replace("-0", "0")
    )
    return pl.when((text != "") & (text != "nan")).then(text)


def class_keys(names: Iterable[Any]) -> list[str]:
    return (
        pl.select(class_key(pl.lit(pl.Series(list(map(str, names)), dtype=pl.String)))).to_series().to_list()
    )


def keyed_by_class(bound: Sequence[Iterable[Any]]) -> dict[str, str]:
    """From the classes that each option has columns for: their names by key, in the order of the first."""
    spelled = dict(zip(class_keys(bound[0]), map(str, bound[0]), strict=True))
    for each in bound:
        keys = class_keys(each)
        if len(set(keys) - {None}) < max(len(keys), 1):
            raise InputError(
                f"Classes need names that differ by more than letter case, not {listed(each) or 'none'}."
            )
        if set(keys) != spelled.keys():
            raise InputError(
                f"Give columns for the same classes throughout, not {listed(bound[0])} and {listed(each)}."
            )
    return spelled


def in_class_order[Item](given: Mapping[Any, Item], keys: Iterable[str]) -> list[Item]:
    by_key = dict(zip(class_keys(given), given.values(), strict=True))
    return [by_key[key] for key in keys] if given else []


def positive_words(positive: Label | None) -> list[str]:
    if positive is None:
        return sorted({yes for yes, _ in PLAIN_PAIRS})
    spelled = pl.select(word(pl.lit(positive))).item()
    if spelled is None:
        raise InputError(f"positive={positive!r} stands for a missing label. Name the positive class.")
    return [spelled]


def read_classes(
    engine: Engine, column: str, name: str, positive: Label | None, label: Classes | None = None
) -> Classes:
    """Checks a column of labels, or of hard predictions against their `label`."""
    dtype = engine.schema[column]
    if dtype.is_nested() or dtype in {pl.Binary, pl.Object}:
        raise InputError(f"Column {name!r} holds {dtype}, not labels. Use text, numbers or Booleans.")
    if dtype == pl.Boolean and positive is None:
        return Classes.of_boolean(column)
    values = engine.distinct(column, _SPELLINGS_LIMIT).sort().rename("value")
    words = _words(values)
    spelling = {spelled: value for spelled, value in zip(words, values, strict=True) if spelled is not None}
    wanted = positive_words(positive)
    found = listed(spelling.values())
    if len(spelling) > 2 or len(values) == _SPELLINGS_LIMIT:
        raise InputError(
            f"Column {name!r} must hold two classes, but has more: {found}. Map them to two, or leave "
            "the others out: make them null, or use the option where."
            + ("" if label is None else " Give probabilities as score.")
        )
    if positive is None and not any(spelling.keys() <= set(pair) for pair in PLAIN_PAIRS):
        raise InputError(
            f"Column {name!r} holds {found}, not {PLAIN_NAMES}. "
            "Name the positive class with the option positive."
        )
    others = spelling.keys() - wanted
    if len(others) > 1:
        raise InputError(
            f"Column {name!r} holds {found}, and neither is positive={positive!r}. Name one of them."
        )
    if positive is not None and label is not None and len(others | set(_words(label.negative))) > 1:
        raise InputError(
            f"Column {name!r} holds {found}, but the labels are {positive!r} and {listed(label.negative)}. "
            "Spell predictions as the labels are spelled."
        )
    sides = (
        pl.Series([each is not None and (each in wanted) == side for each in words], dtype=pl.Boolean)
        for side in (True, False)
    )
    return Classes(column, *map(values.filter, sides))


def is_positive(value: Value, classes: Classes, dtype: pl.DataType) -> Value:
    """Of a checked column. Null where the value is missing."""
    if dtype == pl.Boolean and classes.positive.all() and not classes.negative.any():
        return value
    if dtype.is_integer() and len(classes.positive):
        return equals(value, classes.positive.item())
    stored = pl.concat([classes.positive, classes.negative])
    return equals(looked_up(value, stored, [int(at < len(classes.positive)) for at in range(len(stored))]), 1)


def _words(values: pl.Series) -> list[str | None]:
    if values.dtype.is_integer() and all(each in {-1, 0, 1} for each in values):  # without a query's overhead
        return [f"{each}.0" for each in values]
    return values.to_frame().select(word(pl.first())).to_series().to_list()
