"""Table macros for curves, and for bins of scores."""

from collections.abc import Iterator

from polars_imb.engines.sql import reductions
from polars_imb.engines.sql.query import Query, named, new_plan, select
from polars_imb.generate.aggregate_macros import request_of
from polars_imb.generate.macro import guarded, macro, passed, refusals
from polars_imb.generate.shared_steps import ROWS, SEGMENTS, after_reading
from polars_imb.generate.table_macros import INPUT, OPTIONAL
from polars_imb.metrics import cuts
from polars_imb.metrics.bands import BANDS, RELIABILITY, Band
from polars_imb.metrics.curves import CURVES, FROM_NOTHING, is_kept
from polars_imb.metrics.registry import METRICS
from polars_imb.metrics.sql_value import Sql
from polars_imb.metrics.statistics import TOLERANCE, Confusion

_BINS = frozendict(bins=10, strategy="quantile", edges=None, confidence=0.95)
_COUNTS = ("true_pos", "false_pos", "false_neg", "true_neg")


def macros() -> Iterator[str]:
    yield _points()
    for kind, names in CURVES.items():
        names = (*names, "precision", "recall", "fpr", "flag_rate", "f1") if kind == "thresholds" else names
        costs = METRICS["cost"].parameters if kind == "cost" else {}
        values = [
            f'{request_of(METRICS[name]).apply(Confusion(*map(Sql, _COUNTS)))} AS "{name}"' for name in names
        ]
        source = f"imb._points({passed(*INPUT, *OPTIONAL)}, points, {str(kind in FROM_NOTHING).lower()})"
        checks = ["WHEN points < 3 THEN error('points must be at least 3')", *refusals(costs)]
        body = select(
            ["segment_keys.*", "cut_score AS threshold", *values], source, where=guarded(checks, "true")
        )
        comment = f"At each distinct score, from the highest down: {', '.join(names)}. points thins the rows."
        name, optional = (
            kind if kind == "thresholds" else f"{kind}_curve",
            costs | {"points": None} | dict(OPTIONAL),
        )
        yield macro(
            name,
            INPUT,
            optional,
            f"{body}\nORDER BY segment_keys, cut_score DESC, is_scored",
            comment,
            table=True,
        )
    yield _bins()
    yield _table(
        "bands",
        "band",
        "DESC",
        BANDS,
        "Bins of scores from the highest down, with the rate of positives and its Wilson interval.",
    )
    yield _table(
        "reliability",
        "bin",
        "ASC",
        RELIABILITY,
        "Bins of probabilities, with their mean and the observed rate with its Wilson interval.",
    )


def _points() -> str:
    query, t = Query(["segment"]), reductions.tally_of(new_plan())
    tally = reductions.add_every_score(query, ROWS, "value")

    def counts(c: Confusion) -> list[str]:
        return named(dict(zip(_COUNTS, c.cells, strict=True)))

    kept = is_kept(t, Sql("(points - CAST(from_nothing AS INTEGER))"))
    parts = [
        select(
            [
                "segment",
                "CAST(value AS DOUBLE) AS cut_score",
                "true AS is_scored",
                *counts(t.at_each_cell),
            ],
            tally,
            where=f"points IS NULL OR {kept}",
        ),
        select(
            ["DISTINCT segment", "CAST('inf' AS DOUBLE)", "false", *counts(cuts.at_nothing(t))],
            tally,
            where="from_nothing",
        ),
    ]
    body = select(
        ["*"], f"{SEGMENTS} JOIN {query.add('points', '\nUNION ALL\n'.join(parts))} USING (segment)"
    )
    return macro(
        "_points",
        [*INPUT, *OPTIONAL, "points", "from_nothing"],
        {},
        after_reading(query.text(body)),
        "The confusion counts along a curve.",
        table=True,
    )


def _bins() -> str:
    query = Query(["segment"])
    below = " - ".join(
        f"sum(mass) {query.over('ORDER BY value', *tied)}" for tied in ([], ["RANGE CURRENT ROW"])
    )
    quantile = f"least(floor(({below}) * bins / sum(mass) {query.over()} * (1 + {TOLERANCE})), bins - 1)"
    given = "coalesce(edges, list_transform(range(1, CAST(bins AS INTEGER)), lambda imb_at: imb_at / bins))"
    number = (
        f"CASE WHEN edges IS NULL AND strategy = 'quantile' THEN {quantile}\n"
        f"    ELSE len(list_filter({given}, lambda imb_edge: imb._at_least(value, imb_edge))) END AS "
        "bin_number"
    )
    sums = [
        "segment",
        "bin_number",
        "CAST(min(value) AS DOUBLE) AS min_score",
        "CAST(max(value) AS DOUBLE) AS max_score",
    ]
    sums += [
        "count(*) AS row_count",
        "count(*) FILTER (is_positive) AS positive_rows",
        "sum(mass) AS bin_mass",
    ]
    sums += ["sum(pos) AS bin_pos", "sum(mass * mass) AS squares", "sum(mass * value) AS expected"]
    binned = query.add(
        "binned", select(sums, query.add("placed", select(["*", number], ROWS)), group=sums[:2])
    )
    running = [
        f"sum(bin_{name}) {query.over(*order)} AS {name}_{end}"
        for end, order in (("above", ["ORDER BY bin_number DESC"]), ("total", []))
        for name in ("mass", "pos")
    ]
    checks = refusals(_BINS)
    body = select(
        ["segment_keys", f"{binned}.*", *running],
        f"{SEGMENTS} JOIN {binned} USING (segment)",
        where=guarded(checks, "true"),
    )
    return macro(
        "_bins",
        [*INPUT, *OPTIONAL, *_BINS],
        {},
        after_reading(query.text(body)),
        "The sums in each bin of scores.",
        table=True,
    )


def _table(name: str, unit: str, order: str, shown: tuple[str, ...], comment: str) -> str:
    band = Band(
        *map(
            Sql,
            (
                "bin_mass",
                "bin_pos",
                "squares",
                "expected",
                "mass_above",
                "pos_above",
                "mass_total",
                "pos_total",
            ),
        )
    )
    values = band.columns(Sql("imb_z"))
    columns = [
        "segment_keys.*",
        f"row_number() OVER (PARTITION BY segment ORDER BY bin_number {order}) AS {unit}",
    ]
    columns += [
        "min_score",
        "max_score",
        "row_count AS n",
        "positive_rows AS positives",
        "bin_mass AS total_weight",
    ]
    source = f"imb._bins({passed(*INPUT, *OPTIONAL, *_BINS)}),\n"
    source += "    (SELECT imb._normal_critical(confidence) AS imb_z)"
    valid = (
        "min_score >= 0 AND max_score <= 1 OR error('reliability needs probabilities')"
        if "predicted" in shown
        else ""
    )
    body = select([*columns, *named({each: values[each] for each in shown})], source, where=valid)
    return macro(
        name,
        INPUT,
        dict(_BINS | OPTIONAL),
        f"{body}\nORDER BY segment_keys, bin_number {order}",
        comment,
        table=True,
    )
