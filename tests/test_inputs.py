"""Labels, scores and weights as people store them, and the errors for those that cannot be read."""

from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from ways import check, close

import polars_imb as imb

SCORES = [0.9, 0.8, 0.7, 0.6, 0.4, 0.3]
CLASSES = [1, 1, 0, 1, 0, 0]
AUC = close([8 / 9])
PLAIN = {"label": "y", "score": "score"}


def labelled(positive, negative, dtype=None):
    return pl.DataFrame(
        {"y": pl.Series([positive if y else negative for y in CLASSES], dtype=dtype), "score": SCORES}
    )


def test_labels_that_need_no_option(way):
    pairs = [
        (True, False),
        (1, -1),
        (1.0, 0.0),
        ("1", "0"),
        ("TRUE", "False"),
        (" Yes", "no\t"),
        ("1.0", "-1"),
    ]
    frames = [labelled(*pair) for pair in pairs] + [
        labelled(1, 0, pl.UInt8),
        labelled(Decimal(1), Decimal(0)),
    ]
    frames += [labelled("yes", "no", pl.Categorical), labelled("yes", "no", pl.Enum(["yes", "maybe", "no"]))]
    frames.append(labelled("", "").with_columns(y=pl.Series(["yes", "YES ", "no", "Yes", " No", "NO"])))
    check(way, ((frame, "roc_auc", PLAIN, AUC) for frame in frames))


def test_a_named_positive(way):
    named = [
        ("Fraud ", "ok", "fraud"),
        (2, 1, 2),
        (0, 1, 0),
        (False, True, False),
        (2.0, 1.0, "2"),
        ("it's", '"', "it's"),
    ]
    check(way, ((labelled(yes, no), "roc_auc", PLAIN | {"positive": name}, AUC) for yes, no, name in named))


def test_labels_that_are_refused(way):
    def third(*values):
        return pl.DataFrame({"y": values * 2, "score": SCORES})

    cases = [
        (third(1, 0, -1), None),
        (third(0, 1, 2), 1),
        (third("yes", "no", "maybe"), None),
        (third(1.0, 0.5, 0.0), None),
    ]
    cases += [
        (labelled("a", "b"), "c"),
        (labelled(1, 0), "fraud"),
        (labelled("ok", "ok"), None),
        (labelled("yes", "0"), None),
    ]
    for metric in ("roc_auc", "brier", "recall@2", "f1@threshold=0.5"):
        check(
            way,
            [
                (labelled(1, 0), "roc_auc", PLAIN, AUC),
                *((f, metric, PLAIN | {"positive": p}, "error") for f, p in cases),
            ],
        )


def test_blank_and_nan_labels_are_missing(way):
    def with_hole(frame, hole):
        return pl.concat([frame, pl.DataFrame({"y": [hole], "score": [0.95]})])

    frames = [with_hole(labelled("yes", "no"), " "), with_hole(labelled(1.0, 0.0), np.nan)]
    check(way, ((frame, "roc_auc", PLAIN, AUC) for frame in frames))


def test_hard_predictions_are_checked(way):
    frame = labelled("fraud", "ok").with_columns(
        good=pl.lit("FRAUD"), other=pl.lit("spam"), plain=pl.Series(CLASSES)
    )
    named = {"label": "y", "positive": "fraud"}
    check(
        way,
        [
            (frame, "precision", named | {"prediction": "good"}, [0.5]),
            (frame, "precision", named | {"prediction": "other"}, "error"),
            (frame, "precision", named | {"prediction": "plain"}, "error"),
            (frame, "precision", {"label": "plain", "prediction": "score"}, "error"),
        ],
    )


def test_scores_of_any_numeric_type(way):
    frame, steps = labelled(1, 0), np.array([9, 8, 7, 6, 4, 3])
    columns = [
        pl.Series(steps, dtype=pl.UInt8),
        pl.Series(2**60 + steps),
        pl.Series(SCORES).cast(pl.Decimal(4, 2)),
    ]
    columns.append(pl.Series([np.inf, 1e308, 0, -5e-324, -1e308, -np.inf]))
    check(way, ((frame.with_columns(score=column), "roc_auc", PLAIN, AUC) for column in columns))
    check(way, [(frame.with_columns(score=columns[2]), "tp@threshold=0.6", PLAIN, [3])])


