"""Every way in, behind one signature, so that one test body runs on them all."""

import contextlib
import functools
import io
import tempfile
from pathlib import Path

import duckdb
import polars as pl
import pytest

import polars_imb as imb
from polars_imb.command_line import main
from polars_imb.metrics.spelling import parse
from polars_imb.metrics.sql_value import literal

REFUSALS = (imb.InputError, pl.exceptions.InvalidOperationError, duckdb.InvalidInputException)


class NotOffered(Exception):
    """The docs say that this way in does not cover the request."""


def close(expected):
    if isinstance(expected, list):
        return [close(each) for each in expected]
    return None if expected is None else pytest.approx(expected, rel=1e-9, abs=1e-13)


def _evaluate(engine, frame, metric, **options):
    return imb.evaluate(frame, metrics=metric, interval=None, engine=engine, **options)["estimate"].to_list()


def _command(frame, metric, **options):
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()) as errors:
        source, result = Path(folder, "in.parquet"), Path(folder, "out.parquet")
        frame.write_parquet(source)
        flags = [f"--{name}={value}" for name, value in options.items() if value is not None]
        code = main(
            ["evaluate", str(source), f"--metric={metric}", "--interval=none", f"--output={result}", *flags]
        )
        if code == 2:
            raise imb.InputError(errors.getvalue())
        assert code == 0, errors.getvalue()
        return pl.read_parquet(result)["estimate"].to_list()


def _arguments(metric, label, score=None, prediction=None, positive=None):
    request = parse(metric)
    if request.metric.needs == "column":
        raise NotOffered
    keywords = dict(request.parameters) | ({} if positive is None else {"positive": positive})
    if request.cut:
        keywords[request.cut.kind] = True if request.cut.kind == "best" else request.cut.value
    return request, [label, score or prediction][: 1 + request.metric.reads_scores], keywords


def _expression(context, frame, metric, by=None, weight=None, **options):
    request, columns, keywords = _arguments(metric, **options)
    value = getattr(imb, request.metric.name)(*columns, weight=weight, **keywords).alias("value")
    return context(frame, value, by)["value"].to_list()


def _eager(frame, value, by):
    return frame.group_by(by).agg(value).sort(by, nulls_last=True) if by else frame.select(value)


def _lazy(frame, value, by):
    return _eager(frame.lazy(), value, by).collect()


def _over(frame, value, by):
    frame = frame if by else frame.with_columns(everything=1)
    by = by or "everything"
    return frame.select(by, value.over(by)).unique(by).sort(by, nulls_last=True)


@functools.cache
def _connection():
    connection = duckdb.connect()
    imb.install_macros(connection)
    return connection


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _macro(table, frame, metric, by=None, weight=None, **options):
    request, columns, keywords = _arguments(metric, **options)
    arguments = [
        *map(_quoted, columns),
        *(f"{_quoted(key)} := {literal(value)}" for key, value in keywords.items()),
    ]
    arguments += [f"weight := {_quoted(weight)}"] if weight else []
    name, group = f"imb.{request.metric.name}", f"GROUP BY {_quoted(by)} ORDER BY {_quoted(by)}" if by else ""
    if table:
        arguments += [f"by := {{segment: {_quoted(by)}}}"] if by else []
        query = f"SELECT estimate FROM {name}('scored', {', '.join(arguments)})"
    elif request.reads_tally and request.metric.reads != "positive_cells":
        raise NotOffered
    else:
        query = f"SELECT {name}({', '.join(arguments)}) FROM scored {group}"
    return [
        value for (value,) in _connection().register("scored", frame.to_arrow()).execute(query).fetchall()
    ]


WAYS = {
    "evaluate-polars": functools.partial(_evaluate, "polars"),
    "evaluate-duckdb": functools.partial(_evaluate, "duckdb"),
    "command": _command,
    "expression-eager": functools.partial(_expression, _eager),
    "expression-lazy": functools.partial(_expression, _lazy),
    "expression-over": functools.partial(_expression, _over),
    "aggregate-macro": functools.partial(_macro, False),
    "table-macro": functools.partial(_macro, True),
}


def check(way, cases):
    """Runs (frame, metric, options, expected) cases. A way in may decline some, but never all."""
    ran = 0
    for frame, metric, options, expected in cases:
        with contextlib.suppress(NotOffered):
            if expected == "error":
                with pytest.raises(REFUSALS):
                    way(frame, metric, **options)
            else:
                assert way(frame, metric, **options) == expected, (metric, options, frame)
            ran += 1
    assert ran
