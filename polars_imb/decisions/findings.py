"""What the audit counts as a finding, and what it advises."""

from collections.abc import Sequence
from dataclasses import dataclass

lazy import polars as pl

FEW_IN_SEGMENT, FEW_IN_FOLD = 30, 10
_CALIBRATED = 0.8, 1.25
COLUMNS = ("grouping", "model", "finding", "value", "figures", "remedy")


@dataclass(frozen=True)
class _Rule:
    finding: str
    applies: pl.Expr
    value: pl.Expr
    figures: pl.Expr
    remedy: str


def _say(template: str, *values: pl.Expr) -> pl.Expr:
    return pl.format(template, *(value.round_sig_figs(3) for value in values))


def _too_few(least: int, remedy: str) -> _Rule:
    rarer = pl.min_horizontal("positives", pl.col("n") - pl.col("positives"))
    return _Rule(
        "few_positives", rarer < least, rarer, pl.format("{} positives in {} rows", "positives", "n"), remedy
    )


def _is_off(name: str) -> pl.Expr:
    """Far enough from 1 to matter, and surely not 1."""
    sure = (pl.col(f"{name}_lower") > 1) | (pl.col(f"{name}_upper") < 1)
    return sure & ~pl.col(name).is_between(*_CALIBRATED)


def needs_intervals(results: pl.DataFrame) -> bool:
    """Whether any estimate would be a finding if it were sure."""
    metric, value = pl.col("metric"), pl.col("estimate")
    off = metric.is_in(["observed_expected", "calibration_slope"]) & ~value.is_between(*_CALIBRATED)
    return results.filter(off | (metric == "roc_auc") & (value < 0.5)).height > 0


def of_segments(table: pl.DataFrame) -> pl.DataFrame:
    auc, ap, base, accuracy = map(pl.col, ("roc_auc", "average_precision", "prevalence", "accuracy"))
    majority, lowest, highest = pl.max_horizontal(base, 1 - base), pl.col("min"), pl.col("max")
    ratio, slope = pl.col("observed_expected"), pl.col("calibration_slope")
    narrow = (
        (pl.col("n") > 1)
        & (highest - lowest <= 1e-4 * pl.max_horizontal(highest.abs(), lowest.abs()))
        & (highest - lowest).is_finite()
    )
    rules = [
        _too_few(
            FEW_IN_SEGMENT, "Read the intervals, not the estimates. Merge segments, or wait for more labels."
        ),
        _Rule(
            "no_better_than_majority",
            (accuracy <= majority + 1e-12) & (majority < 1),
            accuracy,
            _say("accuracy is {}, and always saying the commoner class gives {}", accuracy, majority),
            "Do not report accuracy. Report precision and recall, or the cost, at this threshold.",
        ),
        _Rule(
            "auc_hides_poor_precision",
            (auc >= 0.85) & (ap < 0.1),
            ap,
            _say("ROC-AUC is {}, but average precision is {} at a prevalence of {}", auc, ap, base),
            "Most flags will be false alarms. Report precision at the budget that can be reviewed.",
        ),
        _Rule(
            "miscalibrated",
            _is_off("observed_expected") | _is_off("calibration_slope"),
            ratio,
            pl.concat_str(
                _say("observed over expected is {}", ratio),
                _say(", and the slope is {}", slope),
                ignore_nulls=True,
            ),
            "Before using the scores as probabilities, undo any resampling with prior_shift, or "
            "calibrate them.",
        ),
        _Rule(
            "inverted_score",
            pl.col("roc_auc_upper") < 0.5,
            auc,
            _say("ROC-AUC is {}, which is worse than chance", auc),
            "Check which class is positive and which column holds its score, or set higher_is_positive.",
        ),
        _Rule(
            "near_constant_score",
            (pl.col("tied") >= 0.9) | narrow,
            pl.col("tied"),
            pl.concat_str(
                _say("{} of the pairs of a positive and a negative tie, and ", pl.col("tied")),
                _say("the scores span {}", highest - lowest),
                ignore_nulls=True,
            ),
            "Check for a default value, rounding, or a model that did not train.",
        ),
        _Rule(
            "suspiciously_perfect",
            (auc >= 0.999) & (ap >= 0.99) & (pl.col("positives") >= FEW_IN_FOLD),
            auc,
            _say("ROC-AUC is {} and average precision is {}", auc, ap),
            "Look for a feature that is known only after the outcome, or for test rows in the training data.",
        ),
    ]
    return _apply(rules, table)


def of_folds(table: pl.DataFrame) -> pl.DataFrame:
    return _apply(
        [_too_few(FEW_IN_FOLD, "Use fewer folds, stratify them, and read the pooled metric.")], table
    )


def of_leaks(leaks: Sequence[tuple[int, str]]) -> pl.DataFrame:
    table = pl.DataFrame(leaks, {"count": pl.Int64, "text": pl.String}, orient="row")
    remedy = "Split by id first, and oversample only inside each training fold."
    rule = _Rule("leaked_ids", pl.col("count") > 0, pl.col("count"), pl.col("text"), remedy)
    return _apply([rule], table.with_columns(grouping=pl.lit(""), model=pl.lit(None, pl.String)))


def _apply(rules: Sequence[_Rule], table: pl.DataFrame) -> pl.DataFrame:
    keys = [name for name in table.columns if name.startswith("by:")]
    found = (
        table.with_row_index("row")
        .filter(rule.applies)
        .with_columns(
            finding=pl.lit(rule.finding),
            value=rule.value.cast(pl.Float64),
            figures=rule.figures,
            remedy=pl.lit(rule.remedy),
        )
        for rule in rules
    )
    return pl.concat(found).sort("row", maintain_order=True)[[*keys, *COLUMNS]]
