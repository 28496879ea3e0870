"""Table macros. They print the same reductions and formulas that the DuckDB engine runs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from polars_imb.engines.sql import reductions
from polars_imb.engines.sql.query import Query, indented, named, new_plan, select
from polars_imb.generate.aggregate_macros import CELLS, COMMON, request_of
from polars_imb.generate.macro import guarded, macro, parameter, passed, refusals
from polars_imb.generate.shared_steps import MARKED, ROWS, SEGMENTS, after_reading
from polars_imb.metrics import cuts
from polars_imb.metrics.algebra import Value
from polars_imb.metrics.cuts import CUT_KINDS, Cut, Flagged
from polars_imb.metrics.defaults import DECISIONS, FOR_SCORES, TOP_FRACTION
from polars_imb.metrics.measure import measure, merit
from polars_imb.metrics.registry import METRICS, Metric
from polars_imb.metrics.spelling import parse
from polars_imb.metrics.sql_value import Sql, literal
from polars_imb.metrics.statistics import Confusion, Masses, Rows, Tally, rest

INPUT = ("source", "label", "score")
OPTIONAL: frozendict[str, object] = frozendict(COMMON | {"by": Sql("{}")})
COUNTS = ("n", "positives", "dropped")
_CUTS = frozendict({kind: False if kind == "best" else None for kind in CUT_KINDS})
_MERITS = ("cell_merit", "idle_merit")
_CONFUSION = Confusion(*map(Sql, CELLS))


def tally(top_mass: object = "NULL") -> str:
    return f"imb._tally('{ROWS}', '{SEGMENTS}', {top_mass})"


def macros() -> Iterator[str]:
    yield from _tallies()
    comment = "The rest of a sum, without rounding dust."
    yield macro("_rest", ["whole", "part"], {}, str(rest(Sql("whole"), Sql("part"))), comment)
    yield from _cuts()
    for metric in METRICS.values():
        if metric.has_macro:
            yield _metric(metric)
    yield _evaluate()


def _tallies() -> Iterator[str]:
    query, columns = Query(["segment"]), ["segment", *reductions.TALLY_COLUMNS]
    rows = query.add("chosen", select(["*"], "query_table(rows_step)", where="row_filter"))
    cells = reductions.add_tally(query, rows, "query_table(segments_step)", "value", [Sql("top_mass")])
    body = query.text(select(columns, cells))
    comment = "The score tally. A cell starts at top_mass, an expression that may use total_weight."
    yield macro(
        "_tally",
        ["rows_step", "segments_step"],
        {"top_mass": None, "row_filter": True},
        body,
        comment,
        table=True,
    )

    # A window is faster without a partition, so a whole table has a route of its own.
    query, routes = Query(), []
    for keys, step, where in (
        ([], "marked_step", "usable AND NOT has_segments"),
        (["segment"], "rows_step", "has_segments"),
    ):
        query = query.copy(keys)
        rows = query.add(
            "chosen", select(["*"], f"query_table({step})", where=f"{where} AND NOT has_weights")
        )
        cells = reductions.add_positive_cells(query, rows, "query_table(segments_step)", "value")
        routes.append(select([*(keys or ["1 AS segment"]), *reductions.TALLY_COLUMNS], cells))
    routes.append(select(["*"], "imb._tally(rows_step, segments_step, row_filter := has_weights)"))
    comment = "The tally's cells that hold positives: from ranks if there are no weights."
    steps = ["marked_step", "rows_step", "segments_step"]
    yield macro("_positive_cells", steps, {}, query.text("\nUNION ALL\n".join(routes)), comment, table=True)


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
    query = Query(["segment"])
    given = {kind: "best" if kind == "best" else f"{parameter(kind)} IS NOT NULL" for kind in CUT_KINDS}
    is_hard = "imb._cuts_given(" + passed(*CUT_KINDS) + ") = 0"
    count = "\n+ ".join(f"CAST({condition} AS INTEGER)" for condition in given.values())
    yield macro("_cuts_given", CUT_KINDS, {}, count, "How many cuts a call gives.")

    def at_threshold(rows: Rows) -> Flagged:
        flag = rows.table.column("is_flagged", Sql("coalesce(other_value, imb._at_least(value, threshold))"))
        return Flagged(cuts.at_flags(rows, flag).counts, parameter("threshold"))

    yield _cut("threshold", ["threshold"], reductions.rows_of, at_threshold)
    routes = [
        select(["*"], f"imb._at_threshold('{ROWS}', threshold)", where=f"threshold IS NOT NULL OR {is_hard}")
    ]
    tops = [Cut(kind, parameter(kind)) for kind in CUT_KINDS if Cut(kind).is_top]
    reaches = " ".join(f"WHEN {given[cut.kind]} THEN {cut.reach(reductions.TOTAL_WEIGHT)}" for cut in tops)
    scores = query.add("scores", select(["*"], tally(f"\n    CASE {reaches} END")))
    for kind in CUT_KINDS[1:]:
        cut, more = Cut(kind, parameter(kind)), _MERITS if kind == "best" else [kind]
        yield _cut(kind, more, reductions.tally_of, partial(_flagged, cut))
        routes.append(select(["*"], f"imb._at_{kind}('{scores}', {passed(*more)})", where=given[kind]))
    chosen = query.add("at_cut", "\nUNION ALL\n".join(routes))

    predictions = select(
        ["imb._predictions_ok(label, score, positive)"], "query_table(source)", where=is_hard
    )
    checks = [
        f"WHEN NOT (\n{indented(predictions)}) THEN NULL",
        f"WHEN imb._cuts_given({passed(*CUT_KINDS)}) > 1\n    THEN error('give one cut, not several')",
        *refusals({}, CUT_KINDS),
    ]
    source = f"{SEGMENTS} LEFT JOIN {chosen} USING (segment)"
    body = after_reading(
        query.text(select(["*"], source, where=guarded(checks, "true"))),
        score=f"\n    CASE WHEN NOT {is_hard} THEN imb._score(score) END",
        other=f"\n    CASE WHEN {is_hard} THEN imb._is_positive(score, positive) END",
    )
    comment = "The confusion counts at whichever cut is given. Without any, score holds hard predictions."
    yield macro("_at_cut", [*INPUT, *OPTIONAL, *CUT_KINDS, *_MERITS], {}, body, comment, table=True)


def _flagged(cut: Cut, t: Tally) -> Flagged:
    if cut.kind == "best":
        return cuts.at_best(t, *map(Sql, _MERITS))
    return cuts.at_top(t, cut) if cut.is_top else cuts.under_limit(t, cut)


def _cut(
    kind: str, parameters: Sequence[str], statistics: Callable[..., Masses], flag: Callable[..., Flagged]
) -> str:
    def outputs(masses: Masses) -> Mapping[str, Value]:
        flagged = flag(masses)
        counts = {f"{cell}_at_cut": value for cell, value in zip(CELLS, flagged.counts.cells, strict=True)}
        return counts | {"score_at_cut": flagged.threshold}

    query, found = reduced("query_table(step)", statistics, outputs)
    columns = ["segment", *(f"{cell}_at_cut AS {cell}" for cell in CELLS)]
    body = query.text(select([*columns, "CAST(score_at_cut AS DOUBLE) AS cut_score"], found))
    comment = f"The confusion counts at a cut by {kind}."
    return macro(f"_at_{kind}", ["step", *parameters], {}, body, comment, table=True)


def _metric(metric: Metric) -> str:
    request, optional = request_of(metric), metric.parameters | dict(OPTIONAL)
    checks, query, hint = refusals(metric.parameters), Query(["segment"]), ""
    if metric.reads == "confusion":
        t = reductions.tally_of(new_plan())
        each = Confusion(
            t.pos_above,
            t.neg_above,
            Sql("imb._rest(all_pos, pos_above)"),
            Sql("imb._rest(all_neg, neg_above)"),
        )
        merits = [f"\n    {merit(request, counts)}" for counts in (each, cuts.at_nothing(t))]
        if metric.better is None:
            checks.append(f"WHEN best THEN error('{metric.name} has no best threshold')")
        source = f"imb._at_cut({passed(*INPUT, *OPTIONAL, *CUT_KINDS)}, {', '.join(merits)})"
        columns = [f"{request.apply(_CONFUSION)} AS estimate", "cut_score AS threshold"]
        body = by_segment(columns, source, checks)
        optional, hint = dict(_CUTS) | optional, " Give one cut. Without any, score holds hard predictions."
    else:
        cells = f"imb._positive_cells('{MARKED}', '{ROWS}', '{SEGMENTS}')"
        statistics = {"row": ROWS, "tally": tally()}.get(metric.reads, cells)
        of = reductions.rows_of if metric.reads == "row" else reductions.tally_of
        _, found = reduced(
            statistics, of, lambda each: {"estimate": measure([request], each)[0].estimate}, query
        )
        body = query.text(by_segment(["estimate"], f"{SEGMENTS} LEFT JOIN {found} USING (segment)", checks))
        body = after_reading(body) if metric.reads_scores else after_reading(body, score="0")
    required = INPUT[: 2 + metric.reads_scores]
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

    query, sums = reduced(ROWS, reductions.rows_of, outputs(False))
    top = Cut("fraction", TOP_FRACTION).reach(reductions.TOTAL_WEIGHT)
    _, ranks = reduced(tally(top), reductions.tally_of, outputs(True), query)
    listed = ",\n".join(
        f"    {{name: {literal(name)}, found: {rows[name][0]}, "
        f"cut: CAST({rows[name][1]} AS DOUBLE), shown: {rows[name][2]}}}"
        for name in (*FOR_SCORES, *DECISIONS)
    )
    source = f"{SEGMENTS}\nLEFT JOIN {sums} USING (segment)\nLEFT JOIN {ranks} USING (segment)"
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
    return macro(
        "evaluate", INPUT, {"threshold": None} | dict(OPTIONAL), after_reading(body), comment, table=True
    )
