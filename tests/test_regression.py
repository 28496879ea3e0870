"""Regression, against scikit-learn and the definitions."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk
from ways import check, close

import polars_imb as imb

OPTIONS = {"task": "regression", "label": "y", "prediction": "p"}


def table(seed, rows=90):
    random = np.random.default_rng(seed)
    actual = random.integers(1, 30, rows) * random.choice([-1.0, 1.0], rows)
    columns = {"y": actual, "p": actual + random.integers(-6, 9, rows), "w": random.integers(4, size=rows)}
    return pl.DataFrame(columns | {"g": random.integers(3, size=rows)})


PEERS = {
    "mae": sk.mean_absolute_error,
    "mse": sk.mean_squared_error,
    "rmse": sk.root_mean_squared_error,
    "r2": sk.r2_score,
    "bias": lambda y, p: np.mean(p - y),
    "median_absolute_error": sk.median_absolute_error,
    "max_error": sk.max_error,
    "mape": sk.mean_absolute_percentage_error,
    "smape": lambda y, p: np.mean(2 * abs(p - y) / (abs(y) + abs(p))),
    "wape": lambda y, p: abs(p - y).sum() / abs(y).sum(),
    "pinball_loss(alpha=0.9)": lambda y, p: sk.mean_pinball_loss(y, p, alpha=0.9),
}


@pytest.mark.parametrize("weight", [None, "w"])
def test_peers_on_copies_of_rows(way, weight):
    frame = table(1)
    copies = (
        frame[np.repeat(np.arange(frame.height), frame["w"] if weight else 1)].sort("g").partition_by("g")
    )
    holes = pl.DataFrame({"y": [None, np.nan, 1e9, 1.0], "p": [1.0, 2.0, None, np.nan], "w": 1, "g": 0})
    frame = pl.concat([holes, frame], how="vertical_relaxed")

    def expected(peer):
        return close([peer(part["y"].to_numpy(), part["p"].to_numpy()) for part in copies])

    check(
        way,
        (
            (frame, name, OPTIONS | {"by": "g", "weight": weight}, expected(peer))
            for name, peer in PEERS.items()
        ),
    )


def test_undefined_values_are_null(way):
    constant = pl.DataFrame({"y": [0.1] * 7, "p": 0.3})
    zeros, infinite = (
        pl.DataFrame({"y": [0, 0], "p": [0, 3]}),
        pl.DataFrame({"y": [np.inf, 1], "p": [np.inf, 1]}),
    )
    cases = [(constant, "r2", None), (zeros, "wape", None), (zeros, "mape", None), (zeros, "smape", 1.0)]
    cases += [(infinite, name, None) for name in PEERS]
    check(way, ((frame, name, OPTIONS, [value]) for frame, name, value in cases))


def test_whole_numbers_do_not_overflow(way):
    frame = pl.DataFrame({"y": [200, 0], "p": [0, 250]}, schema={"y": pl.UInt8, "p": pl.UInt8})
    check(way, [(frame, "mse", OPTIONS, [51250.0]), (frame, "bias", OPTIONS, [25.0])])


def test_mape_points_to_wape_when_small_actuals_dominate(engine):
    frame = pl.DataFrame(
        {"y": [100.0, 90, 110, 0.01, 100, 90], "p": [95.0, 99, 100, 1, 90, 95], "g": [0] * 4 + [1] * 2}
    )
    notes = imb.evaluate(frame, **OPTIONS, by="g", metrics="mape", interval=None, engine=engine)["note"]
    assert notes.to_list() == ["actuals near zero make up most of it: see wape", None]


def test_bad_input_names_its_cause():
    frame = table(0).with_columns(text=pl.lit("a"))
    for options, cause in [
        ({"prediction": "text"}, "must hold numbers"),
        ({"prediction": None}, "option prediction"),
        ({"score": "p"}, "not of regression"),
        ({"metrics": "roc_auc"}, "not a regression metric"),
        ({"metrics": "pinball_loss(alpha=2)"}, "between 0 and 1"),
        ({"strata": "y"}, "no classes"),
    ]:
        with pytest.raises(imb.InputError, match=cause):
            imb.evaluate(frame, **OPTIONS | options)
