"""Table macros. They print the same reductions and formulas that the DuckDB engine runs."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from polars_imb.engines.sql import reductions
from polars_imb.engines.sql.query import Query, named, new_plan, select
from polars_imb.generate.aggregate_macros import CELLS, COMMON, request_of
from polars_imb.generate.macro import guarded, macro, parameter, passed, refusals
from polars_imb.metrics import cuts
from polars_imb.metrics.algebra import Value
from polars_imb.metrics.cuts import CUT_KINDS, Cut, Flagged
from polars_imb.metrics.defaults import DECISIONS, FOR_SCORES, TOP_FRACTION
from polars_imb.metrics.measure import measure, merit
from polars_imb.metrics.registry import METRICS, Metric
from polars_imb.metrics.spelling import parse
from polars_imb.metrics.sql_value import Sql, literal
from polars_imb.metrics.statistics import Confusion, Masses, Rows, Tally, rest

INPUT = ("source", "label", "score", "weight", "positive", "by")
OPTIONAL: frozendict[str, object] = frozendict(COMMON | {"by": Sql("{}")})
COUNTS = ("n", "positives", "dropped")
_CUTS = frozendict({kind: False if kind == "best" else None for kind in CUT_KINDS})
_CONFUSION = Confusion(*map(Sql, CELLS))


def call(name: str, *more: str, **replaced: str) -> str:
    return f"imb.{name}({', '.join([*(replaced.get(each, passed(each)) for each in INPUT), *more])})"


def macros() -> Iterator[str]:
    yield from _readers()
    yield from _tallies()
    comment = "The rest of a sum, without rounding dust."
    yield macro("_rest", ["whole", "part"], {}, str(rest(Sql("whole"), Sql("part"))), comment)
    yield from _cuts()
    for metric in METRICS.values():
        if metric.has_macro:
            yield _metric(metric)
    yield _evaluate()


def _helper(name: str, more: Sequence[str], body: str, comment: str) -> str:
    return macro(name, [*INPUT, *more], {}, body, comment, table=True)


def _readers() -> Iterator[str]:
    read = [
        '"by" AS segment_keys',
        "imb._is_positive(label, positive) AS is_positive",
        "imb._score(score) AS value",
        "imb._mass(weight) AS mass",
        'typeof("by") = typeof({}) AND typeof(weight) = typeof(NULL) AS is_plain',
    ]
    query = Query(["segment"])
    usable = "is_positive IS NOT NULL AND value IS NOT NULL AND mass IS NOT NULL AS usable"
    marked = select(
        ["*", usable, *reductions.CLASS_MASSES], query.add("read", select(read, "query_table(source)"))
    )
    yield _helper("_marked", [], query.text(marked), "Every row, with its checked values.")

    number = "row_number() OVER (ORDER BY segment_keys) AS segment"
    counted = select(["segment_keys", number, *reductions.COUNTS], call("_marked"), group=["segment_keys"])
    yield _helper("_segments", [], counted, "The segments, numbered, with their counts of rows.")

    checks = ["WHEN NOT imb._labels_ok(label, positive) THEN NULL"]
    checks += ["WHEN count(*) = 0 THEN error('no row is usable: the table is empty')"]
    query = Query(["segment"])
    checked = query.add("checked", select([f"{guarded(checks, 'true')} AS labels_ok"], "query_table(source)"))
    body = select(["*"], f"{call('_segments')}, {checked}", where="labels_ok")
    body += "\nQUALIFY sum(total_weight) OVER () > 0"
    body += " OR error('no row is usable: each lacks a value or has weight 0')"
    yield _helper("_checked", [], query.text(body), "The segments, or an error if the input is bad.")

    source = f"{call('_marked')} r\nJOIN {call('_segments')} s"
    source += " ON r.segment_keys IS NOT DISTINCT FROM s.segment_keys"
    yield _helper(
        "_rows", [], select(["segment", "r.*"], source, where="usable AND mass > 0"), "The usable rows."
    )


def _tallies() -> Iterator[str]:
    query, columns = Query(["segment"]), ["segment", *reductions.TALLY_COLUMNS]
    rows = query.add("rows", select(["*"], call("_rows"), where="row_filter"))
    tally = reductions.add_tally(query, rows, call("_segments"), "value", [Sql("top_mass")])
    body = query.text(select(columns, tally))
    comment = "The score tally. A cell starts at top_mass, an expression that may use total_weight."
    yield macro("_tally", [*INPUT, "top_mass"], {"row_filter": True}, body, comment, table=True)

    query = Query()
    rows = query.add("rows", select(["*"], call("_marked"), where="is_plain AND usable"))
    cells = reductions.add_positive_cells(query, rows, call("_segments"), "value")
    routes = [
        select(["1 AS segment", *reductions.TALLY_COLUMNS], cells),
        select(["*"], call("_tally", "NULL", "row_filter := NOT is_plain")),
    ]
    comment = "The tally's cells that hold positives: from ranks if there are no weights or segments."
    yield _helper("_positive_cells", [], query.text("\nUNION ALL\n".join(routes)), comment)


def reduced(
    source: str,
    statistics: Callable[..., Masses],
    outputs: Callable[..., Mapping[str, Value]],
    query: Query | None = None,
) -> tuple[Query, str]:
    """A query, and the name of its step with `segment` and the outputs."""
    query, plan = query or Query(["segment"]), new_plan()
    columns = named(outputs(statistics(plan)))
    return query, query.add("found", select(["segment", *columns], query.run(source, plan)))


def _cuts() -> Iterator[str]:
    def cut_macro(
        name: str, more: Sequence[str], source: str, flag: Callable[..., Flagged], **read: str
    ) -> str:
        def outputs(statistics: Masses) -> Mapping[str, Value]:
            flagged = flag(statistics)
            counts = {
                f"{cell}_at_cut": value for cell, value in zip(CELLS, flagged.counts.cells, strict=True)
            }
            return counts | {"score_at_cut": flagged.threshold}

        query, found = reduced(
            source, reductions.tally_of if "_tally" in source else reductions.rows_of, outputs
        )
        columns = ["segment_keys", *COUNTS, *(f"{cell}_at_cut AS {cell}" for cell in CELLS)]
        columns.append("CAST(score_at_cut AS DOUBLE) AS cut_score")
        body = select(columns, f"{call('_checked', **read)} LEFT JOIN {found} USING (segment)")
        return _helper(f"_at_{name}", more, query.text(body), f"The confusion counts at a cut by {name}.")

    def fixed(rows: Rows) -> Flagged:
        return Flagged(
            cuts.at_flags(rows, Sql("imb._at_least(value, threshold)")).counts, parameter("threshold")
        )

    def limit(cut: Cut) -> Callable[[Tally], Flagged]:
        return lambda t: cuts.at_top(t, cut) if cut.is_top else cuts.under_limit(t, cut)

    yield cut_macro("threshold", ["threshold"], call("_rows"), fixed)
    for kind in CUT_KINDS[1:-1]:
        cut = Cut(kind, parameter(kind))
        top = str(cut.reach(reductions.TOTAL_WEIGHT)) if cut.is_top else "NULL"
        yield cut_macro(kind, [kind], call("_tally", top), limit(cut))
    merits = ["cell_merit", "idle_merit"]
    yield cut_macro("best", merits, call("_tally", "NULL"), lambda t: cuts.at_best(t, *map(Sql, merits)))

    given = {kind: "best" if kind == "best" else f"{parameter(kind)} IS NOT NULL" for kind in CUT_KINDS}
    count = " + ".join(f"CAST({condition} AS INTEGER)" for condition in given.values())
    hard = call("_at_threshold", "1", score="CAST(imb._is_positive(score, positive) AS INTEGER)")
    hard_ok = "(SELECT imb._predictions_ok(label, score, positive) FROM query_table(source))"
    routes = [
        select(["* REPLACE (CAST(NULL AS DOUBLE) AS cut_score)"], hard, where=f"{count} = 0\nAND {hard_ok}")
    ]
    for kind, condition in given.items():
        routes.append(
            select(
                ["*"], call(f"_at_{kind}", *(merits if kind == "best" else [passed(kind)])), where=condition
            )
        )
    query = Query(["segment"])
    chosen = query.add("chosen", "\nUNION ALL\n".join(routes))
    checks = [f"WHEN {count} > 1\n    THEN error('give one cut, not several')", *refusals({}, CUT_KINDS)]
    body = query.text(select(["*"], chosen, where=guarded(checks, "true")))
    yield _helper("_at_cut", [*CUT_KINDS, *merits], body, "The confusion counts at whichever cut is given.")


def _metric(metric: Metric) -> str:
    request, optional = request_of(metric), metric.parameters | dict(OPTIONAL)
    read = {} if metric.reads_scores else {"score": "0"}
    checks, query, hint = refusals(metric.parameters), Query(["segment"]), ""
    if metric.reads == "confusion":
        tally = reductions.tally_of(new_plan())
        each = Confusion(
            tally.pos_above,
            tally.neg_above,
            Sql("imb._rest(all_pos, pos_above)"),
            Sql("imb._rest(all_neg, neg_above)"),
        )
        merits = [f"\n    {merit(request, counts)}" for counts in (each, cuts.at_nothing(tally))]
        if metric.better is None:
            checks.append(f"WHEN best THEN error('{metric.name} has no best threshold')")
        source = call("_at_cut", passed(*CUT_KINDS), *merits)
        columns = [f"{request.apply(_CONFUSION)} AS estimate", "cut_score AS threshold"]
        optional, hint = dict(_CUTS) | optional, " Give one cut. Without any, score holds hard predictions."
    else:
        statistics = {"row": call("_rows", **read), "tally": call("_tally", "NULL")}.get(
            metric.reads, call("_positive_cells")
        )
        of = reductions.rows_of if metric.reads == "row" else reductions.tally_of
        _, found = reduced(
            statistics, of, lambda each: {"estimate": measure([request], each)[0].estimate}, query
        )
        source, columns = f"{call('_checked', **read)} LEFT JOIN {found} USING (segment)", ["estimate"]
    body = query.text(by_segment(columns, source, checks))
    required = [name for name in INPUT[:3] if name not in read]
    return macro(metric.name, required, optional, body, metric.summary + hint, table=True)


def by_segment(columns: Sequence[str], source: str, checks: Sequence[str] = (), order: str = "") -> str:
    where = guarded(checks, "true") if checks else ""
    return (
        select(["segment_keys.*", *columns, *COUNTS], source, where=where) + f"\nORDER BY segment_keys{order}"
    )


def _evaluate() -> str:
    requests = {spelling: parse(spelling) for spelling in FOR_SCORES}
    rows: dict[str, tuple[Value, Value, Value]] = {}  # estimate, threshold, and whether it is shown

    def outputs(reads_tally: bool) -> Callable[[Masses], Mapping[str, Value]]:
        def of(statistics: Masses) -> Mapping[str, Value]:
            chosen = {
                spelling: each for spelling, each in requests.items() if each.reads_tally == reads_tally
            }
            columns: dict[str, Value] = {}
            for (spelling, request), found in zip(
                chosen.items(), measure(list(chosen.values()), statistics), strict=True
            ):
                name = f"{request.metric.name}_found"
                columns |= {name: found.estimate} | (
                    {} if found.threshold is None else {"top_score": found.threshold}
                )
                shown = (
                    f"bool_and({name} IS NOT NULL OR total_weight = 0) OVER ()"
                    if request.metric.needs
                    else "true"
                )
                rows[spelling] = (name, "NULL" if found.threshold is None else "top_score", shown)
            if not reads_tally:
                counts = cuts.at_flags(statistics, Sql("imb._at_least(value, threshold)")).counts
                for name in DECISIONS:
                    columns[f"{name}_decided"] = METRICS[name].formula(counts)
                    rows[name] = (f"{name}_decided", "threshold", "threshold IS NOT NULL")
            return columns

        return of

    query, sums = reduced(call("_rows"), reductions.rows_of, outputs(False))
    top = Cut("fraction", TOP_FRACTION).reach(reductions.TOTAL_WEIGHT)
    _, ranks = reduced(call("_tally", str(top)), reductions.tally_of, outputs(True), query)
    listed = ",\n".join(
        f"    {{name: {literal(name)}, found: {rows[name][0]}, "
        f"cut: CAST({rows[name][1]} AS DOUBLE), shown: {rows[name][2]}}}"
        for name in (*FOR_SCORES, *DECISIONS)
    )
    source = f"{call('_checked')}\nLEFT JOIN {sums} USING (segment)\nLEFT JOIN {ranks} USING (segment)"
    wide = query.add("wide", select(["segment_keys", *COUNTS, f"[\n{listed}\n] AS results"], source))
    long = query.add(
        "long", select(["*", "unnest(results) AS result", "generate_subscripts(results, 1) AS place"], wide)
    )
    columns = ["result.name AS metric", "result.found AS estimate", "result.cut AS threshold"]
    shown = query.add("shown", select(["*"], long, where="result.shown"))
    body = query.text(by_segment(columns, shown, refusals({}, ["threshold"]), ", place"))
    comment = (
        "The default metrics for rare positives, one row for each segment and metric. A threshold adds more."
    )
    return macro("evaluate", INPUT[:3], {"threshold": None} | dict(OPTIONAL), body, comment, table=True)
