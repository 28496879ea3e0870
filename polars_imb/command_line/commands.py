"""The commands, and how they end."""

import inspect
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from cyclopts import App, CycloptsError, Group, Parameter
lazy import polars as pl

import polars_imb as imb
from polars_imb import extras
from polars_imb.command_line import jobs, training
from polars_imb.command_line.arguments import (
    NO_DATABASE,
    PRINTED,
    InDatabase,
    Output,
    keywords,
    paths_among,
    shell_arguments,
    shell_options,
)
from polars_imb.engines.databases.stored import located
from polars_imb.evaluation.options import Options, described
from polars_imb.standalone.to_sql import SqlOptions
lazy from polars_imb.command_line import demo_data, terminal, writing
lazy from polars_imb.metrics.registry import Task

BAD_INPUT, FAILURE, INTERRUPTED = 2, 4, 130

app = App(
    name="polars-imb",
    help="Exact, weighted, per-segment model metrics with honest intervals.",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
_EVALUATING, _DECIDING, _TRAINING, _SCHEDULING = (
    Group(name, sort_key=at) for at, name in enumerate(("Evaluate", "Decide", "Train", "Schedule"))
)
_SOURCE = """\
source
    A Parquet, CSV, Excel, NDJSON or IPC file, a quoted glob, a folder or a URL; or, with --table or
    --sql, a DuckDB file or a PostgreSQL URL.
runs
    For ranking: more runs.
"""


def _add(run: Any, summary: str, group: Group, *, of_runs: bool = False, prints: bool = True) -> None:
    """A command with the options of a function, which returns a table to print or writes its own file."""
    shell, arguments = shell_options(run.options), shell_arguments(run.options)

    def command(
        source: str,
        *more: Any,
        options: Any = None,
        database: InDatabase = NO_DATABASE,
        output: Output = PRINTED,
    ) -> None:
        given, runs = (
            keywords(options or shell()) | dict(zip(arguments, more, strict=False)),
            more[len(arguments) :],
        )
        sources = located([source, *runs] if runs else source, database.table, database.sql)
        _report(run, sources, given, output) if prints else _say_written(run, sources, given)

    part = inspect.Parameter
    parts = [part(name, part.POSITIONAL_ONLY) for name in ("source", *arguments)]
    parts += [part("runs", part.VAR_POSITIONAL)] * of_runs
    parts += [
        part(name, part.KEYWORD_ONLY, default=each)
        for name, each in (("options", shell()), ("database", NO_DATABASE), ("output", PRINTED))[: 2 + prints]
    ]
    command.__annotations__ = {
        "source": str,
        "runs": str,
        **arguments,
        "options": shell,
        "database": InDatabase,
        "output": Output,
    }
    command.__doc__ = f"{summary}\n\n{described(run.options)}\n{_SOURCE}"
    vars(command)["__signature__"] = inspect.Signature(parts)
    app.command(command, name=run.__name__.replace("_", "-"), group=group)


_add(
    imb.evaluate,
    "Evaluate scores or predictions against labels, by segment, with intervals.",
    _EVALUATING,
    of_runs=True,
)
_add(
    imb.compare,
    "Compare models on the same rows, or the arms of a test, with a baseline.",
    _EVALUATING,
    of_runs=True,
)
_add(imb.confusion_matrix, "Count how often each class is predicted as each other one.", _EVALUATING)
_add(imb.audit, "Look for the usual ways in which results mislead.", _EVALUATING)
_add(imb.report, "Write a report, as one HTML file.", _EVALUATING, of_runs=True, prints=False)
app.command(jobs.run, group=_SCHEDULING)
app.command(jobs.init, group=_SCHEDULING)
_add(imb.curve, "Give metrics at every threshold.", _DECIDING)
_add(imb.bands, "Give the rate of positives in bands of scores.", _DECIDING)
_add(imb.choose_threshold, "Choose a threshold on some rows, and judge it on others.", _DECIDING)
_add(imb.reliability, "Set probabilities against the rates that were observed.", _DECIDING)
_add(imb.psi, "Measure how far scores have moved from a reference.", _DECIDING)
for _command in (training.calibrate, training.prior_shift, training.folds, training.undersample):
    app.command(_command, group=_TRAINING)


_SqlShell: Any = shell_options(SqlOptions)
_SQL_DEFAULTS = _SqlShell()


@app.command(name="sql", group=_EVALUATING)
def print_sql(
    table: str | None = None, *, sql: str | None = None, options: _SqlShell = _SQL_DEFAULTS
) -> None:
    """Print a standalone query for the estimates, to paste into dbt or a console.

    Parameters
    ----------
    table
        The table or view that holds the rows, such as schema.table.
    sql
        A SELECT that gives the rows.
    """
    print(imb.to_sql(located(None, table, sql), **keywords(options)), end="")


@app.command(group=_DECIDING)
def break_even(*, fp: float, fn: float) -> None:
    """Print the probability above which flagging costs less than passing.

    Parameters
    ----------
    fp
        The cost of a false positive.
    fn
        The cost of a false negative.
    """
    print(imb.break_even(fp=fp, fn=fn))


@app.command(group=_EVALUATING)
def metrics(task: Task | None = None) -> None:
    """List the metrics and the cuts.

    Parameters
    ----------
    task
        List only this task's.
    """
    terminal.show_metrics(task)


@app.command(group=_EVALUATING, sort_key=0)
def demo(
    *,
    rows: int = 1_000_000,
    seed: int = 0,
    report: Path = Path("polars-imb-demo.html"),
    output: Output = PRINTED,
) -> None:
    """Make a table of card payments with rare fraud, evaluate a model on it, and write a report.

    Parameters
    ----------
    rows
        The number of payments.
    seed
        Fixes the table.
    report
        Where the report goes.
    """
    payments, options = demo_data.payments(rows, seed), {"label": "fraud", "by": [[], ["channel"]]}
    _report(imb.evaluate, payments, options | {"score": "champion"}, output)
    if not extras.is_installed("report"):
        print(extras.remedy("report"), file=sys.stderr)
        return
    more = {
        "path": report,
        "score": ["champion", "challenger"],
        "title": "Card fraud: champion and challenger",
    }
    metrics = ["average_precision", "recall@1%", "roc_auc", "precision@1000", "log_loss"]
    _say_written(imb.report, payments, options | more | {"metrics": metrics})


def _say_written(run: Callable[..., Path], source: Any, options: dict[str, Any]) -> None:
    with terminal.showing_progress():
        path = run(source, **options)
    print(f"Wrote {path}", file=sys.stderr)


def _report(run: Callable[..., pl.DataFrame], source: Any, options: dict[str, Any], output: Output) -> None:
    chosen = writing.checked_format(output, paths_among(source, options))
    with terminal.showing_progress():
        table = run(source, **options)
    writing.write(table, chosen, output.output, options.get("confidence", Options.confidence))


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        return int(app(arguments, exit_on_error=False, print_error=False) or 0)
    except (imb.InputError, CycloptsError) as error:
        terminal.show_error(str(error))
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has all it wants. Without this, Python complains as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        terminal.show_error(f"{type(error).__name__}: {error}")
        return FAILURE
    return 0
