"""Multiclass and multilabel, against scikit-learn."""

from functools import partial

import numpy as np
import polars as pl
import pytest
import samples
from scipy.stats import gmean
from sklearn import metrics as sk
from ways import check, close, offering

import polars_imb as imb
from polars_imb.command_line import main

NAMES = ["a", "b", "c", "d"]
SCORES, TRUTHS, FLAGS = ({name: f"{prefix}_{name}" for name in NAMES} for prefix in "pyf")
COUNTED = {
    "precision(": sk.precision_score,
    "recall(": sk.recall_score,
    "fbeta(beta=2,": partial(sk.fbeta_score, beta=2),
    "jaccard(": sk.jaccard_score,
}
all_but_aggregates = offering("aggregate-macro")


def by_segment(frame, peer):
    return close(
        [float(value) for part in frame.sort("g").partition_by("g") for value in np.ravel(peer(part))]
    )


def spelled(start, average):
    return f"{start}average={average})" if average else start.rstrip(",") + ")"


def with_holes(frame, *columns):
    """Rows that must be left out, or weigh nothing."""
    holes = [
        frame.head(3).with_columns(pl.lit(None, frame.schema[name]).alias(name)) for name in (*columns, "w")
    ]
    return pl.concat([*holes, frame.head(5).with_columns(w=0.0), frame])


@all_but_aggregates
def test_multiclass_predictions(way):
    frame = samples.multiclass(0, 160)
    # In one segment a class is never predicted, and another is never true.
    frame = frame.filter((pl.col("g") == 0) | (pl.col("guess") != "a") & (pl.col("y") != "d"))
    peers = {"accuracy": sk.accuracy_score, "mcc": sk.matthews_corrcoef, "kappa": sk.cohen_kappa_score}
    peers["balanced_accuracy"] = lambda y, guess, **weight: sk.recall_score(
        y, guess, labels=y.unique(), average="macro", **weight
    )
    for start, peer in COUNTED.items():
        peers |= {
            spelled(start, each): partial(peer, average=each, zero_division=0)
            for each in ("macro", "micro", "weighted")
        }
    peers["f1"] = partial(sk.f1_score, average=None)
    options = {"task": "multiclass", "label": "y", "prediction": "guess", "by": "g", "weight": "w"}
    untidy = with_holes(frame, "y", "guess").with_columns(" " + pl.col("guess").str.to_uppercase())
    check(
        way,
        (
            (
                untidy,
                name,
                options,
                by_segment(frame, lambda f, peer=peer: peer(f["y"], f["guess"], sample_weight=f["w"])),
            )
            for name, peer in peers.items()
        ),
    )


@all_but_aggregates
def test_multiclass_scores(way):
    frame = samples.multiclass(1, 200)

    def of_curves(peer, average):
        return lambda y, p, **weight: peer(np.equal.outer(y, NAMES), p, average=average, **weight)

    peers = {
        "log_loss": sk.log_loss,
        "brier": sk.brier_score_loss,
        "top_k_accuracy@2": partial(sk.top_k_accuracy_score, k=2),
        "f1(average=macro)": lambda y, p, **weight: sk.f1_score(
            y, np.array(NAMES)[p.argmax(1)], average="macro", **weight
        ),
        "g_mean": lambda y, p, **weight: gmean(
            sk.recall_score(y, np.array(NAMES)[p.argmax(1)], average=None, **weight)
        ),
    }
    for start, peer in {
        "roc_auc(": sk.roc_auc_score,
        "average_precision(": sk.average_precision_score,
    }.items():
        peers |= {
            spelled(start, each): of_curves(peer, each) for each in (None, "macro", "micro", "weighted")
        }

    def expected(peer):
        return by_segment(
            frame,
            lambda f: peer(
                f["y"].to_numpy().astype(str),
                f[[*SCORES.values()]].to_numpy(),
                sample_weight=f["w"].to_numpy(),
            ),
        )

    options = {"task": "multiclass", "label": "y", "score": SCORES, "by": "g", "weight": "w"}
    check(
        way, ((with_holes(frame, "y", "p_c"), name, options, expected(peer)) for name, peer in peers.items())
    )


