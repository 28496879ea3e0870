"""The commands, and how they end."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from cyclopts import App, CycloptsError, Parameter
lazy import polars as pl

import polars_imb as imb
from polars_imb.command_line.arguments import Output, keywords, shell_options
from polars_imb.evaluation.options import CompareOptions, MatrixOptions, Options
from polars_imb.metrics.registry import Task
lazy from polars_imb.command_line import demo_data, terminal, writing

BAD_INPUT, FAILURE, INTERRUPTED = 2, 4, 130

app = App(
    name="polars-imb",
    help="Exact, weighted, per-segment model metrics with honest intervals.",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
_Evaluate, _Compare = shell_options(Options), shell_options(CompareOptions)
_Matrix = shell_options(MatrixOptions)
_PLAIN, _PAIRED, _COUNTED, _PRINTED = _Evaluate(), _Compare(), _Matrix(), Output()


@app.command(sort_key=1)
def evaluate(source: str, /, *runs: str, options: _Evaluate = _PLAIN, output: Output = _PRINTED) -> None:  # type: ignore[valid-type]
    """Evaluate scores or predictions against labels, by segment, with intervals.

    Parameters
    ----------
    source
        A Parquet, CSV, NDJSON or IPC file, a quoted glob, or a folder.
    runs
        For ranking: more runs.
    """
    _report(imb.evaluate, [source, *runs] if runs else source, keywords(options), output)


@app.command(sort_key=2)
def compare(source: str, /, *runs: str, options: _Compare = _PAIRED, output: Output = _PRINTED) -> None:  # type: ignore[valid-type]
    """Compare models on the same rows, or the arms of a test, with a baseline.

    Parameters
    ----------
    source
        A Parquet, CSV, NDJSON or IPC file, a quoted glob, or a folder.
    runs
        For ranking: the runs to compare with the first.
    """
    _report(imb.compare, [source, *runs] if runs else source, keywords(options), output)


@app.command(sort_key=3)
def confusion_matrix(source: str, /, *, options: _Matrix = _COUNTED, output: Output = _PRINTED) -> None:  # type: ignore[valid-type]
    """Count how often each class is predicted as each other one.

    Parameters
    ----------
    source
        A Parquet, CSV, NDJSON or IPC file, a quoted glob, or a folder.
    """
    _report(imb.confusion_matrix, source, keywords(options), output)


@app.command(sort_key=20)
def metrics(task: Task | None = None) -> None:
    """List the metrics and the cuts.

    Parameters
    ----------
    task
        List only this task's.
    """
    terminal.show_metrics(task)


@app.command(sort_key=0)
def demo(*, rows: int = 1_000_000, seed: int = 0, output: Output = _PRINTED) -> None:
    """Make a table of card payments with rare fraud, and evaluate a model on it by channel.

    Parameters
    ----------
    rows
        The number of payments.
    seed
        Fixes the table.
    """
    options = {"label": "fraud", "score": "champion", "by": [[], ["channel"]]}
    _report(imb.evaluate, demo_data.payments(rows, seed), options, output)


def _report(run: Callable[..., pl.DataFrame], source: Any, options: dict[str, Any], output: Output) -> None:
    inputs = [
        *(source if isinstance(source, list) else [source]),
        options.get("qrels"),
        options.get("queries"),
    ]
    chosen = writing.checked_format(output, [each for each in inputs if isinstance(each, str)])
    with terminal.showing_progress():
        table = run(source, **options)
    writing.write(table, chosen, output.output, options.get("confidence", Options.confidence))


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        app(arguments, exit_on_error=False, print_error=False)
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
