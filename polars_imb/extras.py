"""Libraries that are heavy or seldom needed, and so optional."""

import importlib.util
import shlex
lazy import importlib.metadata

from polars_imb.errors import InputError

_EXTRAS = frozendict(
    report=("Reports and charts need", ("altair", "jinja2", "vl_convert")),
    postgres=("PostgreSQL needs", ("psycopg",)),
    delta=("Delta Lake needs", ("deltalake",)),
)


def is_installed(extra: str) -> bool:
    return all(map(importlib.util.find_spec, _EXTRAS[extra][1]))


def remedy(extra: str) -> str:
    # The libraries are named, since that works whether this came from a clone, a git URL or a wheel.
    declared = (each.partition(";") for each in importlib.metadata.requires("polars-imb") or ())
    libraries = [library.strip() for library, _, marker in declared if extra in marker]
    return f"{_EXTRAS[extra][0]} the extra polars-imb[{extra}]. Run: pip install {shlex.join(libraries)}"


def require(extra: str) -> None:
    if not is_installed(extra):
        raise InputError(remedy(extra))
