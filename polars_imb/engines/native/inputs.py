"""An expression's arguments, and checks of its columns that raise Polars' own error."""

import math
import re
from collections.abc import Callable, Mapping

lazy import polars as pl

from polars_imb.engines import labels
from polars_imb.engines.labels import Label
from polars_imb.errors import InputError
from polars_imb.metrics.cuts import CUT_KINDS, Cut
from polars_imb.metrics.registry import BY_TASK, Task
from polars_imb.metrics.request import Request, make_request

type Column = str | pl.Expr


def request_of(task: Task, name: str, options: Mapping[str, object]) -> Request:
    metric = BY_TASK[task][name]
    given = {key: options[key] for key in (*metric.parameters, "average") if options.get(key) is not None}
    cuts = [
        Cut(kind, options[kind]) for kind in CUT_KINDS if options.get(kind) is not None and kind not in given
    ]
    cuts = [cut for cut in cuts if cut != Cut("best", False)]
    if len(cuts) > 1:
        raise InputError(f"{name} takes one cut, not {' and '.join(cut.kind for cut in cuts)}.")
    return make_request(metric, given, cuts[0] if cuts else None)


def as_expr(column: Column) -> pl.Expr:
    if not isinstance(column, str):
        return column
    # Polars would take some names for patterns.
    return pl.col(f"^{pl.escape_regex(column)}$" if column.startswith(("^", "*")) else column)


def as_number(column: Column) -> pl.Expr:
    # Multiplying refuses text, which would otherwise be ordered by its letters.
    return as_expr(column) * 1


def is_present(number: pl.Expr) -> pl.Expr:
    """True, or else false or null."""
    return number.cast(pl.Float64).is_not_nan()


def weighted(weight: Column | None, usable: pl.Expr) -> tuple[pl.Expr | None, pl.Expr, pl.Expr]:
    """The rows' masses, which rows are still usable, and a check."""
    if weight is None:
        return None, usable, pl.lit(0.0)
    mass = as_expr(weight).cast(pl.Float64)
    return mass, usable & mass.is_not_nan() & (mass > 0), refuse_negative(mass, "weights")


def refuse_negative(values: pl.Expr, subject: str) -> pl.Expr:
    return refuse(((values < 0) | values.is_infinite()).any(), f"{subject} must be finite and not negative")


def refuse(condition: pl.Expr, message: str) -> pl.Expr:
    """Zero, or Polars' own error with the message in it."""
    return pl.when(condition).then(pl.lit(message)).otherwise(pl.lit("0")).cast(pl.Float64)


def two_classes(
    column: pl.Expr, positive: Label | None, label: pl.Expr | None = None
) -> tuple[pl.Expr, pl.Expr]:
    """Whether each row is positive, and a check. Only the few distinct values are read as text."""
    wanted, each = labels.positive_words(positive), pl.element()
    words = _as_words(column.unique())
    if positive is None:
        valid = words.list.agg(pl.any_horizontal(each.is_in(list(pair)).all() for pair in labels.PLAIN_PAIRS))
        problem = f"must be {labels.PLAIN_NAMES}; name any other with positive="
    else:
        words = words if label is None else words.list.concat(_as_words(label.unique()))
        valid = words.list.agg(each.filter(~each.is_in(wanted)).n_unique() <= 1)
        problem = f"must be {positive!r} or one other value"
    subject = "labels" if label is None else "scores need a cut such as k= or threshold=; hard predictions"

    return is_among(column, wanted), refuse(~valid, f"{subject} {problem}")


def is_among(column: pl.Expr, words: list[str], word: Callable[[pl.Expr], pl.Expr] = labels.word) -> pl.Expr:
    """Null where the value is missing."""
    each = pl.element()

    def of_any_type(values: pl.Expr) -> pl.Expr:
        # Each distinct value is read as text once. Outside a list, this is slow on the streaming engine.
        found = values.implode().list.eval(word(each.first()).is_in(words).over(each))
        return found.explode(empty_as_null=False)

    if not column.meta.root_names() and not column.meta.has_multiple_outputs():  # a constant
        return word(column).is_in(words)
    if not column.meta.is_column() or word is not labels.word:
        return of_any_type(column)
    # Selectors pick the branch when the query is planned, so numbers are merely compared.
    named = pl.selectors.by_name(column.meta.output_name())
    whole, real = pl.selectors.integer() | pl.selectors.boolean(), pl.selectors.float()
    number = next((float(word) for word in words if re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?", word)), math.inf)
    return pl.coalesce(
        (named & whole).as_expr().cast(pl.Float64) == number,
        (named & real).as_expr().fill_nan(None) == number,
        of_any_type((named - whole - real).as_expr()),
    )


def _as_words(values: pl.Expr) -> pl.Expr:
    return values.implode().list.eval(labels.word(pl.element()))
