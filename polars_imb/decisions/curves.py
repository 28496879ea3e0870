"""Metrics at every threshold."""

from collections.abc import Mapping
from dataclasses import replace

lazy import numpy as np
lazy import polars as pl

from polars_imb.decisions.options import CurveOptions
from polars_imb.engines.sources.kinds import Source
from polars_imb.errors import InputError
from polars_imb.evaluation.options import Options, taking
lazy from polars_imb.decisions.tables import for_each_model
lazy from polars_imb.engines.protocol import Outputs
lazy from polars_imb.evaluation.scored import Scored
lazy from polars_imb.evaluation.study import Study, names
lazy from polars_imb.intervals.cells import Cells, cell_replicates
lazy from polars_imb.intervals.replicates import Lines
lazy from polars_imb.intervals.resampled import Resampler
lazy from polars_imb.intervals.settings import Settings, check_count
lazy from polars_imb.metrics import cuts
lazy from polars_imb.metrics.algebra import double
lazy from polars_imb.metrics.arrays import Floats, tally_of
lazy from polars_imb.metrics.curves import CURVES, FROM_NOTHING, is_kept
lazy from polars_imb.metrics.registry import METRICS
lazy from polars_imb.metrics.request import Request, checked_choice, make_request
lazy from polars_imb.metrics.spelling import parse
lazy from polars_imb.metrics.statistics import Tally

_BAND_POINTS, _MOST_BAND_POINTS = 100, 2000


@taking(CurveOptions)
def curve(source: Source, options: CurveOptions) -> pl.DataFrame:
    """One row for each segment, model and distinct score, from the strictest `threshold` down.

    With an `interval`, each metric has one at each threshold, as `<name>_lower` and `<name>_upper`.
    """
    checked_choice("kind", options.kind, [*CURVES])
    checked_choice("interval", options.interval, ["auto", "percentile", "bca", None])
    study, requests = Study(Options.sharing(options)), _requests(options)
    settings, points = study.settings, options.points
    if settings or points is not None:
        points = _BAND_POINTS if points is None else points
        check_count("points", points, 3, _MOST_BAND_POINTS if settings else 2**53)
    from_nothing = options.kind in FROM_NOTHING

    def formulas(t: Tally) -> Outputs:
        counts = t.at_each_cell
        outputs = {"threshold_read": double(t.score)} | {
            name: each.apply(counts) for name, each in requests.items()
        }
        return outputs | ({} if points is None else {"kept": is_kept(t, points - from_nothing)})

    def analyse(table: Scored) -> pl.DataFrame:
        found = table.view.cells(0, formulas, every_score=True)
        if settings is not None:
            found = _with_bands(table, found, requests, settings)
        if from_nothing:
            found = pl.concat([_origins(table, requests), found], how="diagonal_relaxed")
            found = found.sort("segment", maintain_order=True) if table.grouping else found
        threshold = pl.col("threshold_read") if options.higher_is_positive else 0 - pl.col("threshold_read")
        shown = [name for name in found.columns if name not in {"segment", "threshold_read"}]
        renamed = {
            f"metric{at}{end}": name + end
            for at, name in enumerate(spellings)
            for end in ("", "_lower", "_upper")
        }
        return found.select("segment", threshold.alias("threshold"), *shown).rename(renamed, strict=False)

    spellings, prices = (
        [*requests],
        dict.fromkeys(price for each in requests.values() for price in each.prices),
    )
    requests = {f"metric{at}": each for at, each in enumerate(requests.values())}
    return for_each_model(study, source, analyse, [*prices])


def _requests(options: CurveOptions) -> dict[str, Request]:
    costs = {"fp": options.fp, "fn": options.fn}
    if any((each is None) == (options.kind == "cost") for each in costs.values()):
        raise InputError("The cost curve, and no other, takes both of the options fp and fn.")
    requests = {
        name: make_request(METRICS[name], costs if name == "cost" else {}, None)
        for name in CURVES[options.kind]
    }
    amount = {} if options.amount is None else {"amount": options.amount}
    for spelling in (*names("metrics", options.metrics), *["amount_recall"] * len(amount)):
        requests[spelling] = request = parse(spelling, "binary", amount)
        if request.metric.reads != "confusion" or request.cut:
            raise InputError(
                f"A curve shows metrics of the confusion counts, without a cut. {spelling!r} is not one."
            )
    return requests


def _origins(table: Scored, requests: Mapping[str, Request]) -> pl.DataFrame:
    pos, neg, worth = table.class_masses()
    counts = cuts.at_nothing(
        tally_of(None, pos[None], neg[None], {key: each[None] for key, each in worth.items()})
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        values = {name: each.apply(counts)[0] for name, each in requests.items()}
    origins = pl.DataFrame(
        {"segment": np.arange(len(pos), dtype=np.int32), "threshold_read": np.inf, **values}
    )
    return origins.fill_nan(None).filter(~np.isnan(pos))


def _with_bands(
    table: Scored, found: pl.DataFrame, requests: Mapping[str, Request], settings: Settings
) -> pl.DataFrame:
    view, prices, segment = table.view, [*table.reading.prices], found["segment"].to_numpy()
    point = found.select(pl.int_range(pl.len()).over("segment")).to_series().to_numpy()
    count = int(point.max()) + 1
    replace(settings, method="percentile").resamples(view.counts.height, 1 + count // _BAND_POINTS)

    def by_point(column: str, missing: float) -> Floats:
        values = np.full((count, view.counts.height), missing)
        values[point, segment] = found[column].to_numpy()
        return values

    def formula(sums: Floats) -> Floats:
        pos, neg, *worth = sums[:, ::-1, 0]
        counts = tally_of(None, pos, neg, dict(zip(prices, worth, strict=True))).at_each_cell
        return np.concatenate([each.apply(counts)[:count] for each in requests.values()])

    binned = table.binned(view.keys, [by_point("threshold_read", -np.inf)[::-1].T])
    lines = Lines([*requests.values()], [by_point(name, np.nan)[None] for name in requests])
    replicates = cell_replicates(
        binned.view, [Cells("cell0", count + 1, table.worths)], formula, lines, settings
    )
    intervals = Resampler(view, lines, replicates, settings).intervals(None)
    return found.with_columns(
        pl.Series(f"{name}_{end}", getattr(interval, end)[point, segment], nan_to_null=True).set(
            found[name].is_null(), None
        )
        for name, interval in zip(requests, intervals, strict=True)
        for end in ("lower", "upper")
    )
