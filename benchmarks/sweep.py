"""ROC-AUC through every way in, beside the fastest peer, on tables of many shapes and sizes."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import duckdb
import polars as pl
import polars_ds
from harness import Timed, check_equal, faster_by, milliseconds, rapidstats
from shapes import SHAPES, Shape, read, shaped
from timing import best_of

import polars_imb as imb

SIZES = (1000, 1_000_000, 10_000_000)
HEADER = (
    "| Shape | Rows | Fastest peer | Peer's ms | `evaluate` | Expression | Table macro | Command |\n"
    "|---|--:|---|--:|--:|--:|--:|--:|"
)
_BUDGET = 0.2  # seconds of repeats


def _select(frame: pl.DataFrame, expression: pl.Expr, by: str | None) -> pl.Series:
    found = frame.group_by(by).agg(expression).sort(by).drop(by) if by else frame.select(expression)
    return found.to_series()


def _options(shape: Shape) -> dict[str, str]:
    given = {
        "label": "y",
        "score": "score",
        "by": shape.by,
        "weight": shape.weight,
        "positive": shape.positive,
    }
    return {name: value for name, value in given.items() if value}


def _process(*command: object) -> list:
    return json.loads(subprocess.check_output([*map(str, command)], cwd=Path(__file__).parent))


def _macro(source: pl.DataFrame | str, shape: Shape) -> Callable[[], Sequence[float]]:
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")
    imb.install_macros(connection)
    if isinstance(source, pl.DataFrame):
        used = source.select(*filter(None, ("y", "score", shape.by, shape.weight)))
        connection.from_arrow(used.rechunk().to_arrow()).create(source := "scored")
    named = f"weight := {shape.weight or 'NULL'}" + (
        f", positive := '{shape.positive}'" if shape.positive else ""
    )
    end = f", by := {{key: {shape.by}}}) ORDER BY key" if shape.by else ")"
    query = f"SELECT estimate FROM imb.roc_auc('{source}', y, score, {named}{end}"
    return lambda: connection.sql(query).pl().to_series()


def _command(name: str, path: str) -> tuple[Callable[[], Sequence[float]], Timed]:
    """Ours, and the peer's script as a process of its own."""
    options = [f"--{option}={value}" for option, value in _options(SHAPES[name]).items()]
    options += ["--metric=roc_auc", "--interval=none", "--format=json"]
    ours = Path(sys.executable).with_name("polars-imb"), "evaluate", path, *options
    python = rapidstats("interpreter", None)()
    return (
        lambda: [row["estimate"] for row in _process(*ours)],
        best_of(lambda: _process(python, "rapidstats_peer.py", name, path), _BUDGET),
    )


def _row(name: str, size: int, path: str, peers: list[str]) -> tuple[str, str]:
    """And the peer that was fastest."""
    shape, frame = SHAPES[name], shaped(name, size)
    in_file = shape.format == "csv"
    # Processes are slow to start, so the other shapes have them at one size only.
    with_command = in_file or name == "plain" or size == SIZES[1]
    if with_command:
        getattr(frame, f"write_{shape.format}")(path)
    source, options = path if in_file else frame, _options(shape)

    def table() -> pl.DataFrame:
        return read(path, shape) if in_file else frame

    theirs = polars_ds.query_roc_auc("y", "score")
    timings = {
        "rapidstats": rapidstats("swept", None, name=name, rows=size, path=in_file and path, budget=_BUDGET),
        "polars-ds": lambda: best_of(lambda: _select(shape.for_peer(table()), theirs, shape.by), _BUDGET),
    }
    found = {peer: timings[peer]() for peer in peers}
    peer = min(found, key=lambda each: found[each][0])
    expression = imb.roc_auc("y", "score", weight=shape.weight, positive=shape.positive)
    ways = [
        (lambda: imb.evaluate(source, metrics="roc_auc", interval=None, **options)["estimate"], found[peer]),
        (lambda: _select(table(), expression, shape.by), found[peer]),
        (_macro(source, shape), found[peer]),
        *([_command(name, path)] if with_command else []),
    ]
    cells = [""] * 4
    for at, (ours, (seconds, expected)) in enumerate(ways):
        took, answer = best_of(ours, _BUDGET)
        check_equal(answer, expected, 1e-9, name)
        cells[at] = faster_by(seconds / took)
    return f"| {name} | {size:,} | {peer} | {milliseconds(found[peer][0])} | {' | '.join(cells)} |", peer


def rows(only: str) -> Iterator[str]:
    for name in (name for name in SHAPES if only in name):
        # polars-ds takes no weights.
        peers = ["rapidstats"] if SHAPES[name].weight else ["rapidstats", "polars-ds"]
        for size in SIZES:
            with tempfile.TemporaryDirectory() as folder:
                row, fastest = _row(name, size, f"{folder}/scored.{SHAPES[name].format}", peers)
            # The largest table is spared the peer that lost at the size before.
            peers = [fastest] if size == SIZES[1] else peers
            yield row
