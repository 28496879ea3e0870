"""What a person sees: tables, progress and errors. Users' text is always `Text`, never markup."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import IO

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text
lazy import polars as pl

from polars_imb import progress
from polars_imb.errors import without_secrets
from polars_imb.metrics.listing import describe
from polars_imb.metrics.registry import BY_TASK, Task
lazy from polars_imb.presentation import cells

MOST_ROWS = 1000
_COLOURS = {"better": "green", "worse": "red"}
_WORDS = {"Metric", "Class", "Verdict", "Note", "actual", "finding", "figures", "remedy"}
_CUTS = """\
Cuts: @threshold=0.3, @100 (the top 100), @1%, @precision=0.9, @recall=0.8, @fpr=0.001, @best
Example: --metric roc_auc --metric recall@precision=0.9 --metric 'cost(fp=50,fn=5000)@best'"""


def _console(file: IO[str] | None = None) -> Console:
    console = Console(file=file, highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 200  # a pipe or a file has no edge to wrap at
    return console


def show_results(results: pl.DataFrame, confidence: float, file: IO[str] | None = None) -> None:
    console, lines = _console(file), list(cells.lines_of(results.head(MOST_ROWS), confidence))
    notes: dict[str, int] = {}
    if not lines:
        console.print("Nothing was found.")
    for line in (line.cells for line in lines if line.cells.get("Note")):
        line["Note"] = f"[{notes.setdefault(line['Note'], len(notes) + 1)}]"
    # Every section has the same columns and widths, so that the eye can run down them.
    longest = {
        name: max(Text(line.cells[name]).cell_len for line in lines)
        for first in lines[:1]
        for name in first.cells
    }
    widths = {name: width for name, width in longest.items() if width}
    for (segment, model, counts), section in groupby(
        lines, lambda line: (line.segment, line.model, line.counts)
    ):
        console.print(
            Text.assemble((segment, "bold"), model and f"  {model}", (counts and f"  ({counts})", "dim"))
        )
        columns = (
            Column(name, justify="left" if name in _WORDS else "right", overflow="fold", header_style="dim")
            for name in widths
        )
        table = Table(*columns, box=None, padding=(0, 0, 0, 2))
        if sum(max(width, len(name)) + 2 for name, width in widths.items()) <= console.width:
            for column, width in zip(table.columns, widths.values(), strict=True):
                column.min_width = width
        for line in (line.cells for line in section):
            table.add_row(*(Text(line[name], _COLOURS.get(line.get("Verdict", ""), "")) for name in widths))
        console.print(table)
        console.print()
    for note, mark in notes.items():
        console.print(f"[{mark}] {note}")
    if results.height > MOST_ROWS:
        console.print(
            f"The first {MOST_ROWS:,} of {results.height:,} results. For all, use --format or --output."
        )


def show_metrics(only: Task | None) -> None:
    headings, console = ("Metric", "Better", "Meaning"), _console()
    for task in [only] if only else BY_TASK:
        table = Table(
            *(Column(name, overflow="fold") for name in headings), box=box.SIMPLE_HEAD, show_edge=False
        )
        for row in map(describe, BY_TASK[task].values()):
            table.add_row(*(Text(row[name].replace("`", "")) for name in headings))
        console.print(Text(f"--task {task}", "bold"), table, "", sep="\n")
    console.print(_CUTS)


def show_error(message: str) -> None:
    text = "\n".join(map(cells.visible, without_secrets(message).split("\n")))
    Console(stderr=True).print(Text.assemble(("Error: ", "bold red"), text), soft_wrap=True)


@contextmanager
def showing_progress() -> Iterator[None]:
    console = Console(stderr=True)
    columns = SpinnerColumn(), TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    if not console.file.isatty():
        yield
        return
    with Progress(*columns, console=console, transient=True) as display:
        task = display.add_task("Reading", total=None)

        def update(work: str, done: int, total: int) -> None:
            display.update(task, description=work, completed=done, total=total or None)

        with progress.listener.set(update):
            yield
