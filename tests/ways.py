"""Every way in, behind one signature, so that one test body runs on them all."""

import contextlib
import functools
import io
import math
import tempfile
from pathlib import Path

import duckdb
import polars as pl
import pytest

import polars_imb as imb
from polars_imb.command_line import main
from polars_imb.generate.macro import macro_name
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


def _in_shell(value, folder):
    if isinstance(value, pl.DataFrame):
        value.write_parquet(path := Path(folder, f"{id(value)}.parquet"))
        return path
    if isinstance(value, dict):
        return ",".join(f"{name}={column}" for name, column in value.items())
    return ",".join(value) if isinstance(value, list) else value


def _command(frame, metric, **options):
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()) as errors:
        source, result = Path(folder, "in.parquet"), Path(folder, "out.parquet")
        frame.write_parquet(source)
        flags = [
            f"--{name.replace('_', '-')}={_in_shell(value, folder)}"
            for name, value in options.items()
            if value is not None
        ]
        code = main(
            ["evaluate", str(source), f"--metric={metric}", "--interval=none", f"--output={result}", *flags]
        )
        if code == 2:
            raise imb.InputError(errors.getvalue())
        assert code == 0, errors.getvalue()
        return pl.read_parquet(result)["estimate"].to_list()


def _arguments(metric, label, score=None, prediction=None, positive=None, task="binary", **more):
    request = parse(metric, task)
    searched_by_class = request.metric.per_class and request.cut and request.cut.kind != "threshold"
    if not request.metric.has_expression or searched_by_class or more.keys() - {"query"}:
        raise NotOffered
    keywords = {
        name: getattr(value, "column", value)
        for name, value in request.parameters.items()
        if value != math.inf
    }
    keywords |= {
        name: value
        for name, value in {"positive": positive, "average": request.average}.items()
        if value is not None
    }
    if request.cut:
        keywords[request.cut.kind] = True if request.cut.kind == "best" else request.cut.value
    given = prediction if prediction and request.reads_decisions and not request.cut else score or prediction
    return request, [label, given][: 1 + request.metric.reads_scores], keywords


def _over_queries(frame, by, weight):
    """From the `value` of each query."""
    mass = pl.col(weight or "one").filter(pl.col("value").is_not_null())
    mean = (pl.col("value").drop_nulls().dot(mass) / mass.sum()).fill_nan(None)
    return _eager(frame.with_columns(one=1.0), mean, by)["value"].to_list()


def _expression(context, frame, metric, by=None, weight=None, query=None, **options):
    request, columns, keywords = _arguments(metric, **options)
    task = request.metric.task
    function = getattr(imb if task in {"binary", "regression"} else getattr(imb, task), request.metric.name)
    if task == "ranking":
        values = context(frame, function(*columns, **keywords).alias("value"), query)
        return _over_queries(frame.unique(query).join(values, query), by, weight)
    if request.is_by_class:
        raise NotOffered
    return context(frame, function(*columns, weight=weight, **keywords).alias("value"), by)["value"].to_list()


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
    if isinstance(name, dict):
        return (
            "{" + ", ".join(f"{_quoted(str(key))}: {_quoted(column)}" for key, column in name.items()) + "}"
        )
    return '"' + name.replace('"', '""') + '"'


def _macro(table, frame, metric, by=None, weight=None, query=None, **options):
    request, columns, keywords = _arguments(metric, **options)
    if request.prices:
        raise NotOffered
    name, task = f"imb.{macro_name(request.metric)}", request.metric.task
    arguments = [*map(_quoted, columns), *([_quoted(query)] if query and table else [])]
    arguments += [f"{_quoted(key)} := {literal(value)}" for key, value in keywords.items()]
    arguments += [f"weight := {_quoted(weight)}"] if weight and (table or not query) else []
    connection = _connection().register("scored", frame.to_arrow())
    if table:
        arguments += [f"by := {{segment: {_quoted(by)}}}"] if by else []
        text = f"SELECT estimate FROM {name}('scored', {', '.join(arguments)})"
    elif task.startswith("multi") or (request.reads_tally and request.metric.reads != "positive_cells"):
        raise NotOffered
    elif query:
        values = connection.sql(
            f"SELECT {query}, {name}({', '.join(arguments)}) AS value FROM scored GROUP BY ALL"
        ).pl()
        return _over_queries(frame.unique(query).join(values, query), by, weight)
    else:
        group = f"GROUP BY {_quoted(by)} ORDER BY {_quoted(by)}" if by else ""
        text = f"SELECT {name}({', '.join(arguments)}) FROM scored {group}"
    return [value for (value,) in connection.execute(text).fetchall()]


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


def offering(*declining):
    """Runs a test on every way in but these."""
    return pytest.mark.parametrize(
        "way", [pytest.param(WAYS[name], id=name) for name in WAYS if name not in declining]
    )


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
