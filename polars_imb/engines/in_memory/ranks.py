"""Ranks each query's items, and keeps the ties that hold a graded one."""

from typing import Any

lazy import numpy as np
lazy import polars as pl
lazy from numpy.typing import NDArray

from polars_imb.engines.in_memory.reading import read_model
from polars_imb.engines.in_memory.sorting import Positions, is_tied, order_by, sort_rows
from polars_imb.engines.in_memory.threads import gather
from polars_imb.engines.protocol import Ranked


def rank_items(frame: pl.DataFrame, ranked: Ranked, query: NDArray[Any], queries: int) -> pl.DataFrame:
    """The columns of `Ranks`, and `segment`. Every query has a row."""
    grade = frame[ranked.grade]
    wanted = grade.is_not_null() if ranked.every_judged else (grade > 0).fill_null(False)
    items = pl.DataFrame({"score": read_model(frame, ranked.score), "segment": query, "grade": grade})
    items = items.hstack([wanted.rename("wanted")])
    items = items.hstack([frame[ranked.tie_break].rename("item")]) if ranked.tie_break else items
    missed = items.clear()
    if items["score"].has_nulls():
        missed = items.filter(pl.col("score").is_null(), pl.col("grade") > 0)
        items = items.drop_nulls("score")

    query = items["segment"].to_numpy()
    sizes = np.bincount(query, minlength=queries)
    row, place, start, tied = _wanted_ties(items) if items.height else [np.zeros(0, np.int64)] * 4
    segment = gather(query, row)
    first = (np.cumsum(sizes) - sizes)[segment]
    # After the results come the items that were missed, and a blank for each query that has neither.
    blank = np.flatnonzero(np.bincount(segment, minlength=queries) == 0)
    after = np.concatenate([missed["segment"].to_numpy(), blank])
    grade = pl.concat([items["grade"].gather(row), missed["grade"]]).extend_constant(None, len(blank))
    segment, gain = np.concatenate([segment, after]), grade.cast(pl.Float64).fill_null(0).clip(0)
    columns = {
        "grade": gain,
        "is_judged": grade.is_not_null(),
        "rank": np.concatenate([place - first, sizes[after]]) + 1,
        "above": np.concatenate([start - first, sizes[after]]),
        "tied": np.concatenate([tied, np.ones_like(after)]),
        "ideal_rank": _ideal_ranks(segment, gain.to_numpy()),
        "retrieved": sizes[segment],
    }
    return pl.DataFrame(columns).cast(pl.Float64).hstack([pl.Series("segment", segment)])


def _wanted_ties(items: pl.DataFrame) -> list[Positions]:
    """For the items of those ties: the row, its place in the sorted table, where its tie starts, and its
    size."""
    wanted = items["wanted"].to_numpy()
    rows = sort_rows(items["score"].to_numpy(), wanted, items["segment"].to_numpy(), with_order=True)
    assert rows.order is not None
    distinct = rows.fresh.all()
    if "item" in items and not distinct:
        at = np.flatnonzero(is_tied(rows.fresh))
        ties = pl.DataFrame({"tie": np.cumsum(rows.fresh[at]), "item": items["item"].gather(rows.order[at])})
        order = ties.select(pl.arg_sort_by("tie", "item", descending=[False, True])).to_series().to_numpy()
        rows.order[at], rows.positive[at] = rows.order[at][order], rows.positive[at][order]
    if "item" in items or distinct:
        place = np.flatnonzero(rows.positive)
        return [gather(rows.order, place), place, place, np.ones_like(place)]
    start = np.flatnonzero(rows.fresh)
    size = np.diff(start, append=items.height)
    # Wanted items lead their ties.
    start, size = start[rows.positive[start]], size[rows.positive[start]]
    place = np.arange(size.sum()) + np.repeat(start - (np.cumsum(size) - size), size)
    return [gather(rows.order, place), place, np.repeat(start, size), np.repeat(size, size)]


def _ideal_ranks(segment: Positions, grade: NDArray[np.float64]) -> Positions:
    sizes, ranks = np.bincount(segment), np.empty_like(segment)
    ranks[order_by(segment, [grade])] = np.arange(1, len(segment) + 1) - np.repeat(
        np.cumsum(sizes) - sizes, sizes
    )
    return ranks
