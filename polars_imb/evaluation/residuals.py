"""The histogram of a regression's errors."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from polars_imb.engines.protocol import Outputs, Scores
from polars_imb.engines.sources.kinds import Source
from polars_imb.evaluation.options import Options, taking
from polars_imb.evaluation.scored import Column, Scored
from polars_imb.evaluation.study import Study, names
from polars_imb.metrics.algebra import absolute, double, only_if
from polars_imb.metrics.cuts import Cut

_BINS = 40
_MIDDLE = (Cut("fraction", 0.005), Cut("fraction", 0.995))


@taking(Options)
def residuals(source: Source, options: Options) -> pl.DataFrame:
    """For each `model`, the `share` of rows around each `error`. The bins span the middle 99%."""
    study, models = Study(replace(options, by=None, interval=None)), names("prediction", options.prediction)
    actual, *predicted = study.need("number", [study.label(), *models])

    def errors(column: Column) -> Outputs:
        each = (double(column(name)) - double(column(actual)) for name in predicted)
        return {f"error{at}": only_if(absolute(error) < math.inf, error) for at, error in enumerate(each)}

    with Scored.open(study, source, labelled=False) as opened:
        table = replace(opened, engine=opened.engine.derived(errors))
        table = table.reads(models=tuple(Scores(f"error{at}") for at in range(len(models))))
        ends = [np.clip(table.edges_at(at, _MIDDLE), *table.ends(at).row(0)) for at in range(len(models))]
        edges = np.histogram_bin_edges(ends, _BINS)
        inclusive = np.append(np.nextafter(edges[0], -np.inf), np.nextafter(edges[1:], np.inf))
        binned, parts = table.binned(table.view.keys, [inclusive[None]] * len(models)), []
        for at, model in enumerate(models):
            found = binned.view.reduce_records(
                lambda rows: {"mass": rows.table.reduce("term", "sum", rows.weight)}, f"cell{at}"
            )
            mass = np.bincount(found["class"], found["mass"], _BINS + 2)
            middles = (edges[1:] + edges[:-1]) / 2
            parts.append(pl.DataFrame({"model": model, "error": middles, "share": mass[1:-1] / mass.sum()}))
    return pl.concat(parts)
