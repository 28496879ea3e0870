"""Curves and tables of bins, in Python and as macros."""

import numpy as np
import polars as pl
import pytest
import samples
import shared
from polars.testing import assert_frame_equal
from scipy import stats
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve
from ways import close

import polars_imb as imb

PLAIN = {"label": "y", "score": "score"}
TIED = samples.tied(2, rows=300, levels=40)


@pytest.mark.parametrize("weight", [None, "w"])
def test_roc_and_pr_are_scikit_learns(engine, weight):
    frame = TIED.filter(pl.col("g") < 3)
    roc, pr = (
        imb.curve(frame, kind, **PLAIN, by="g", weight=weight, engine=engine) for kind in ("roc", "pr")
    )
    for (g,), part in frame.group_by("g"):
        rows = {"y_true": part["y"], "y_score": part["score"], "sample_weight": weight and part[weight]}
        expected = sk.roc_curve(**rows, drop_intermediate=False)
        np.testing.assert_allclose(
            roc.filter(g=g)["fpr", "recall", "threshold"].to_numpy().T, expected, atol=1e-12
        )
        precision, recall, thresholds = sk.precision_recall_curve(**rows)
        found = pr.filter(g=g)["precision", "recall", "threshold"].to_numpy()[::-1].T
        np.testing.assert_allclose(found, [precision[:-1], recall[:-1], thresholds], atol=1e-12)


def test_procs_published_curve():
    frame = pl.read_csv(shared.path("reference/yardstick/two_class_example.csv"))
    expected = pl.read_csv(shared.path("reference/yardstick/two_class_example_roc_curve_proc.csv"))
    found = imb.curve(frame, "roc", label="truth", score="Class1", positive="Class1")
    points = expected.select(1 - pl.col("specificity"), "sensitivity").unique(maintain_order=True).reverse()
    np.testing.assert_allclose(found["fpr", "recall"], points, atol=1e-12)


def test_each_row_is_what_evaluate_gives_at_its_threshold(engine):
    options = PLAIN | {"weight": "w", "amount": "amount", "higher_is_positive": False, "engine": engine}
    found = imb.curve(TIED, "cost", fp=3, fn="amount", metrics="fbeta(beta=2)", **options)
    assert found["threshold", "flag_rate"].row(0) == (-np.inf, 0)
    metrics = ["flag_rate", "cost(fp=3,fn=amount)", "fbeta(beta=2)", "amount_recall"]
    for threshold, *values in found.drop("grouping", "model").gather_every(13).rows():
        expected = imb.evaluate(TIED, threshold=threshold, metrics=metrics, interval=None, **options)
        assert values == close(expected["estimate"].to_list())


@pytest.mark.parametrize("points", [3, 60])
def test_thinning_keeps_the_shape_and_the_top(engine, points):
    frame = samples.binormal(0, 30_000, 0.01)
    exact, thin = (imb.curve(frame, "roc", **PLAIN, points=each, engine=engine) for each in (None, points))
    assert points * 0.5 <= thin.height <= points
    assert thin["threshold"].is_in(exact["threshold"].implode()).all()
    assert_frame_equal(thin[[0, 1, -1]], exact[[0, 1, -1]])
    if points > 3:
        assert max(thin[name].diff().max() for name in ("fpr", "recall")) < 3.3 / points
        assert thin.filter(pl.col("fpr") < 0.001).height >= 8


def test_bands_around_a_curve_are_intervals_at_its_thresholds(engine):
    frame = samples.binormal(1, 4000, 0.1).with_columns(g=pl.int_range(4000) % 2)
    options = PLAIN | {"by": "g", "weight": "w", "engine": engine, "interval": "auto"}
    found = imb.curve(frame, "pr", points=12, **options).filter(g=1)
    assert (found["precision_upper"] > found["precision_lower"]).all(ignore_nulls=False)
    middle = found.filter(pl.col("recall").is_between(0.3, 0.8)).row(0, named=True)
    alone = imb.evaluate(
        frame, threshold=middle["threshold"], metrics=["recall", "precision"], **options
    ).filter(g=1)
    ends = [(middle[f"{name}_lower"], middle[f"{name}_upper"]) for name in ("recall", "precision")]
    np.testing.assert_allclose(ends, alone["lower", "upper"], atol=0.015)


@pytest.mark.parametrize("strategy", ["quantile", "uniform"])
def test_reliability_is_scikit_learns(engine, strategy):
    frame = samples.binormal(2, 2000, 0.2)
    found = imb.reliability(frame, **PLAIN, bins=8, strategy=strategy, engine=engine)
    expected = calibration_curve(frame["y"], frame["score"], n_bins=8, strategy=strategy)
    np.testing.assert_allclose(found["observed", "predicted"].to_numpy().T, expected)
    ends = [
        stats.binomtest(*counts).proportion_ci(method="wilson") for counts in found["positives", "n"].rows()
    ]
    np.testing.assert_allclose(found["lower", "upper"], ends, atol=1e-12)
    gap = found.select((pl.col("observed") - pl.col("predicted")).abs().dot("n") / 2000).item()
    ece = imb.evaluate(frame, **PLAIN, metrics=f"ece(bins=8,strategy={strategy})", engine=engine).row(
        0, named=True
    )
    assert ece["lower"] < ece["estimate"] == close(gap)


