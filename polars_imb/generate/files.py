"""The generated files' contents, by their path in the checkout."""

from polars_imb.generate import functions, macros, reference


def generated_files() -> dict[str, str]:
    return {
        "polars_imb/expressions.py": functions.module(),
        "sql/duckdb.sql": macros.script(),
        "docs/metrics.md": reference.page(),
    }
