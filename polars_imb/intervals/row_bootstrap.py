"""The plain bootstrap of rows, for any Polars aggregate."""

from collections.abc import Iterable, Sequence

lazy import polars as pl

from polars_imb.errors import InputError, nearest
lazy from polars_imb.intervals.settings import MOST_DRAWS, MOST_REPLICATES, check_count
lazy from polars_imb.metrics.request import checked_number

_BATCH_ROWS = 2_000_000
_UNIT, _PLACE, _SIZE, _KEY = "__imb_unit", "__imb_place", "__imb_size", "__imb_key"


def bootstrap(
    frame: pl.DataFrame | pl.LazyFrame,
    exprs: pl.Expr | Iterable[pl.Expr],
    *,
    by: str | Sequence[str] = (),
    strata: str | Sequence[str] = (),
    cluster: str | None = None,
    replicates: int = 2000,
    seed: int = 0,
) -> pl.LazyFrame:
    """Replicates of any aggregates: the `by` columns, `replicate`, and a column for each expression.

    Rows, or whole clusters, are drawn with replacement within each segment and stratum. Name the label in
    `strata` to keep the class counts fixed. Nothing runs until the result is collected.
    """
    check_count("replicates", replicates, 1, MOST_REPLICATES)
    check_count("seed", seed, 0, 2**63 - 1)
    rows, aggregates = frame.lazy(), [exprs] if isinstance(exprs, pl.Expr) else list(exprs)
    keys, layers = _names(by), [name for name in _names(strata) if name not in _names(by)]
    columns = rows.collect_schema().names()
    for name in {*keys, *layers, *_names(cluster)} - set(columns):
        raise InputError(f"There is no column {name!r}. {nearest(name, columns)}")
    if "replicate" in columns:
        raise InputError("The result has a column 'replicate', and so has the frame. Rename the frame's.")

    def reduce(drawn: pl.LazyFrame) -> pl.LazyFrame:
        return drawn.group_by(*keys, "replicate").agg(aggregates)

    def resample(data: pl.DataFrame) -> pl.DataFrame:
        segments = data.select(keys).n_unique() if keys else 1
        if segments * replicates > MOST_DRAWS:
            raise InputError(f"Replicates x segments is limited to {MOST_DRAWS:,}. Use fewer of either.")
        units, members = _units(data, keys, layers, cluster, seed)
        step = max(1, _BATCH_ROWS // max(data.height, 1))
        batches = (range(first, min(first + step, replicates)) for first in range(0, replicates, step))
        drawn = (_draw(units, members, batch, clustered=cluster is not None) for batch in batches)
        return pl.concat([reduce(each).collect() for each in drawn]).sort(*keys, "replicate", nulls_last=True)

    schema = reduce(rows.with_columns(replicate=pl.lit(0, pl.Int64))).collect_schema()
    return rows.map_batches(
        resample, schema=schema, predicate_pushdown=False, projection_pushdown=False, slice_pushdown=False
    )


def percentile_intervals(
    replicates: pl.DataFrame | pl.LazyFrame, *, confidence: float = 0.95
) -> pl.DataFrame:
    """Summarises `bootstrap`'s result: for each segment and expression, `lower`, `upper` and `std_error`.

    Undefined replicates are left out; `replicates` counts the others.
    """
    tail = (1 - checked_number("confidence", confidence)) / 2
    columns = replicates.collect_schema().names()
    if "replicate" not in columns:
        raise InputError("There is no column 'replicate'. Pass the result of bootstrap.")
    keys, value = columns[: columns.index("replicate")], pl.col(_UNIT).fill_nan(None)
    values = columns[len(keys) + 1 :]
    long = (
        replicates.lazy()
        .cast(dict.fromkeys(values, pl.Float64))
        .unpivot(values, index=keys, variable_name="metric", value_name=_UNIT)
    )
    summary = long.group_by(*keys, "metric", maintain_order=True).agg(
        lower=value.quantile(tail, "linear"),
        upper=value.quantile(1 - tail, "linear"),
        std_error=value.std(),
        replicates=value.count().cast(pl.Int64),
    )
    return (summary.sort(keys, nulls_last=True, maintain_order=True) if keys else summary).collect()


def _names(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _units(
    data: pl.DataFrame, keys: list[str], layers: list[str], cluster: str | None, seed: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The units, numbered stratum by stratum in an order that their values fix; and the rows of each."""
    strata = [*keys, *layers]
    if cluster is None:
        units = members = data.sort(*strata, data.hash_rows())
    else:
        if data[cluster].has_nulls():
            raise InputError(f"Column {cluster!r} has missing values. Give every row a cluster.")
        identity = list(dict.fromkeys([*strata, cluster]))
        units = data.select(identity).unique().sort(identity)
        if units.select(list(dict.fromkeys([*keys, cluster]))).is_duplicated().any():
            raise InputError(
                f"A cluster of {cluster!r} lies in several strata. Use strata that clusters nest in."
            )
        members = data.join(units.with_row_index(_UNIT), identity, nulls_equal=True)
    # Text, since a category's hash depends on which categories came first.
    name = pl.struct(pl.col(strata).cast(pl.String)).hash(seed) if strata else pl.lit(seed, pl.UInt64)
    place, size = pl.int_range(pl.len(), dtype=pl.UInt64), pl.len().cast(pl.UInt64)
    numbered = units.select(
        pl.int_range(pl.len(), dtype=pl.UInt64).alias(_UNIT),
        (place.over(strata) if strata else place).alias(_PLACE),
        (size.over(strata) if strata else size).alias(_SIZE),
        _mix(name).alias(_KEY),
    )
    return numbered.with_columns(_mix(pl.col(_KEY) + pl.col(_PLACE)).alias(_KEY)), members


def _draw(units: pl.DataFrame, members: pl.DataFrame, batch: range, *, clustered: bool) -> pl.LazyFrame:
    # Polars' own sampler gives every group of one size the same indices, so each draw is a hash instead.
    random = _mix(pl.col(_KEY) + pl.col("replicate").cast(pl.UInt64))
    picked = (pl.col(_UNIT) - pl.col(_PLACE) + random % pl.col(_SIZE)).cast(pl.get_index_type())
    draws = (
        pl.LazyFrame({"replicate": batch})
        .join(units.lazy(), how="cross")
        .select("replicate", picked.alias(_UNIT))
    )
    return draws.join((members if clustered else members.with_row_index(_UNIT)).lazy(), _UNIT).drop(_UNIT)


def _mix(value: pl.Expr) -> pl.Expr:
    """SplitMix64's scrambler: neighbouring inputs give unrelated outputs. Unsigned arithmetic wraps."""
    value = (value + 1) * pl.lit(0x9E3779B97F4A7C15, pl.UInt64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        value = value.xor(value // pl.lit(1 << shift, pl.UInt64)) * pl.lit(factor, pl.UInt64)
    return value
