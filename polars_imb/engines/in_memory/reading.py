"""Stored columns as the reductions read them: null where a value is missing."""

import math

lazy import polars as pl

from polars_imb.engines.protocol import Classes, Scores


def read_model(frame: pl.DataFrame, model: Scores | Classes) -> pl.Series:
    if isinstance(model, Classes):
        return is_positive(frame, model).cast(pl.Int8)
    scores = frame[model.column]
    if scores.dtype.is_integer() or scores.dtype == pl.Boolean:
        if scores.dtype != pl.UInt64 or model.negated:
            scores = scores.cast(pl.Int64)
    else:
        scores = without_nan(
            scores.cast(pl.Float32 if scores.dtype in {pl.Float16, pl.Float32} else pl.Float64)
        )
    return -scores if model.negated else scores


def is_positive(frame: pl.DataFrame, classes: Classes) -> pl.Series:
    stored = frame[classes.column]
    positive = _is_among(stored, classes.positive)
    if stored.dtype.is_integer() or stored.dtype == pl.Boolean:
        return positive
    known = positive | _is_among(stored, classes.negative)
    return positive if known.all() else positive.set(~known, None)


def _is_among(stored: pl.Series, values: pl.Series) -> pl.Series:
    return stored == values if len(values) == 1 else stored.is_in(values.implode())


def without_nan(values: pl.Series) -> pl.Series:
    # A sum is the quickest way to see that there is none.
    return values.fill_nan(None) if math.isnan(values.sum()) else values
