"""The commands, and how they end."""

import inspect
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from cyclopts import App, CycloptsError, Group, Parameter
lazy import polars as pl

import polars_imb as imb
from polars_imb.command_line import training
from polars_imb.command_line.arguments import PRINTED, Output, keywords, paths_among, shell_options
from polars_imb.metrics.registry import Task
lazy from polars_imb.command_line import demo_data, terminal, writing

BAD_INPUT, FAILURE, INTERRUPTED = 2, 4, 130

app = App(
    name="polars-imb",
    help="Exact, weighted, per-segment model metrics with honest intervals.",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
_EVALUATING, _DECIDING, _TRAINING = (
    Group(name, sort_key=at) for at, name in enumerate(("Evaluate", "Decide", "Train"))
)
_SOURCE = """
Parameters
----------
source
    A Parquet, CSV, NDJSON or IPC file, a quoted glob, or a folder.
runs
    For ranking: more runs.
"""


def _add(run: Any, summary: str, group: Group, *, of_runs: bool = False) -> None:
    """A command with the options of a function that returns a table."""
    shell = shell_options(run.options)

    def command(source: str, /, *runs: str, options: Any = None, output: Output = PRINTED) -> None:
        _report(run, [source, *runs] if runs else source, keywords(options or shell()), output)

    def with_argument(source: str, /, options: Any = None, *, output: Output = PRINTED) -> None:
        command(source, options=options, output=output)

    chosen: Any = command if of_runs else with_argument
    chosen.__doc__, chosen.__annotations__ = (
        summary + "\n" + _SOURCE,
        inspect.get_annotations(chosen) | {"options": shell},
    )
    app.command(chosen, name=run.__name__.replace("_", "-"), group=group)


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
_add(imb.curve, "Give metrics at every threshold.", _DECIDING)
_add(imb.bands, "Give the rate of positives in bands of scores.", _DECIDING)
_add(imb.choose_threshold, "Choose a threshold on some rows, and judge it on others.", _DECIDING)
_add(imb.reliability, "Set probabilities against the rates that were observed.", _DECIDING)
_add(imb.psi, "Measure how far scores have moved from a reference.", _DECIDING)
for _command in (training.calibrate, training.prior_shift, training.folds, training.undersample):
    app.command(_command, group=_TRAINING)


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
def demo(*, rows: int = 1_000_000, seed: int = 0, output: Output = PRINTED) -> None:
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
    chosen = writing.checked_format(output, paths_among(source, options))
    with terminal.showing_progress():
        table = run(source, **options)
    writing.write(table, chosen, output.output, options.get("confidence", 0.95))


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