@all_but_aggregates
def test_tied_scores_share_their_row(way):
    frame = pl.DataFrame({"y": [0, 1], "p": [0.4, 0.2], "q": [0.4, 0.4], "r": [0.2, 0.4]})
    options = {"task": "multiclass", "label": "y", "score": {0: "p", 1: "q", 2: "r"}}
    values = {
        "accuracy": 0.5,
        "top_k_accuracy@1": 0.5,
        "top_k_accuracy@2": 1.0,
        "precision(average=macro)": 0.5,
    }
    check(way, ((frame, name, options, [value]) for name, value in values.items()))
    check(way, [(frame.with_columns(r=0.9), "log_loss", options, [None])])
    unbound = frame.with_columns(y=pl.Series([0, 5]))
    check(
        way,
        ((unbound, name, options, "error") for name in ("accuracy", "log_loss", "roc_auc(average=macro)")),
    )


@all_but_aggregates
def test_codes_that_look_like_numbers_stay_apart(way):
    frame = pl.DataFrame({"y": ["007", "1.10", "3", "7"], "guess": ["7", "1.1", "3.0", "7"]})
    check(way, [(frame, "accuracy", {"task": "multiclass", "label": "y", "prediction": "guess"}, [0.5])])
    rounded = pl.DataFrame({"y": [0, 0, 1], "guess": [-0.0, 0.0, 1.0]})
    check(way, [(rounded, "accuracy", {"task": "multiclass", "label": "y", "prediction": "guess"}, [1])])


@all_but_aggregates
@pytest.mark.parametrize(
    "given",
    [
        {"label": "tags", "prediction": "guesses"},
        {"label": TRUTHS, "prediction": FLAGS},
        {"label": "tags", "score": SCORES},
    ],
    ids=["lists", "indicators", "scores"],
)
def test_multilabel(way, given):
    frame, cut = samples.multilabel(2, 150), "@threshold=0.5" if "score" in given else ""

    def expected(peer, columns=FLAGS):
        def of(part):
            truth, said = (part[[*each.values()]].to_numpy() for each in (TRUTHS, columns))
            # A row with no label on either side is left out of the average over samples.
            skipped = getattr(peer, "keywords", {}).get("average") == "samples" and ~(truth | said).any(1)
            return peer(truth, said, sample_weight=np.where(skipped, 0, part["w"]))

        return by_segment(frame, of)

    cases = {
        "hamming_loss" + cut: expected(sk.hamming_loss),
        "subset_accuracy" + cut: expected(sk.accuracy_score),
    }
    averages = ["samples", None, "macro", "micro", "weighted", "samples"]
    for (start, peer), average in zip([*COUNTED.items()] * 2, averages, strict=False):
        cases[spelled(start, average) + cut] = expected(partial(peer, average=average, zero_division=0))
    for average in ("macro", "micro") if cut else ():
        cases[spelled("roc_auc(", average)] = expected(partial(sk.roc_auc_score, average=average), SCORES)
    holed = with_holes(
        frame,
        *{"lists": ["tags", "guesses"], "y": ["y_a", "f_b"], "p": ["tags", "p_a"]}[
            "p" if cut else "lists" if given["label"] == "tags" else "y"
        ],
    )
    options = given | {"task": "multilabel", "by": "g", "weight": "w"}
    check(way, ((holed, name, options, value) for name, value in cases.items()))


def test_one_class_as_an_expression():
    frame = samples.multiclass(3, 100)
    found = frame.select(
        imb.multiclass.precision("y", "guess", positive="b"),
        imb.multiclass.roc_auc("y", SCORES, positive="B"),
    )
    truth = frame["y"] == "b"
    assert [*found.row(0)] == close(
        [sk.precision_score(truth, frame["guess"] == "b"), sk.roc_auc_score(truth, frame["p_b"])]
    )
    with pytest.raises(imb.InputError, match="either an average"):
        imb.multiclass.f1("y", "guess")


