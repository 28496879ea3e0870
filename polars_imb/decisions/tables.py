"""Runs an analysis for each grouping and model, and joins what it finds into one table."""

from collections.abc import Callable, Sequence

lazy import numpy as np
lazy import polars as pl

from polars_imb.engines.sources.kinds import Source
from polars_imb.engines.sources.names import typed_keys
from polars_imb.errors import InputError
from polars_imb.evaluation import result
from polars_imb.evaluation.scored import Scored
from polars_imb.evaluation.study import Study, names
from polars_imb.metrics.request import checked_number
from polars_imb.metrics.statistics import Price


def score_names(study: Study) -> list[str]:
    if not (scores := names("score", study.options.score)):
        raise InputError("Name the column of scores, with the option score.")
    study.need("number", scores)
    return scores


def for_each_model(
    study: Study,
    source: Source,
    analyse: Callable[[Scored], pl.DataFrame],
    prices: Sequence[Price] = (),
    *,
    labelled: bool = True,
) -> pl.DataFrame:
    """`analyse` gives rows in the order of their `segment`, a position among the view's keys."""
    scores, prevalence, tables = score_names(study), study.options.prevalence, []
    study.need("number", (price.column for price in prices))
    with Scored.open(study, source, labelled=labelled) as opened:
        for grouping in study.groupings:
            parts = []
            for name in scores:
                table = opened.of_scores([name], grouping, prices)
                if prevalence is not None:
                    table = table.at_prevalence(checked_number("prevalence", prevalence))
                parts.append(analyse(table).select(pl.lit(name).alias("model"), pl.all()))
            found, keys = pl.concat(parts), typed_keys(table.view.keys, table.untyped)
            if grouping:
                place = pl.Series(np.argsort(result.order_of(keys, table.untyped))).gather(found["segment"])
                found = found if place.is_sorted() else found.sort(place, maintain_order=True)
                keys = keys[found["segment"]]
            tables.append(result.with_keys(keys, grouping, found.drop("segment")))
    return result.joined(tables)


def matched(keys: pl.DataFrame, table: Scored) -> pl.DataFrame:
    """Segments from another source, in this one's types. A value that does not fit them is left out."""
    own = keys.select(
        pl.col(name).cast(table.engine.schema[name], strict=False)
        for name in keys.columns
        if name in table.engine.schema
    )
    fits = pl.all_horizontal(True, *(pl.lit(each.is_null() == keys[each.name].is_null()) for each in own))
    return keys.with_columns(own).filter(fits)
