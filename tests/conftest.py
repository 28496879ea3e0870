import os

import duckdb
import pytest
import threadpoolctl
import ways

import polars_imb as imb


@pytest.fixture(autouse=True, scope="session")
def _one_core_each():
    """Workers fill the cores, so BLAS's own threads would only wait."""
    with threadpoolctl.threadpool_limits(1, "blas"):
        yield


@pytest.fixture(params=ways.WAYS)
def way(request):
    """One way in: a function from a frame, a metric's spelling and options to the segments' estimates."""
    return ways.WAYS[request.param]


@pytest.fixture(params=["polars", "duckdb"])
def engine(request):
    return request.param


@pytest.fixture
def sql():
    with duckdb.connect() as connection:
        imb.install_macros(connection)
        yield connection


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI allows no skip: {report.longrepr}"
    return report
