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

FOR_AMOUNTS = (f"amount_recall@{TOP_FRACTION:.0%}", "amount_recall")  # with scores, and with decisions

FOR_REGRESSION = ("mae", "rmse", "r2", "bias", "wape")
FOR_RANKING = ("ndcg@10", "map", "mrr", "precision@10", "recall@100")


def _each_and_averaged(names: tuple[str, ...], averages: tuple[str, ...]) -> tuple[str, ...]:
    return (*names, *(f"{name}(average={average})" for average in averages for name in names))


_REPORT = ("precision", "recall", "f1")
FOR_MULTICLASS = (*_each_and_averaged(_REPORT, ("macro", "weighted")), "accuracy")
FOR_MULTILABEL = (*_each_and_averaged(_REPORT, ("micro", "macro", "weighted", "samples")), "hamming_loss")
# With scores and no threshold.
FOR_MULTILABEL_SCORES = _each_and_averaged(("average_precision", "roc_auc"), ("macro",))