def test_published_calibration_values(engine):
    entries = [
        each
        for each in shared.entries("reference/expected.json")
        if each["metric"].startswith(("corp_", "calibration_"))
    ]
    assert len(entries) > 10
    for entry in entries:
        frame, (kind, _, name) = shared.reference_table(entry), entry["metric"].rpartition("_")
        if kind == "corp":
            found = imb.evaluate(frame, **entry["columns"], metrics=name, engine=engine)["estimate"].item()
        else:
            bins = {"bins": entry["params"]["n_bins"], "strategy": entry["params"]["strategy"]}
            found = imb.reliability(frame, **entry["columns"], **bins, engine=engine)[name].to_list()
        assert found == pytest.approx(entry["value"], abs=entry["abs_tol"], rel=0), entry


def test_bands_keep_ties_whole_and_follow_the_scores_direction(engine):
    frame = pl.DataFrame({"score": [500, 500, 500, 600, 650, 700, 700, 800], "y": [1, 1, 0, 1, 0, 0, 0, 0]})
    options = PLAIN | {"higher_is_positive": False, "engine": engine}
    columns = ["band", "min_score", "max_score", "n", "capture", "lift"]
    expected = [
        (1, 500, 500, 3, 2 / 3, close(16 / 9)),
        (2, 600, 650, 2, 1, close(4 / 3)),
        (3, 700, 800, 3, 1, 0),
    ]
    assert imb.bands(frame, edges=[600, 700], **options)[columns].rows() == expected
    assert imb.bands(frame, bins=4, **options)["n"].to_list() == [4, 1, 3]


def test_a_weight_of_2_is_two_rows_in_a_band(engine):
    doubled = TIED.with_columns(w=1 + pl.int_range(300) % 2)
    weighted = imb.bands(doubled, **PLAIN, by="g", weight="w", engine=engine)
    copied = imb.bands(pl.concat([doubled, doubled.filter(w=2)]), **PLAIN, by="g", engine=engine)
    assert_frame_equal(*(each.drop("n", "positives", "lower", "upper") for each in (weighted, copied)))


def test_the_macros_agree(sql):
    frame = TIED.cast({"score": pl.Float32})
    sql.register("scored", frame.to_arrow())
    options = PLAIN | {"by": "g", "weight": "w"}
    for name, more, expected in [
        ("roc_curve", "", imb.curve(frame, "roc", **options)),
        ("pr_curve", ", points := 9", imb.curve(frame, "pr", points=9, **options)),
        ("gains_curve", ", points := 9", imb.curve(frame, "gains", points=9, **options)),
        ("cost_curve", ", fp := 1, fn := 7", imb.curve(frame, "cost", fp=1, fn=7, **options)),
        ("thresholds", "", imb.curve(frame, "thresholds", metrics="f1", **options)),
        ("bands", "", imb.bands(frame, **options)),
        ("bands", ", edges := [0.3, 0.7]", imb.bands(frame, edges=[0.3, 0.7], **options)),
        ("reliability", ", strategy := 'uniform'", imb.reliability(frame, strategy="uniform", **options)),
    ]:
        found = sql.sql(f"FROM imb.{name}('scored', y, score, weight := w, by := {{g: g}}{more})").pl()
        expected = expected.drop("grouping", "model")
        assert found.height == expected.height, (name, more)
        assert_frame_equal(found[expected.columns], expected, check_dtypes=False)


def test_psi_with_frozen_edges_and_missing_scores(engine):
    before = pl.DataFrame({"score": [1.0, 2, 3, 4] * 2, "g": ["a"] * 4 + ["b"] * 4})
    after = pl.DataFrame({"score": [-9.0, 2.5, 3, 99, None, 1], "g": ["a"] * 5 + ["new"]})
    found = imb.psi(before, after, score="score", bins=2, by="g", smoothing=0.01, engine=engine)
    old, new = np.array([0.5, 0.5, 0.01]), np.array([0.2, 0.6, 0.2])
    assert found["g", "psi", "reference_n", "n"].rows() == [
        ("a", close((new - old) @ np.log(new / old)), 4, 5),
        ("b", None, 4, 0),
    ]
    assert found["n_in_new_segments"].to_list() == [1, 1]
    detail = imb.psi(
        before, after, score="score", edges=[3], detail=True, current_where="g = 'a'", engine=engine
    )
    assert detail["from_score", "reference_share", "share"].rows() == [
        (-np.inf, 0.5, 0.4),
        (3, 0.5, 0.4),
        (None, 0, 0.2),
    ]


def test_bad_input_names_its_cause():
    for call, options, cause in [
        (imb.curve, {"kind": "lift"}, "kind must be one of"),
        (imb.curve, {"kind": "cost"}, "both of the options fp and fn"),
        (imb.curve, {"kind": "pr", "metrics": "roc_auc"}, "confusion counts"),
        (imb.curve, {"kind": "pr", "points": 1}, "points must be"),
        (imb.bands, {"edges": [2, 1]}, "rising order"),
        (imb.bands, {"bins": 10**6}, "from 1 to 1,000"),
        (imb.bands, {"score": None}, "option score"),
        (imb.bands, {"where": "g >"}, "Cannot apply the filter"),
        (imb.reliability, {"score": "amount"}, "needs probabilities"),
    ]:
        with pytest.raises(imb.InputError, match=cause):
            call(TIED, **PLAIN | options)
