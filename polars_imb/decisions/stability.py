"""The population stability index: how far the distribution of a score has moved."""

from dataclasses import replace

lazy import numpy as np
lazy import polars as pl

from polars_imb.decisions.options import StabilityOptions
from polars_imb.engines.sources.kinds import Source
from polars_imb.evaluation.options import Options, taking
lazy from polars_imb.decisions.bands import checked_bins
lazy from polars_imb.decisions.tables import for_each_model, matched, score_names
lazy from polars_imb.engines.protocol import Outputs
lazy from polars_imb.evaluation.scored import Column, Scored
lazy from polars_imb.evaluation.study import Study
lazy from polars_imb.metrics import lookups
lazy from polars_imb.metrics.algebra import Value, coalesce
lazy from polars_imb.metrics.arrays import Floats
lazy from polars_imb.metrics.request import checked_number
lazy from polars_imb.metrics.statistics import Records


@taking(StabilityOptions)
def psi(source: Source, options: StabilityOptions) -> pl.DataFrame:
    """Sets the scores of `current` against those of the source, in bins that the source alone fixes.

    Missing scores have a bin of their own. No label is needed. The segments are those of the source.
    """
    bins, least = checked_bins(options), checked_number("smoothing", options.smoothing, "prevalence")
    study, later = (
        Study(Options.sharing(options, interval=None, where=each))
        for each in (options.where, options.current_where)
    )
    score_names(later)

    def analyse(reference: Scored) -> pl.DataFrame:
        keys, edges = reference.view.keys, reference.edges(0, bins, options.strategy)
        now = replace(current, grouping=reference.grouping).reads(models=reference.reading.models)
        placed = (
            matched(keys.with_row_index("segment"), now) if keys.width else pl.DataFrame({"segment": [0]})
        )
        before, after = (
            _by_bin(reference, keys.with_row_index("segment") if keys.width else placed, edges),
            _by_bin(now, placed, edges),
        )
        with np.errstate(invalid="ignore"):
            shares = [mass / mass.sum(axis=1, keepdims=True) for mass, _ in (before, after)]
        old, new = np.maximum(shares, least)
        parts, segment = (new - old) * np.log(new / old), np.arange(len(edges))
        if not options.detail:
            counts = {"reference_n": before[1].sum(axis=1), "n": after[1].sum(axis=1)}
            everyone = replace(now, grouping=[]).reads(models=()).view.reduce_records(_sums)["n"].item()
            counts["n_in_new_segments"] = int(everyone) - counts["n"].sum()
            return pl.DataFrame({"segment": segment, "psi": parts.sum(axis=1), **counts}, nan_to_null=True)
        columns = {
            "segment": np.broadcast_to(segment[:, None], parts.shape),
            "from_score": np.pad(
                np.pad(edges, ((0, 0), (1, 0)), constant_values=-np.inf),
                ((0, 0), (0, 1)),
                constant_values=np.nan,
            ),
            "reference_share": shares[0],
            "share": shares[1],
            "psi": parts,
        }
        filled = (before[0] + after[0]) > 0
        return pl.DataFrame({name: each[filled] for name, each in columns.items()}, nan_to_null=True)

    with Scored.open(later, options.current, labelled=False) as current:
        return for_each_model(study, source, analyse, labelled=False)


def _sums(rows: Records) -> Outputs:
    terms = {"mass": rows.weight, "n": rows.weight * 0 + 1}
    return {name: rows.table.reduce("term", "sum", each) for name, each in terms.items()}


def _by_bin(table: Scored, placed: pl.DataFrame, edges: Floats) -> tuple[Floats, Floats]:
    """The masses and the counts of rows, as the reference's segments x bins. The last bin is of missing
    scores."""
    width, segment = edges.shape[1] + 2, placed["segment"].to_numpy()

    def cells(column: Column, group: Value) -> dict[str, Value]:
        return {
            "cell": group * width
            + coalesce(lookups.bin_of(table.score(0, column), group, edges[segment]), width - 1)
        }

    binned = replace(table.derived(placed.drop("segment"), cells), grouping=[]).reads(
        models=(), values=("cell",)
    )
    found = binned.view.reduce_records(_sums, "cell")
    mass, rows = np.zeros((len(edges), width)), np.zeros((len(edges), width), np.int64)
    group, at = np.divmod(found["class"].to_numpy(), width)
    mass[segment[group], at], rows[segment[group], at] = found["mass"], found["n"]
    return mass, rows
