"""The docs' tables of metrics."""

from polars_imb.metrics.listing import describe
from polars_imb.metrics.registry import BY_TASK, Task

_HEAD = """\
# Metrics

<!-- Generated from the registry by `python -m polars_imb.generate`. -->

A metric marked `@cut` works at [any cut](evaluate.md#cuts), and one marked `@k` at a rank. One that takes an
`average` gives [each class](tasks.md#averages) without it. The last column names the metric's
[analytic interval](intervals.md#methods). `polars-imb metrics` prints the same lists.
"""


def page() -> str:
    return _HEAD + "".join(f"\n## {task.title()}\n\n{_table(task)}" for task in BY_TASK)


def _table(task: Task) -> str:
    rows = [describe(metric) for metric in BY_TASK[task].values()]
    for row in rows:
        row["Metric"] = f"`{row['Metric']}`"
    lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