def test_the_default_report_has_each_class_with_its_support(engine):
    frame = pl.DataFrame({"y": [10, 10, 9, 2], "guess": [10.0, 9, 9, 9]})
    found = imb.evaluate(
        frame, task="multiclass", label="y", prediction="guess", interval=None, engine=engine
    )
    assert found.filter(metric="precision")["class", "estimate", "positives", "note"].rows() == [
        ("2", None, 1, "nothing is flagged"),
        ("9", 1 / 3, 1, None),
        ("10", 1, 2, None),
    ]
    assert found.filter(metric="precision(average=macro)")["estimate", "positives"].row(0) == (
        close(4 / 9),
        None,
    )


def test_each_class_finds_its_own_cut(engine):
    frame = samples.multilabel(4, 80)
    options = {"metrics": "f1@best", "interval": None, "engine": engine}
    found = imb.evaluate(
        frame, task="multilabel", label=[*TRUTHS.values()], score=[*SCORES.values()], **options
    )
    alone = pl.concat(
        imb.evaluate(frame, label=TRUTHS[name], score=SCORES[name], **options) for name in NAMES
    )
    assert found["estimate", "threshold", "note"].equals(alone["estimate", "threshold", "note"])


def test_an_average_says_when_it_skips_a_class(engine):
    frame = samples.multiclass(5, 60).filter(pl.col("y") != "d")
    found = imb.evaluate(
        frame, task="multiclass", label="y", score=SCORES, metrics="roc_auc(average=macro)", engine=engine
    )
    assert found["note"].item() == "classes with no positive row are left out"


@pytest.mark.parametrize("normalize", [None, "true", "predicted", "all"])
def test_confusion_matrix(engine, normalize):
    frame = samples.multiclass(6, 120)
    found = imb.confusion_matrix(
        frame, label="y", prediction="guess", weight="w", by="g", normalize=normalize, engine=engine
    )
    expected = []
    for (segment,), part in frame.sort("g").partition_by("g", as_dict=True).items():
        matrix = sk.confusion_matrix(
            part["y"],
            part["guess"],
            labels=NAMES,
            sample_weight=part["w"],
            normalize=normalize and normalize.removesuffix("icted"),
        )
        expected += [(segment, NAMES[i], NAMES[j], close(matrix[i, j])) for i, j in np.argwhere(matrix)]
    assert found["g", "actual", "predicted", "value"].rows() == expected


def test_the_command_prints_a_report_and_a_matrix(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("y;guess\nnone;none\nmild;none\nNA;mild\n")
    options = [str(tmp_path / "a.csv"), "--label=y", "--prediction=guess"]
    assert main(["evaluate", *options, "--task=multiclass"]) == main(["confusion-matrix", *options]) == 0
    words = " ".join(capsys.readouterr().out.split())
    assert "n = 2, 1 dropped" in words
    assert "precision none 1 0.5000" in words
    assert "actual predicted value mild none 1 none none 1" in words


def test_bad_input_names_its_cause(engine):
    frame = samples.multiclass(7, 30).hstack(samples.multilabel(7, 30)["tags", "y_a"]).with_row_index("code")
    for options, cause in [
        ({"prediction": "code"}, "Spell predictions as the labels"),
        ({"score": "p_a"}, "a column for each class"),
        ({"score": {"a": "p_a", "A": "p_b"}}, "more than letter case"),
        ({"prediction": "guess", "metrics": "roc_auc"}, "needs scores"),
        ({"prediction": "guess", "metrics": "f1(average=samples)"}, "average must be one of"),
        ({"score": SCORES, "metrics": "top_k_accuracy"}, "needs k"),
        ({"prediction": "tags"}, "set the option task to multilabel"),
        ({"task": "multilabel", "prediction": "tags"}, "not lists of labels"),
        ({"task": "multilabel", "label": "tags", "score": SCORES, "metrics": "f1"}, "Give a threshold"),
        ({"task": "multilabel", "label": ["y_a"], "prediction": ["p_a"]}, "two classes"),
    ]:
        with pytest.raises(imb.InputError, match=cause):
            imb.evaluate(frame, engine=engine, **{"task": "multiclass", "label": "y"} | options)
