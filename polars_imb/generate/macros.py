"""Assembles sql/duckdb.sql."""

from importlib.resources import files
from string import Template

import numpy as np

from polars_imb.engines import labels
from polars_imb.generate import (
    aggregate_macros,
    class_macros,
    curve_macros,
    interval_macros,
    ranking_macros,
    regression_macros,
    shared_steps,
    table_macros,
)
from polars_imb.generate.macro import section
from polars_imb.metrics.sql_value import literal

_HEAD = """\
-- polars_imb's metrics for DuckDB. In the shell:  .read sql/duckdb.sql
-- Generated from the registry by `python -m polars_imb.generate`. The manual is docs/sql.md.
--
--   SELECT country, imb.roc_auc(y, score) FROM preds GROUP BY country;
--   FROM imb.evaluate('preds', y, score, by := {country: country});
--
-- The macros live in a catalog in memory, so nothing is written to your database. Names that start with an
-- underscore are internal.

ATTACH IF NOT EXISTS ':memory:' AS imb (READ_WRITE);
"""


def script() -> str:
    return "\n".join(
        [
            _HEAD,
            section("Checks of labels, scores and weights."),
            _written("checks.sql", **_label_words()),
            section("Aggregate macros, for any GROUP BY."),
            _written("lists.sql"),
            *aggregate_macros.macros(),
            section("Table macros: every metric at every cut, for tables of any size."),
            *shared_steps.macros(),
            *table_macros.macros(),
            section("Regression."),
            *regression_macros.macros(),
            section("Ranking."),
            _written("ranks.sql"),
            *ranking_macros.macros(),
            section("Multiclass and multilabel."),
            _written("classes.sql", whole_float=labels.WHOLE_FLOAT[0]),
            *class_macros.macros(),
            section("Analytic intervals."),
            _written("distributions.sql", nodes=_nodes()),
            *interval_macros.macros(),
            section("Curves, and bins of scores."),
            *curve_macros.macros(),
        ]
    )


def _written(name: str, **values: str) -> str:
    return Template((files(__package__) / name).read_text(encoding="utf-8")).substitute(values)


def _label_words() -> dict[str, str]:
    pairs = (f"list_has_all([{literal(yes)}, {literal(no)}], imb_words)" for yes, no in labels.PLAIN_PAIRS)
    return {
        "positive_words": "[" + ", ".join(str(literal(word)) for word in labels.positive_words(None)) + "]",
        "is_plain": "\n                OR ".join(pairs),
        "plain_names": labels.PLAIN_NAMES,
    }


def _nodes() -> str:
    nodes, weights = np.polynomial.legendre.leggauss(32)
    pairs = [
        f"[{(node + 1) / 2:.12e}, {weight / 2:.11e}]" for node, weight in zip(nodes, weights, strict=True)
    ]
    return (
        "[" + ",\n     ".join(", ".join(pairs[first : first + 2]) for first in range(0, len(pairs), 2)) + "]"
    )
