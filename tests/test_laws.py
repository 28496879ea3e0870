"""What holds for every registered metric, at every cut."""

import functools

import numpy as np
import polars as pl
import pytest
import samples
from polars.testing import assert_frame_equal
from ways import WAYS, check, close

import polars_imb as imb
from polars_imb.metrics.spelling import parse

EVERY = samples.spellings()
FRAME = samples.tied(5, rows=90)


def results(frame, engine, metrics=EVERY, **options):
    options = {"label": "y", "score": "score", "weight": "w", "by": "g", "interval": None} | options
    return imb.evaluate(frame, metrics=metrics, engine=engine, **options).select(
        "metric", "estimate", "threshold"
    )


@functools.cache
def plain(engine):
    return results(FRAME, engine)


def same(left, right):
    assert_frame_equal(left, right, rel_tol=1e-9, abs_tol=1e-13)


def test_row_order_changes_nothing(engine):
    same(results(FRAME.sample(fraction=1, shuffle=True, seed=1), engine), plain(engine))


def test_weight_2_is_two_copies(engine):
    doubled = FRAME.with_columns(w=1 + pl.int_range(pl.len()) % 2)
    same(results(doubled, engine), results(pl.concat([doubled, doubled.filter(w=2)]), engine, weight=None))


def test_weight_0_is_no_row(engine):
    weightless = FRAME.head(20).with_columns(w=0.0, score=pl.col("score") * 7 - 3)
    same(results(pl.concat([weightless, FRAME]), engine), plain(engine))


def test_a_missing_value_is_no_row(engine):
    holes = [
        FRAME.head(5).with_columns(pl.lit(hole).alias(name))
        for name in ("y", "score", "w")
        for hole in (None, np.nan)
    ]
    holed, labelled = (
        pl.concat([FRAME, *holes], how="vertical_relaxed"),
        [m for m in EVERY if m != "mean(score)"],
    )
    same(results(holed, engine, labelled), results(FRAME, engine, labelled))


def test_a_group_is_its_filtered_table(engine):
    parts = [results(part, engine, by=None) for part in FRAME.sort("g").partition_by("g")]
    same(plain(engine), pl.concat(parts))


def test_a_heavy_segment_does_not_disturb_light_ones(engine):
    heavy = FRAME.with_columns(g=pl.lit(-1, pl.Int64), w=pl.col("w") * 1e15)
    same(results(pl.concat([heavy, FRAME]), engine).slice(len(EVERY)), plain(engine))


@pytest.mark.parametrize("weight", [None, "w"])
def test_polars_is_duckdb(weight):
    same(results(FRAME, "polars", weight=weight), results(FRAME, "duckdb", weight=weight))


def test_lower_is_positive_mirrors_the_scores(engine):
    metrics = [each for each in EVERY if not parse(each).metric.needs]
    mirrored = [each.replace("threshold=", "threshold=-") for each in metrics]
    found = results(FRAME.with_columns(-pl.col("score")), engine, mirrored, higher_is_positive=False)
    same(found.select("estimate", -pl.col("threshold")), results(FRAME, engine, metrics).drop("metric"))


@pytest.mark.parametrize("name", [name for name in WAYS if not name.startswith(("evaluate", "command"))])
def test_every_way_agrees_on_untidy_rows(name):
    extra = pl.DataFrame(
        {"y": [None, 1, 1, 0, 1], "score": [0.3, np.nan, 9.0, 0.2, None], "w": [1.0, 1, 0, np.nan, 1.0]}
    )
    frame = pl.concat([FRAME, *(extra.with_columns(g=g, amount=1) for g in (0, 9))], how="vertical_relaxed")
    frame = frame.with_columns(pl.col("g").replace(2, None)).sample(fraction=1, shuffle=True, seed=2)
    # Each metric at a fixed cut and at one other, in turn: all pairs would take minutes as macros.
    metrics = [each for at, each in enumerate(EVERY) if "@" not in each or "threshold" in each or at % 6 == 0]
    metrics.remove("prevalence")  # evaluate drops rows without a score, which the other ways never see
    expected, options = (
        results(frame, "polars", metrics),
        {"label": "y", "score": "score", "weight": "w", "by": "g"},
    )
    check(
        WAYS[name],
        (
            (frame, each, options, close(expected.filter(metric=each)["estimate"].to_list()))
            for each in metrics
        ),
    )
