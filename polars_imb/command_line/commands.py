"""The commands, and how they end."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from cyclopts import App, CycloptsError, Parameter
lazy import polars as pl

import polars_imb as imb
from polars_imb.command_line.arguments import Output, keywords, shell_options
from polars_imb.evaluation.options import CompareOptions, Options
lazy from polars_imb.command_line import demo_data, terminal, writing

BAD_INPUT, FAILURE, INTERRUPTED = 2, 4, 130

app = App(
    name="polars-imb",
    help="Exact, weighted, per-segment model metrics with honest intervals.",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
_Evaluate, _Compare = shell_options(Options), shell_options(CompareOptions)
_PLAIN, _PAIRED, _PRINTED = _Evaluate(), _Compare(), Output()


@app.command(sort_key=1)
def evaluate(source: str, /, *, options: _Evaluate = _PLAIN, output: Output = _PRINTED) -> None:  # type: ignore[valid-type]
    """Evaluate scores or predictions against labels, by segment, with intervals.

    Parameters
    ----------
    source
        A Parquet, CSV, NDJSON or IPC file, a quoted glob, or a folder.
    """
    _report(imb.evaluate, source, keywords(options), output)


@app.command(sort_key=2)
def compare(source: str, /, *, options: _Compare = _PAIRED, output: Output = _PRINTED) -> None:  # type: ignore[valid-type]
    """Compare models on the same rows, or the arms of a test, with a baseline.

    Parameters
    ----------
    source
        A Parquet, CSV, NDJSON or IPC file, a quoted glob, or a folder.
    """
    _report(imb.compare, source, keywords(options), output)


@app.command(sort_key=3)
def metrics() -> None:
    """List the metrics and the cuts."""
    terminal.show_metrics()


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
    chosen = writing.checked_format(output, source if isinstance(source, str) else None)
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
