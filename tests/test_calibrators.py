"""Calibrators: their fits, their three forms, and their files."""

import json

import duckdb
import numpy as np
import polars as pl
import pytest
import samples
from sklearn.calibration import _sigmoid_calibration
from sklearn.isotonic import IsotonicRegression

import polars_imb as imb
from polars_imb.command_line import main

PLAIN = {"label": "y", "score": "score"}
FRAME = samples.binormal(0, 3000, 0.1).with_columns(
    pl.col("score").sqrt().round(3), g=pl.Series(["it's", None] * 1500)
)
NEW = pl.DataFrame({"score": np.linspace(-0.1, 1.1, 241)})


def applied(calibrator, frame):
    """In Polars, checked against SQL."""
    found = frame.select(calibrator.expr("score")).to_series()
    in_sql = duckdb.connect().from_arrow(frame.to_arrow()).select(calibrator.sql("score")).pl().to_series()
    assert found.is_null().equals(in_sql.is_null())
    np.testing.assert_allclose(found, in_sql, atol=1e-15)
    return found.to_numpy()


@pytest.mark.parametrize("sign", [1, -1])
def test_isotonic_is_scikit_learns(engine, sign):
    frame, new = (each.with_columns(pl.col("score") * sign) for each in (FRAME, NEW))
    found = imb.calibrate(frame, **PLAIN, weight="w", higher_is_positive=sign > 0, engine=engine)
    peer = IsotonicRegression(out_of_bounds="clip").fit(FRAME["score"], FRAME["y"], sample_weight=FRAME["w"])
    np.testing.assert_allclose(applied(found, new), peer.predict(NEW["score"]), atol=1e-12)


def test_platt_is_scikit_learns(engine):
    found = imb.calibrate(FRAME, **PLAIN, weight="w", method="platt", engine=engine)
    a, b = _sigmoid_calibration(*(FRAME[name].to_numpy() for name in ("score", "y", "w")))
    np.testing.assert_allclose(applied(found, NEW), 1 / (1 + np.exp(a * NEW["score"] + b)), atol=1e-5)


def test_undersampling_is_undone():
    frame = samples.binormal(1, 40_000, 0.02)
    odds = pl.col("score") / (1 - pl.col("score")) * 49
    shifted = frame.with_columns(score=odds / (1 + odds))
    np.testing.assert_allclose(
        applied(imb.prior_shift(trained=0.5, actual=0.02), shifted), frame["score"], rtol=1e-9
    )
    [fit] = imb.calibrate(shifted, **PLAIN, method="logit").fits
    assert (fit.intercept, fit.slope) == pytest.approx((-np.log(49), 1), abs=0.1)


@pytest.mark.parametrize("method", ["isotonic", "platt", "logit"])
def test_segments_and_missing_scores_survive_a_file(tmp_path, method):
    imb.calibrate(FRAME, **PLAIN, by="g", method=method).save(tmp_path / "a.json")
    new = pl.DataFrame({"score": [0.4, 0.4, 0.4, None, np.nan], "g": ["it's", None, "other", None, None]})
    parts = [FRAME.filter(pl.col("g").eq_missing(g)) for g in ("it's", None)]
    expected = [applied(imb.calibrate(part, **PLAIN, method=method), new)[0] for part in parts]
    np.testing.assert_allclose(
        applied(imb.Calibrator.load(tmp_path / "a.json"), new), [*expected, np.nan, np.nan, np.nan]
    )


def test_a_file_of_version_1_opens(tmp_path):
    fit = {"segment": [], "intercept": None, "slope": None, "scores": [0.0, 0.5], "probabilities": [0.1, 0.3]}
    stored = {"format": "polars_imb calibrator", "version": 1, "method": "isotonic", "fits": [fit], "by": []}
    (path := tmp_path / "a.json").write_text(json.dumps(stored))
    np.testing.assert_allclose(
        applied(imb.Calibrator.load(path), pl.DataFrame({"score": [0.25, 9]})), [0.2, 0.3]
    )
    for damage, cause in [
        ({"version": 2}, "later release"),
        ({"fits": [fit | {"scores": [0, "1; DROP"]}]}, "damaged"),
        ({"fits": 3}, "Cannot read"),
    ]:
        path.write_text(json.dumps(stored | damage))
        with pytest.raises(imb.InputError, match=cause):
            imb.Calibrator.load(path)


def test_what_cannot_be_fitted():
    for frame, method, cause in [
        (FRAME.filter("y"), "isotonic", "both classes"),
        (FRAME.with_columns(pl.col("score") * 2), "logit", "needs probabilities"),
        (FRAME.with_columns(score=1 / pl.col("score").round(1)), "platt", "needs finite scores"),
    ]:
        with pytest.raises(imb.InputError, match=cause):
            imb.calibrate(frame, **PLAIN, method=method)
    parted = pl.DataFrame({"y": [0, 0, 1, 1], "score": [0.1, 0.2, 0.8, 0.9]})
    found = imb.evaluate(parted, **PLAIN, metrics="calibration_slope")
    assert found["estimate"].item() is None
    assert "do not overlap" in found["note"].item()


def test_the_command_saves_and_prints(tmp_path, capsys):
    FRAME.write_parquet(source := tmp_path / "a.parquet")
    assert (
        main(
            [
                "calibrate",
                str(source),
                "--label=y",
                "--score=score",
                "-o",
                str(tmp_path / "a.json"),
                "--sql=p",
            ]
        )
        == 0
    )
    assert capsys.readouterr().out == imb.Calibrator.load(tmp_path / "a.json").sql("p") + "\n"
    assert main(["calibrate", str(source), "--label=y", "--score=score", "-o", str(source)]) == 2
