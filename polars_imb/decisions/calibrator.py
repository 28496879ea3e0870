"""A map from scores to probabilities, which applies in Polars or SQL and is stored as JSON."""

import json
import math
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

lazy import polars as pl

from polars_imb.errors import InputError
lazy from polars_imb.engines.native.inputs import Column, as_expr
lazy from polars_imb.metrics.algebra import Value, clip, double, without_nan
lazy from polars_imb.metrics.calibration import logit, sigmoid
lazy from polars_imb.metrics.request import checked_number
lazy from polars_imb.metrics.sql_value import Sql, literal
lazy from polars_imb.saving import replace_file

FORMAT, VERSION = "polars_imb calibrator", 1


@dataclass(frozen=True, kw_only=True)
class Fit:
    """One segment's. Isotonic fits are a line through points, and the others have two coefficients."""

    segment: tuple[str | None, ...] = ()  # as text
    intercept: float | None = None
    slope: float | None = None
    scores: tuple[float, ...] = ()
    probabilities: tuple[float, ...] = ()


@dataclass(frozen=True)
class Calibrator:
    """Gives null for a missing score, and for a segment that it has no fit for."""

    method: Literal["isotonic", "platt", "logit"]
    fits: tuple[Fit, ...]
    by: tuple[str, ...] = ()

    def expr(self, score: Column) -> pl.Expr:
        value = without_nan(double(as_expr(score)))
        choices = [
            pl.when(
                pl.lit(True),
                *(
                    as_expr(name).cast(pl.String).eq_missing(pl.lit(key, pl.String))
                    for name, key in self._keys(fit)
                ),
            ).then(self._apply(fit, value))
            for fit in self.fits
        ]
        return pl.coalesce(choices).alias("probability")

    def sql(self, score: str) -> str:
        """An expression in DuckDB's dialect, of the column that has this name."""
        value = without_nan(double(_quoted(score)))
        if not self.by:
            return str(self._apply(self.fits[0], value))
        branches = []
        for fit in self.fits:
            same = (
                f"CAST({_quoted(name)} AS VARCHAR) IS NOT DISTINCT FROM {literal(key)}"
                for name, key in self._keys(fit)
            )
            branches.append(f"WHEN {' AND '.join(same)} THEN {self._apply(fit, value)}")
        return "CASE " + "\n".join(branches) + " END"

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, "version": VERSION, **asdict(self)}, allow_nan=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        replace_file(Path(path), self.to_json().encode() + b"\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Calibrator:
        try:
            stored = json.loads(Path(path).read_bytes())
            if (stored["format"], stored["version"]) != (FORMAT, VERSION):
                raise InputError(
                    f"{str(path)!r} is not a calibrator of version {VERSION}. A later release may read it."
                )
            return cls(stored["method"], tuple(map(_stored_fit, stored["fits"])), tuple(stored["by"]))
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"Cannot read a calibrator from {str(path)!r}: {error!r}") from None

    def __post_init__(self) -> None:
        for fit in self.fits or [None]:
            if fit is None or len(fit.segment) != len(self.by) or not self._is_whole(fit):
                raise InputError(
                    f"The calibrator's fits are damaged, or are not of the method {self.method!r}."
                )

    def _is_whole(self, fit: Fit) -> bool:
        numbers: Sequence[Any] = (
            (*fit.scores, *fit.probabilities) if self.method == "isotonic" else (fit.intercept, fit.slope)
        )
        return (
            self.method in {"isotonic", "platt", "logit"}
            and bool(numbers)
            and all(isinstance(each, int | float) and math.isfinite(each) for each in numbers)
            and len(fit.scores) == len(fit.probabilities)
            and all(low < high for low, high in pairwise(fit.scores))
        )

    def _keys(self, fit: Fit) -> list[tuple[str, str | None]]:
        return list(zip(self.by, fit.segment, strict=True))

    def _apply(self, fit: Fit, score: Value) -> Value:
        if self.method != "isotonic":
            return sigmoid(fit.intercept + fit.slope * (logit(score) if self.method == "logit" else score))
        xs, ys = fit.scores, fit.probabilities
        slopes = [(y1 - y0) / (x1 - x0) for (x0, y0), (x1, y1) in pairwise(zip(xs, ys, strict=True))] + [0.0]
        inside = clip(score, xs[0], xs[-1])
        if isinstance(score, Sql):
            return Sql(
                f"CASE WHEN {score} IS NOT NULL THEN "
                f"{_piecewise(inside, [*zip(xs, ys, slopes, strict=True)])} END"
            )
        at = pl.lit(pl.Series(xs, dtype=pl.Float64)).search_sorted(inside.fill_null(xs[0]), "right") - 1
        x, y, slope = (pl.lit(pl.Series(each, dtype=pl.Float64)).gather(at) for each in (xs, ys, slopes))
        return y + slope * (inside - x)


def prior_shift(*, trained: float, actual: float) -> Calibrator:
    """Undoes under- or oversampling: from the share of positives in training to their actual share."""
    old, new = (checked_number(*each, "prevalence") for each in (("trained", trained), ("actual", actual)))
    return Calibrator("logit", (Fit(intercept=math.log(new / (1 - new) * (1 - old) / old), slope=1.0),))


def _stored_fit(stored: dict[str, Any]) -> Fit:
    fields: dict[str, Any] = {
        name: tuple(each) if isinstance(each, list) else each for name, each in stored.items()
    }
    return Fit(**fields)


def _quoted(name: str) -> Sql:
    return Sql('"' + name.replace('"', '""') + '"')


def _piecewise(score: Sql, pieces: Sequence[tuple[float, float, float]]) -> Sql:
    """A binary search, so that a row meets only a few of the comparisons."""
    if len(pieces) == 1:
        [(x, y, slope)] = pieces
        return y + slope * (score - x) if slope else double(literal(y))
    half = len(pieces) // 2
    return Sql(
        f"CASE WHEN {score < pieces[half][0]} THEN {_piecewise(score, pieces[:half])} ELSE "
        f"{_piecewise(score, pieces[half:])} END"
    )