def test_an_infinite_weight_is_refused(way):
    check(
        way,
        [
            (labelled(1, 0).with_columns(w=np.inf), name, PLAIN | {"weight": "w"}, "error")
            for name in ("roc_auc", "brier")
        ],
    )


def test_names_stay_names(way):
    names = [
        ("select", "a'b\"c", "^.*$", "x y"),
        ("score", "weight", "label", "positive"),
        ("value", "mass", "source", "segment"),
    ]
    names += [("is_positive", "pos", "k", "n"), ("c1", "c0", "threshold", "c")]
    cases = []
    for label, score, weight, by in names:
        frame = pl.DataFrame({label: CLASSES, score: SCORES, weight: [2] * 6, by: ["a"] * 6})
        options = {"label": label, "score": score, "weight": weight, "by": None if by == "x y" else by}
        cases += [
            (frame, "roc_auc", options, AUC),
            (frame, "tp@threshold=0.75", options, [4]),
            (frame, "tp@2", options, [2]),
        ]
    check(way, cases)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": "scor"}, "no column 'scor'. Did you mean 'score'"),
        ({"score": "text"}, "'text' must hold numbers, but holds String: 'a'"),
        ({"label": "text"}, "'text' holds 'a', not Boolean"),
        ({"label": "score"}, "'score' must hold two classes, but has more: 0.3, 0.4"),
        ({"label": None}, "option label"),
        ({"score": None}, "option score or prediction"),
        ({"weight": "debt"}, "'debt' holds negative or infinite weights: -2"),
        ({"weight": "zero"}, "every weight in 'zero' is 0"),
        ({"score": "hole"}, "each of the 6 rows lacks a value"),
        ({"by": "nested"}, "cannot name a group"),
        ({"by": ["text", "text"]}, "names 'text' twice"),
        ({"metrics": "auc"}, "Did you mean 'roc_auc'"),
        ({"metrics": "f1"}, "needs a cut, such as f1@1%"),
        ({"metrics": "precision@0.5"}, "write a share as 1%"),
        ({"metrics": "precision@200%"}, "fraction must be above 0 and at most 1"),
        ({"metrics": "precision@threshold=nan"}, "threshold must be a number"),
        ({"metrics": "recall@precison=0.9"}, "Did you mean 'precision'"),
        ({"metrics": "roc_auc@10"}, "takes no cut"),
        ({"metrics": "cost@best"}, r"write cost\(fp=...,fn=...\)"),
        ({"metrics": "fbeta(beta=__import__('os'))@5"}, "beta must be finite"),
        ({"metrics": "flag_rate@best"}, "no best threshold"),
        ({"metrics": "brier", "higher_is_positive": False}, "needs probabilities"),
        ({"metrics": []}, "metrics is empty"),
        ({"prediction": "y", "threshold": 0.5}, "Both threshold and prediction"),
        ({"interval": "exact"}, "interval must be one of"),
        ({"confidence": 95}, "confidence must be above 0 and below 1"),
        ({"replicates": 10**7}, "replicates must be a whole number"),
        ({"cluster": "hole"}, "'hole' has missing values"),
        ({"cluster": "text", "strata": "y"}, "more than one stratum: 'a'"),
        ({"cluster": "text", "interval": "analytic"}, "independent"),
    ],
)
def test_errors_name_the_cause(engine, options, message):
    frame = labelled(1, 0).with_columns(
        text=pl.lit("a"), debt=-2, zero=0, hole=pl.lit(None, pl.Float64), nested=[1]
    )
    with pytest.raises(imb.InputError, match=message):
        imb.evaluate(frame, engine=engine, **PLAIN | options)


@pytest.mark.parametrize("by", [None, "y"])
def test_an_empty_table_is_an_error(engine, by):
    with pytest.raises(imb.InputError, match="the table is empty"):
        imb.evaluate(labelled(1, 0).clear(), engine=engine, by=by, **PLAIN)
