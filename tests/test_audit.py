"""Each fault gives its finding, and a healthy table none."""

import polars as pl
import pytest
import samples

import polars_imb as imb
from polars_imb.command_line import main

HEALTHY = imb.stratified_folds(samples.binormal(0, 8000, 0.08).with_row_index("id"), label="y").with_columns(
    g=pl.col("id") % 4
)
OPTIONS = {"label": "y", "score": "score", "fold": "fold", "id": "id"}
score, y = pl.col("score"), pl.col("y")


def test_a_healthy_table_has_no_finding(engine):
    train = pl.DataFrame({"id": [-1, -2]})
    found = imb.audit(HEALTHY, **OPTIONS, by=[[], ["g"]], threshold=0.5, train=train, engine=engine)
    assert (found.height, found.columns[-4:]) == (0, ["finding", "value", "figures", "remedy"])


FAULTS = {
    "no_better_than_majority": (HEALTHY, {"threshold": 0.05}),
    "auc_hides_poor_precision": (samples.binormal(1, 60_000, 0.001), {"fold": None, "id": None}),
    "few_positives": (HEALTHY.with_columns(g=pl.col("id") < 150), {"by": "g"}),
    "miscalibrated": (HEALTHY.with_columns(score.sqrt()), {}),
    "inverted_score": (HEALTHY.with_columns(-score), {}),
    "near_constant_score": (HEALTHY.with_columns(score / 1e6 + 7), {}),
    "suspiciously_perfect": (HEALTHY.with_columns(score + 2 * y), {}),
    "leaked_ids": (pl.concat([HEALTHY, HEALTHY.head(9).with_columns((pl.col("fold") + 1) % 5)]), {}),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_found_alone(engine, fault):
    frame, options = FAULTS[fault]
    found = imb.audit(frame, **OPTIONS | options, engine=engine)
    assert found["finding"].to_list() == [fault]
    assert found.select(pl.col("figures").str.contains(r"\d") & pl.col("remedy").is_not_null()).item()


def test_ids_shared_with_training_and_a_fold_short_of_positives(tmp_path, capsys):
    HEALTHY.filter(~y | (pl.col("fold") > 0) | (pl.col("id") < 100)).write_parquet(tmp_path / "test.parquet")
    (tmp_path / "train.csv").write_text("ID\n3\n4\n4\n99999\n")
    options = [
        "--label=y",
        "--score=rival",
        "--fold=fold",
        "--id=id",
        f"--train={tmp_path / 'train.csv'}",
        "--format=json",
    ]
    assert main(["audit", str(tmp_path / "test.parquet"), *options]) == 0
    found = pl.read_json(capsys.readouterr().out.encode()).filter(pl.col("finding") != "miscalibrated")
    assert found["fold", "finding"].rows() == [(0, "few_positives"), (None, "leaked_ids")]
    assert found["figures"][1] == "2 ids lie in both the training and the test table, such as '3', '4'"
