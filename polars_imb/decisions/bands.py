"""Tables of score bins: bands from the top down, and the reliability of probabilities."""

import math
from collections.abc import Sequence
from itertools import pairwise
from numbers import Real

lazy import polars as pl

from polars_imb.decisions.options import BandOptions, BinOptions
from polars_imb.engines.sources.kinds import Source
from polars_imb.errors import InputError
from polars_imb.evaluation.options import Options, taking
lazy from polars_imb.decisions.tables import for_each_model
lazy from polars_imb.engines.protocol import Outputs
lazy from polars_imb.evaluation.scored import Scored
lazy from polars_imb.evaluation.study import Study
lazy from polars_imb.intervals.methods import critical
lazy from polars_imb.metrics.algebra import double
lazy from polars_imb.metrics.bands import BANDS, RELIABILITY, Band
lazy from polars_imb.metrics.request import CHOICES, checked_choice, checked_number
lazy from polars_imb.metrics.statistics import Records

_COUNTS = ("min_score", "max_score", "n", "positives", "total_weight")


@taking(BandOptions)
def bands(source: Source, options: BandOptions) -> pl.DataFrame:
    """One row for each segment, model and `band`, of which the first is the most positive.

    `rate` has a Wilson interval. `capture` is the share of positives in this band and those before it.
    """

    def analyse(table: Scored) -> pl.DataFrame:
        found = _by_bin(table, options).with_columns(band=pl.int_range(1, pl.len() + 1).over("segment"))
        return found.select("segment", "band", *_COUNTS, *BANDS)

    return for_each_model(Study(Options.sharing(options, interval=None)), source, analyse)


@taking(BandOptions)
def reliability(source: Source, options: BandOptions) -> pl.DataFrame:
    """One row for each segment, model and `bin`, from the lowest probabilities up.

    `predicted` is their mean, and `observed` the share of positives, with a Wilson interval.
    """

    def analyse(table: Scored) -> pl.DataFrame:
        found = _by_bin(table, options).sort("segment", "class")
        if (
            not options.higher_is_positive
            or found.select((pl.min("min_score") < 0) | (pl.max("max_score") > 1)).item()
        ):
            raise InputError(
                "Reliability needs probabilities of the positive class, from 0 to 1. For other "
                "scores, use bands."
            )
        return found.with_columns(bin=pl.int_range(1, pl.len() + 1).over("segment")).select(
            "segment", "bin", *_COUNTS, *RELIABILITY
        )

    return for_each_model(Study(Options.sharing(options, interval=None)), source, analyse)


def checked_bins(options: BinOptions) -> int | Sequence[float]:
    checked_choice("strategy", options.strategy, CHOICES["strategy"])
    if options.edges is None:
        return int(checked_number("bins", options.bins))
    edges = list(options.edges)
    if not all(isinstance(edge, Real) and not math.isnan(edge) for edge in edges) or any(
        a >= b for a, b in pairwise(edges)
    ):
        raise InputError("edges must be numbers, in rising order.")
    checked_number("The number of bins", len(edges) + 1, "bins")
    return edges


def _by_bin(table: Scored, options: BandOptions) -> pl.DataFrame:
    """From the most positive bin down."""
    binned = table.binned(table.view.keys, [table.edges(0, checked_bins(options), options.strategy)])
    weighted, sign = table.reading.weight is not None, 1 if options.higher_is_positive else -1

    def outputs(rows: Records) -> Outputs:
        positive, score = (
            double(rows.column("positive")),
            double(rows.column(table.reading.models[0].column)) * sign,
        )
        sums = {"total_weight": rows.weight, "pos": rows.weight * positive, "expected": rows.weight * score}
        if weighted:
            sums |= {"n": rows.weight * 0 + 1, "positives": positive, "squares": rows.weight * rows.weight}
        found = {name: rows.table.reduce("term", "sum", value) for name, value in sums.items()}
        return found | {f"{how}_score": rows.table.reduce("extreme", how, score) for how in ("min", "max")}

    found = binned.view.reduce_records(outputs, "cell0").sort("segment", "class", descending=[False, True])
    found = (
        found if weighted else found.with_columns(n="total_weight", positives="pos", squares="total_weight")
    )
    mass, pos = pl.col("total_weight"), pl.col("pos")
    above = [each.cum_sum().over("segment") for each in (mass, pos)]
    totals = [each.cum_sum().last().over("segment") for each in (mass, pos)]
    band = Band(mass, pos, pl.col("squares"), pl.col("expected"), above[0], above[1], totals[0], totals[1])
    return found.with_columns(
        pl.col("n", "positives").cast(pl.Int64), **band.columns(float(critical(options.confidence)))
    )
