"""`bootstrap`, for any aggregate."""

import numpy as np
import polars as pl
import pytest
import samples
import scipy.stats
from polars.testing import assert_frame_equal

import polars_imb as imb

FRAME = samples.binormal(0, 400, 0.1).with_columns(
    card=pl.int_range(pl.len()) // 4, g=pl.int_range(pl.len()) // 200
)


def test_a_users_aggregate_matches_scipy():
    replicates = imb.bootstrap(FRAME.lazy(), pl.corr("score", "rival"), replicates=20_000)
    assert isinstance(replicates, pl.LazyFrame)
    correlation = lambda a, b, axis: scipy.stats.pearsonr(a, b, axis=axis).statistic  # noqa: E731
    peer = scipy.stats.bootstrap(
        FRAME.select("score", "rival").to_numpy().T,
        correlation,
        paired=True,
        method="percentile",
        n_resamples=20_000,
        rng=0,
    )
    found = imb.percentile_intervals(replicates).row(0, named=True)
    assert (found["lower"], found["upper"]) == pytest.approx(
        peer.confidence_interval, abs=0.1 * peer.standard_error
    )
    assert found["std_error"] == pytest.approx(peer.standard_error, rel=0.03)


def test_strata_keep_their_sizes_and_clusters_stay_whole():
    sizes = imb.bootstrap(FRAME, [pl.col("y").sum(), pl.len()], by="g", strata="y", replicates=30).collect()
    assert sizes.columns == ["g", "replicate", "y", "len"]
    assert (
        sizes.drop("replicate").unique().sort("g").rows()
        == FRAME.group_by("g").agg(pl.col("y").sum(), pl.len()).sort("g").rows()
    )
    cards = (
        imb.bootstrap(FRAME, pl.col("card").unique_counts(), cluster="card", replicates=30)
        .collect()["card"]
        .explode()
    )
    assert set(cards % 4) == {0}
    assert cards.max() > 4


def test_draws_ignore_row_order_and_other_segments_but_not_the_seed():
    def drawn(frame, seed=0):
        return imb.bootstrap(
            frame, imb.roc_auc("y", "score"), by="g", strata="y", replicates=50, seed=seed
        ).collect()

    assert_frame_equal(drawn(FRAME.filter(g=1).reverse()), drawn(FRAME).filter(g=1))
    assert not drawn(FRAME, 1).equals(drawn(FRAME))


def test_twin_segments_draw_independently():
    twins = pl.concat([FRAME.with_columns(g=g) for g in (0, 1)])
    means = imb.bootstrap(twins, pl.col("w").mean(), by="g").collect()["w"].to_numpy().reshape(2, -1)
    assert abs(np.corrcoef(means)[0, 1]) < 0.07
    assert abs(np.corrcoef(means[0, 1:], means[0, :-1])[0, 1]) < 0.07


def test_mistakes_name_the_cause():
    with pytest.raises(imb.InputError, match="no column 'cart'"):
        imb.bootstrap(FRAME, pl.len(), cluster="cart")
    with pytest.raises(imb.InputError, match="several strata"):
        imb.bootstrap(FRAME, pl.len(), cluster="card", strata="y").collect()
