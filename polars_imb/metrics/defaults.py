"""The metrics that are reported when none are named."""

TOP_FRACTION = 0.01
FOR_SCORES = (
    "prevalence",
    "average_precision",
    "roc_auc",
    *(f"{name}@{TOP_FRACTION:.0%}" for name in ("precision", "recall", "lift")),
    "log_loss",  # these two only where the scores are probabilities
    "brier",
)
# With a threshold or hard predictions.
DECISIONS = ("tp", "fp", "fn", "tn", "precision", "recall", "specificity", "f1", "balanced_accuracy", "mcc")
