import contextlib
import os
import re

import duckdb
import polars as pl
import pytest
import servers
import threadpoolctl
import ways

import polars_imb as imb
from polars_imb.engines.databases import duck
from polars_imb.engines.sources import opening
from polars_imb.evaluation import study
from polars_imb.evaluation.tasks import ranking

SERVERS = ("postgres", "spark")


@pytest.fixture(autouse=True, scope="session")
def _one_core_each():
    """Workers fill the cores, so BLAS's own threads would only wait."""
    with threadpoolctl.threadpool_limits(1, "blas"):
        yield


@pytest.fixture(scope="session")
def _duckdb():
    with duck.connected(None) as opened:
        yield opened


@pytest.fixture(autouse=True)
def _one_duckdb(request, monkeypatch):
    """Tests of formulas make thousands of calls, and starting DuckDB would be a third of each."""
    if {"engine", "way"} & set(request.fixturenames):
        shared = contextlib.nullcontext(request.getfixturevalue("_duckdb"))
        monkeypatch.setattr(duck, "connected", lambda _: shared)


@pytest.fixture(params=ways.WAYS)
def way(request):
    """One way in: a function from a frame, a metric's spelling and options to the segments' estimates."""
    return ways.WAYS[request.param]


@pytest.fixture(scope="session")
def postgres():
    with servers.postgres() as server:
        yield server


@pytest.fixture(scope="session")
def spark():
    with servers.spark() as server:
        yield server


class _InServer(str):
    """The engine "auto", for a frame that is first put in a server."""


@pytest.fixture
def engine(request, monkeypatch):
    if request.param not in SERVERS:
        return request.param
    server, stored = request.getfixturevalue(request.param), {}

    def open_stored(source, needs, engine, *more):
        if isinstance(engine, _InServer) and isinstance(source, pl.DataFrame):
            if id(source) not in stored:
                stored[id(source)] = source, server.store(source)
            source = stored[id(source)][1]
        return opening.open_source(source, needs, engine, *more)

    for module in (study, ranking):
        monkeypatch.setattr(module, "open_source", open_stored)
    return _InServer("auto")


def pytest_addoption(parser):
    parser.addoption(
        "--every-engine", action="store_true", help="run every test of engines in the servers too"
    )


def pytest_generate_tests(metafunc):
    if "engine" in metafunc.fixturenames:
        local = metafunc.definition.get_closest_marker("local")
        more = SERVERS if metafunc.config.getoption("every_engine") and not local else ()
        metafunc.parametrize("engine", ["polars", "duckdb", *more], indirect=True)


@pytest.fixture
def sql():
    with duckdb.connect() as connection:
        imb.install_macros(connection)
        yield connection


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker runs all of Spark's tests, so that Java starts once."""
    for item in items:
        if "spark" in item.fixturenames or re.search("spark|warehouses", item.name):
            item.add_marker(pytest.mark.xdist_group("spark"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI allows no skip: {report.longrepr}"
    return report
