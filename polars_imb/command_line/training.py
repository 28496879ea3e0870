"""The commands that give a calibrator, or the rows of a table."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
lazy import polars as pl

import polars_imb as imb
from polars_imb.command_line.arguments import PRINTED, Output, keywords, shell_options
from polars_imb.decisions.options import CalibrationOptions
lazy from polars_imb.command_line import writing
lazy from polars_imb.engines.sources.scanning import read_whole

_Calibration = shell_options(CalibrationOptions)
_PLAIN = _Calibration()
type _Saved = Annotated[
    Path | None, Parameter(alias="-o", help="Save it as JSON here, instead of printing that.")
]
type _Sql = Annotated[
    str | None, Parameter(help="Print it as a SQL expression of the column that has this name.")
]


def calibrate(
    source: str,
    /,
    *,
    options: _Calibration = _PLAIN,  # type: ignore[valid-type]
    output: _Saved = None,
    sql: _Sql = None,
) -> None:
    """Fit a map from scores to probabilities."""
    writing.checked_format(Output(format="json", output=output), [source])
    _deliver(imb.calibrate(source, **keywords(options)), output, sql)


def prior_shift(*, trained: float, actual: float, output: _Saved = None, sql: _Sql = None) -> None:
    """Make a calibrator that undoes under- or oversampling.

    Parameters
    ----------
    trained
        The share of positives in the training data.
    actual
        Their share in real traffic.
    """
    writing.checked_format(Output(format="json", output=output), [])
    _deliver(imb.prior_shift(trained=trained, actual=actual), output, sql)


def _deliver(calibrator: imb.Calibrator, output: Path | None, sql: str | None) -> None:
    if output is not None:
        calibrator.save(output)
    if sql is not None or output is None:
        print(calibrator.to_json() if sql is None else calibrator.sql(sql))


def folds(
    source: str,
    /,
    *,
    label: str,
    folds: int = 5,
    repeats: int = 1,
    seed: int = 0,
    cluster: str | None = None,
    output: Output = PRINTED,
) -> None:
    """Add stratified cross-validation folds to a table.

    Parameters
    ----------
    repeats
        Give every row this many times, with new folds each time.
    cluster
        The column whose groups of rows stay in one fold.
    """

    def change(rows: pl.DataFrame, names: dict[str | None, str]) -> pl.DataFrame:
        return imb.stratified_folds(
            rows, label=names[label], folds=folds, repeats=repeats, seed=seed, cluster=names.get(cluster)
        )

    _rewrite(source, [label, cluster], change, output)


def undersample(
    source: str,
    /,
    *,
    label: str,
    ratio: float = 1,
    by: str | None = None,
    weight: str | None = None,
    seed: int = 0,
    output: Output = PRINTED,
) -> None:
    """Keep the rarest class and a sample of the others, with weights that undo the sampling.

    Parameters
    ----------
    ratio
        How many rows of each other class to keep for one of the rarest.
    by
        Sample each value of this column at the same rate.
    weight
        The column of weights to scale, if the table has one.
    """

    def change(rows: pl.DataFrame, names: dict[str | None, str]) -> pl.DataFrame:
        return imb.undersample(
            rows, label=names[label], ratio=ratio, by=names.get(by), weight=names.get(weight), seed=seed
        )

    _rewrite(source, [label, by, weight], change, output)


def _rewrite(
    source: str,
    columns: list[str | None],
    change: Callable[[pl.DataFrame, dict[str | None, str]], pl.DataFrame],
    output: Output,
) -> None:
    chosen = writing.checked_format(output, [source], default="csv")
    if chosen in {"table", "markdown"}:
        raise imb.InputError("Rows are written as csv, json or parquet.")
    named = [name for name in columns if name is not None]
    rows, stored = read_whole(source, named)
    writing.write(change(rows, dict(zip(named, stored, strict=True))), chosen, output.output, 0)
