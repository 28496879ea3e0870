"""The generated files' contents, by their path in the checkout."""

from polars_imb.generate import examples, functions, macros, reference
from polars_imb.metrics.registry import BY_TASK


def generated_files() -> dict[str, str]:
    return {
        **{f"polars_imb/expressions/{task}.py": functions.module(task) for task in BY_TASK},
        "sql/duckdb.sql": macros.script(),
        **dict(examples.examples()),
        "docs/metrics.md": reference.page(),
    }
