"""Choosing a threshold, money, cuts within days, and another prevalence."""

import datetime
import itertools

import duckdb
import numpy as np
import polars as pl
import pytest
import samples
from sklearn import metrics as sk
from ways import close

import polars_imb as imb

PLAIN = {"label": "y", "score": "score"}
FRAUD = pl.DataFrame(
    {
        "y": [1, 0] * 3,
        "score": [0.9, 0.8, 0.6, 0.4, 0.2, 0.1],
        "w": [1, 10] * 3,
        "amount": [100, 20, 300, 50, 600, 10],
    }
)


def test_the_nightly_fraud_reports_figures(engine):
    cost = "total_cost(tp=5,fp=5,fn=amount)"
    expected = {"roc_auc": 2 / 3, "average_precision": 179 / 414, "precision": 1 / 6, "recall": 2 / 3}
    expected |= {"amount_recall": 2 / 5, "flag_rate": 12 / 33, "precision@6": 1 / 6, "recall@6": 1 / 3}
    expected |= {cost: 660, f"{cost}@best": 115}
    options = PLAIN | {"weight": "w", "amount": "amount", "engine": engine}
    found = imb.evaluate(FRAUD, threshold=0.5, metrics=list(expected), **options)
    assert found["estimate"].to_list() == close(list(expected.values()))
    chosen = imb.choose_threshold(FRAUD, f"{cost}@best", **options)
    assert chosen["estimate", "threshold", "note"].row(0) == (115, 0.2, "cut chosen on these rows")


def test_break_even():
    assert imb.break_even(fp=50, fn=5000) == 50 / 5050
    with pytest.raises(imb.InputError):
        imb.break_even(fp=0, fn=0)


def test_money_at_a_top_cut_is_the_mean_over_orders_of_ties(engine):
    rows = [
        (1, 0.9, 5),
        (0, 0.7, 40),
        (0, 0.6, 1),
        (1, 0.5, 7),
        (0, 0.5, 3),
        (1, 0.5, 90),
        (0, 0.3, 2),
        (0, 0.2, 80),
    ]
    frame = pl.DataFrame(rows, ["y", "score", "amount"], orient="row")
    orders = [[*rows[:3], *tie, *rows[6:]] for tie in itertools.permutations(rows[3:6])]
    for k in (2, 4, 7):
        caught, wasted = (
            np.mean([sum(a for y, _, a in order[:k] if y == side) for order in orders]) for side in (1, 0)
        )
        metrics = [f"amount_recall@{k}", f"total_cost(fp=amount,fn=0)@{k}"]
        found = imb.evaluate(frame, **PLAIN, amount="amount", metrics=metrics, interval=None, engine=engine)
        assert found["estimate"].to_list() == close([caught / 102, wasted])


def test_only_a_needed_amount_can_be_missing(engine):
    frame = FRAUD.with_columns(amount=pl.Series([100, None, 300, None, None, None]))
    options = PLAIN | {"amount": "amount", "metrics": "amount_recall@2", "interval": None, "engine": engine}
    assert imb.evaluate(frame, **options)["estimate", "dropped"].row(0) == (0.25, 1)
    with pytest.raises(imb.InputError, match="negative or infinite costs or amounts: -1"):
        imb.evaluate(FRAUD.with_columns(amount=-1), **options)


def spread(frame, statistic, replicates=300):
    random = np.random.default_rng(0)
    return np.std(
        [statistic(frame[random.integers(len(frame), size=len(frame))]) for _ in range(replicates)], axis=0
    )


def test_top_cuts_within_each_day_are_pooled(engine):
    frame = samples.binormal(3, 6000, 0.15).with_columns(
        day=pl.int_range(6000) % 6, amount="w", g=pl.int_range(6000) // 3000
    )
    frame = frame.with_columns(pl.col("score") * (1 + pl.col("day")))

    def by_hand(rows):
        place = pl.col("score").rank("ordinal", descending=True).over("day")
        money = pl.col("amount") * pl.col("y")
        return rows.select(
            pl.col("y").filter(place <= 60).mean(), money.filter(place <= 60).sum() / money.sum()
        ).row(0)

    metrics = ["precision@60", "amount_recall@60"]
    found = imb.evaluate(
        frame, **PLAIN, per="day", by="g", amount="amount", metrics=metrics, engine=engine
    ).filter(g=1)
    assert found["estimate"].to_list() == close([*by_hand(frame.filter(g=1))])
    np.testing.assert_allclose(
        (found["upper"] - found["lower"]) / 3.92, spread(frame.filter(g=1), by_hand), rtol=0.17
    )
    paired = imb.compare(
        frame, label="y", score=["rival", "score"], per="day", metrics="recall@5%", engine=engine
    )
    assert paired.select(pl.col("difference").is_between("lower", "upper")).item()
    with pytest.raises(imb.InputError, match="per applies to top cuts"):
        imb.evaluate(frame, **PLAIN, per="day", metrics="roc_auc")


