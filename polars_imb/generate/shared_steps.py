"""The steps that read and check a table of two classes, with which its table macros start.

A macro is bound anew at each call, and a step only once. So helpers are given the names of steps.
"""

from collections.abc import Iterator

from polars_imb.engines.sql import reductions
from polars_imb.engines.sql.query import Query, select
from polars_imb.generate.macro import macro, preceded, some_usable

MARKED, SEGMENTS, ROWS = "imb_marked", "imb_segments", "imb_rows"


def after_reading(
    body: str,
    *,
    label: str = "label",
    score: str = "imb._score(score)",
    other: str = "NULL",
    positive: str = "positive",
) -> str:
    """`score` is a checked value. `other` is a hard prediction in its place, or a second score."""
    marked = f"imb._marked(source, {label}, {score}, {other}, weight, \"by\", 'imb_labels')"
    steps = [
        f"imb_labels AS MATERIALIZED (FROM imb._labels(source, {label}, {positive}))",
        f"{MARKED} AS NOT MATERIALIZED (FROM {marked})",
        f"{SEGMENTS} AS MATERIALIZED (FROM imb._segments('{MARKED}'))",
        f"{ROWS} AS NOT MATERIALIZED (FROM imb._rows('{MARKED}', '{SEGMENTS}'))",
    ]
    return preceded(steps, body)


def macros() -> Iterator[str]:
    sides = [
        "list(spelled) FILTER (is_positive) AS imb_positive",
        "list(spelled) FILTER (NOT is_positive) AS imb_negative",
    ]
    query = Query()
    seen = query.add("seen", select(["DISTINCT label AS spelled"], "query_table(source)"))
    sided = query.add("sided", select(["*", "imb._is_positive(spelled, positive) AS is_positive"], seen))
    body = query.text(select(sides, sided) + "\nHAVING imb._labels_ok(spelled, positive)")
    comment = "The step imb_labels: the stored values of each class, or an error if they are not two classes."
    yield macro("_labels", ["source", "label", "positive"], {}, body, comment, table=True)

    read = [
        '"by" AS segment_keys',
        "CASE WHEN list_contains(imb_negative, label) THEN false\n"
        "     WHEN list_contains(imb_positive, label) THEN true END AS is_positive",
        "score AS value",
        "other AS other_value",
        "imb._mass(weight) AS mass",
        'typeof("by") != typeof({}) AS has_segments',
        "typeof(weight) != typeof(NULL) AS has_weights",
    ]
    usable = "is_positive IS NOT NULL AND (value IS NOT NULL OR other_value IS NOT NULL) AND mass IS NOT NULL"
    query = Query()
    rows = query.add("read", select(read, "query_table(source), query_table(labels_step)"))
    body = query.text(select(["*", f"{usable} AS usable", *reductions.CLASS_MASSES], rows))
    comment = f"The step {MARKED}: every row, with its checked values."
    yield macro(
        "_marked",
        ["source", "label", "score", "other", "weight", "by", "labels_step"],
        {},
        body,
        comment,
        table=True,
    )

    query, number = Query(), "row_number() OVER (ORDER BY segment_keys) AS segment"
    counted = query.add(
        "counted",
        select(
            ["segment_keys", number, *reductions.COUNTS], "query_table(marked_step)", group=["segment_keys"]
        ),
    )
    body = query.text(some_usable([f"{counted}.*"], counted))
    comment = f"The step {SEGMENTS}: their numbers and counts of rows, or an error if no row is usable."
    yield macro("_segments", ["marked_step"], {}, body, comment, table=True)

    source = "query_table(marked_step) r\nJOIN query_table(segments_step) s"
    source += " ON r.segment_keys IS NOT DISTINCT FROM s.segment_keys"
    body = select(["segment", "r.*"], source, where="usable AND mass > 0")
    yield macro(
        "_rows", ["marked_step", "segments_step"], {}, body, f"The step {ROWS}: the usable rows.", table=True
    )
