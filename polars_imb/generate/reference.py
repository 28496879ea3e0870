"""The docs' table of metrics."""

from polars_imb.metrics.listing import describe
from polars_imb.metrics.registry import METRICS

_HEAD = """\
# Metrics

<!-- Generated from the registry by `python -m polars_imb.generate`. -->

A metric marked `@cut` works at [any cut](evaluate.md#cuts). Every metric has a bootstrap interval; the last
column names its [analytic one](intervals.md#methods). `polars-imb metrics` prints the same list.

"""


def page() -> str:
    rows = [describe(metric) for metric in METRICS.values()]
    for row in rows:
        row["Metric"] = f"`{row['Metric']}`"
    lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return _HEAD + "".join(f"| {' | '.join(line)} |\n" for line in lines)
