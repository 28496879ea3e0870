"""Folds, class weights and undersampling, for training on rare classes."""

import math
from typing import Any

lazy import numpy as np
lazy import polars as pl
lazy from numpy.typing import NDArray

from polars_imb.errors import InputError, nearest
lazy from polars_imb.engines.in_memory.segments import number_segments
lazy from polars_imb.engines.in_memory.sorting import order_by
lazy from polars_imb.engines.labels import Label, class_key
lazy from polars_imb.engines.native.inputs import Column, as_expr, refuse_negative, two_classes
lazy from polars_imb.intervals.settings import check_count
lazy from polars_imb.metrics.request import checked_number

_MOST_ROWS = 2**32


def stratified_folds(
    frame: pl.DataFrame | pl.LazyFrame,
    *,
    label: str,
    folds: int = 5,
    repeats: int = 1,
    seed: int = 0,
    cluster: str | None = None,
) -> pl.DataFrame:
    """The frame with a `fold` from 0, such that each class is spread evenly over the folds.

    With `repeats`, its rows come once for each `repeat`. With `cluster`, each of those lies in one fold.
    """
    rows = _checked(frame, [label, cluster], ["fold", *["repeat"] * (repeats != 1)], seed)
    check_count("repeats", repeats, 1, _MOST_ROWS // max(rows.height, 1))
    number, unit, units = _classes(rows[label]), None, rows.height
    if cluster is not None:
        if rows[cluster].has_nulls():
            raise InputError(
                f"Column {cluster!r} has missing values. Give every row a cluster, if only its own."
            )
        unit = number_segments(rows.select(cluster))[1]
        units = len(alike := _clusters_in_order(number, unit))
    check_count("folds", folds, 2, max(units, 2))
    # Going round the folds without a break evens out their sizes as well as each class.
    turns = np.tile(np.arange(folds, dtype=np.int32), (-(-units // folds), 1))

    def dealt(repeat: int) -> pl.Series:
        random, fold = np.random.default_rng([seed, repeat]), np.empty(units, np.int32)
        if unit is None:
            fold[order_by(number, [random.integers(2**32, size=units, dtype=np.uint32)])] = turns.ravel()[
                :units
            ]
            return pl.Series("fold", fold)
        fold[alike] = random.permuted(turns, axis=1).ravel()[:units]
        return pl.Series("fold", fold[unit])

    if repeats == 1:
        return rows.with_columns(dealt(0))
    return pl.concat(
        rows.with_columns(pl.lit(repeat).alias("repeat"), dealt(repeat)) for repeat in range(repeats)
    )


def _clusters_in_order(number: NDArray[Any], unit: NDArray[Any]) -> NDArray[np.int64]:
    """By their rarest class, then by how much of it they hold, then by size. Neighbours are then alike."""
    rarity = np.argsort(np.argsort(np.bincount(number)))[number]
    rows = pl.DataFrame({"unit": unit, "rarity": rarity}).group_by("unit", "rarity").len()
    units = rows.group_by("unit").agg(
        pl.min("rarity"), held=pl.col("len").min_by("rarity"), size=pl.sum("len")
    )
    return units.sort("rarity", "held", "size", "unit", descending=[False, True, True, False])[
        "unit"
    ].to_numpy()


def class_weights(
    label: Column,
    *,
    weight: Column | None = None,
    prevalence: float | None = None,
    positive: Label | None = None,
) -> pl.Expr:
    """Weights that give every class the same total, and keep the sum of all. Null where the label is missing.

    With `prevalence`, there are two classes, and the positives get that share.
    """
    own = pl.lit(1.0) if weight is None else as_expr(weight).cast(pl.Float64).fill_nan(None)
    check = refuse_negative(own, "weights")
    if prevalence is None:
        key = class_key(as_expr(label))
        share = 1 / key.filter(key.is_not_null() & (own > 0)).n_unique()
    else:
        key, labels_check = two_classes(as_expr(label), positive)
        share, check = (
            pl.when(key).then(checked_number("prevalence", prevalence)).otherwise(1 - prevalence),
            check + labels_check,
        )
    mass = pl.when(key.is_not_null()).then(own)
    return (
        pl.when(mass > 0).then(mass * share * mass.sum() / mass.sum().over(key)).otherwise(mass) + check
    ).alias("weight")


def undersample(
    frame: pl.DataFrame | pl.LazyFrame,
    *,
    label: str,
    ratio: float = 1.0,
    by: str | None = None,
    weight: str | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Every row of the rarest class, and of each other class `ratio` times as many, in their order.

    `weight` then undoes the sampling; if it names a column, that is scaled. With `by`, each segment is
    sampled at the same rate.
    """
    rows = _checked(frame, [label, by, weight], [] if weight else ["weight"], seed)
    if not 1 <= checked_number("ratio", ratio, "k") < math.inf:
        raise InputError("ratio must be finite.")
    number = _classes(rows[label])
    sizes = np.bincount(number)
    known = sizes[1:][sizes[1:] > 0]
    if len(known) < 2:
        raise InputError(f"Column {label!r} must hold at least two classes.")
    rate = np.minimum(ratio * known.min() / np.maximum(sizes, 1), 1)
    rate[0] = 1  # rows without a label
    stratum = number if by is None else number_segments(rows.select(by))[1] * len(sizes) + number
    strata, stratum = number_segments(pl.DataFrame({"stratum": stratum}))
    size = np.bincount(stratum)
    kept = np.maximum(np.rint(size * rate[strata["stratum"].to_numpy() % len(sizes)]), 1)
    order, place = order_by(stratum, [np.random.default_rng(seed).random(rows.height)]), np.empty(rows.height)
    place[order] = np.arange(rows.height) - np.repeat(np.cumsum(size) - size, size)
    chosen = np.flatnonzero(place < kept[stratum])
    undoing = pl.Series((size / kept)[stratum[chosen]])
    return rows[chosen].with_columns(
        (as_expr(weight).cast(pl.Float64) * undoing if weight else undoing).alias(weight or "weight")
    )


def _checked(
    frame: pl.DataFrame | pl.LazyFrame, read: list[str | None], added: list[str], seed: int
) -> pl.DataFrame:
    check_count("seed", seed, 0, 2**63 - 1)
    rows = frame.collect() if isinstance(frame, pl.LazyFrame) else pl.DataFrame(frame)
    for name in (name for name in read if name is not None and name not in rows):
        raise InputError(f"There is no column {name!r}. {nearest(name, rows.columns)}")
    for name in (name for name in added if name in rows):
        raise InputError(f"The table has a column {name!r} already, which would be lost. Rename it.")
    if rows.is_empty():
        raise InputError("The table is empty.")
    return rows


def _classes(labels: pl.Series) -> Any:
    """Each row's class, from 1. Those without a label have 0."""
    values, number = number_segments(labels.to_frame())
    return (
        values.select(class_key(pl.first()).rank("dense").fill_null(0).cast(pl.Int64))
        .to_series()
        .to_numpy()[number]
    )