def test_intervals_of_money_and_of_the_calibration_line(engine):
    frame = samples.binormal(4, 3000, 0.15).with_columns(amount=pl.col("w").sqrt())
    options = PLAIN | {
        "amount": "amount",
        "metrics": ["amount_recall@10%", "observed_expected", "calibration_slope"],
    }
    found = imb.evaluate(frame, engine=engine, **options)
    expected = spread(
        frame, lambda rows: imb.evaluate(rows, interval=None, **options)["estimate"].to_numpy(), 100
    )
    np.testing.assert_allclose((found["upper"] - found["lower"]) / 3.92, expected, rtol=0.22)


def test_another_prevalence(engine):
    frame = samples.tied(6, rows=200)
    metrics = ["prevalence", "average_precision", "precision@threshold=0.5"]
    found = imb.evaluate(frame, **PLAIN, weight="w", by="g", prevalence=0.01, metrics=metrics, engine=engine)
    y, score, w = frame.filter(g=1)["y", "score", "w"].to_numpy().T
    restated = w * np.where(y, 0.01 / (w @ y), 0.99 / (w @ (1 - y)))
    expected = [
        0.01,
        sk.average_precision_score(y, score, sample_weight=restated),
        sk.precision_score(y, score >= 0.5, sample_weight=restated),
    ]
    assert found.filter(g=1)["estimate"].to_list() == close(expected)
    assert found.filter(g=3)["estimate", "note"].row(1) == (
        None,
        "no usable rows; restating needs both classes",
    )
    weights = imb.class_weights("y", weight="w", prevalence=0.01)
    assert frame.filter(g=1).select(imb.average_precision("y", "score", weight=weights)).item() == close(
        expected[1]
    )


@pytest.mark.parametrize("form", ["frame", "csv", "relation"])
def test_a_threshold_is_chosen_on_some_rows_and_judged_on_others(form, tmp_path):
    day = pl.lit(datetime.date(2026, 3, 1)) + pl.duration(days=pl.int_range(2000) % 10)
    frame = samples.binormal(5, 2000, 0.2).with_columns(day=day, g=pl.int_range(2000) // 1000)
    early = pl.col("day") < datetime.date(2026, 3, 6)
    frame = frame.with_columns(g=pl.when(~early & (pl.int_range(2000) < 20)).then(7).otherwise("g"))
    frame.write_csv(tmp_path / "a.csv")
    source = {
        "frame": frame,
        "csv": tmp_path / "a.csv",
        "relation": duckdb.connect().from_arrow(frame.to_arrow()),
    }[form]
    filters = {"where": "day < '2026-03-06'", "report_where": "day >= '2026-03-06'"}
    found = imb.choose_threshold(source, "recall@precision=0.7", **PLAIN, by="g", **filters)
    for g in (0, 1):
        chosen, judged = frame.filter(early, g=g), frame.filter(~early, g=g)
        precision, recall, thresholds = sk.precision_recall_curve(chosen["y"], chosen["score"])
        threshold = thresholds[recall[:-1] == recall[precision >= 0.7].max()].max()
        expected = [
            (close(peer(judged["y"], judged["score"] >= threshold)), threshold, None)
            for peer in (sk.recall_score, sk.precision_score)
        ]
        assert found.filter(g=g)["estimate", "threshold", "note"].rows()[:2] == expected
    assert found.filter(g=7)["estimate", "note"].row(0) == (None, "no threshold was found for this segment")


def test_a_threshold_on_another_table_follows_the_direction(engine):
    frame = pl.DataFrame({"y": [1, 1, 0, 0], "score": [500, 600, 700, 800]})
    options = {
        "higher_is_positive": False,
        "report_on": frame.with_columns(pl.col("score") + 100),
        "engine": engine,
    }
    found = imb.choose_threshold(frame, "f1@best", **PLAIN, metrics="recall", **options)
    assert found["threshold", "estimate"].row(0) == (600, 0.5)
    for goal, cause in [("roc_auc", "has no cut"), ("recall@precision=1", "no threshold meets")]:
        with pytest.raises(imb.InputError, match=cause):
            imb.choose_threshold(frame, goal, **PLAIN)
