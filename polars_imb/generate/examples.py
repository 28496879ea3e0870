"""Worked examples of standalone queries, in each dialect."""

import shlex
from collections.abc import Iterator
from typing import Any

from polars_imb.metrics.dialects import DIALECTS
from polars_imb.standalone.to_sql import to_sql

# By the table that each one reads: its options, and its metrics.
_EXAMPLES: dict[str, tuple[dict[str, Any], list[str]]] = {
    "preds": (
        {"label": "y", "score": "score", "weight": "w", "by": "country"},
        ["roc_auc", "average_precision", "recall@1%"],
    ),
    "search": ({"task": "ranking"}, ["ndcg@10", "mrr"]),
}


def examples() -> Iterator[tuple[str, str]]:
    """Each one's path in the checkout, and its text."""
    for dialect in DIALECTS:
        for table, (own, metrics) in _EXAMPLES.items():
            options = {"dialect": dialect, **own}
            given = [*options.items(), *(("metric", each) for each in metrics)]
            command = shlex.join(
                ["polars-imb", "sql", table, *(f"--{name}={value}" for name, value in given)]
            )
            yield (
                f"sql/examples/{dialect}_{table}.sql",
                f"-- {command}\n{to_sql(table, metrics=metrics, **options)}",
            )
