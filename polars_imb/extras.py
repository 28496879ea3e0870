"""Libraries that are heavy or seldom needed, and so optional."""

import importlib.util

from polars_imb.errors import InputError

_EXTRAS = frozendict(
    report=("Reports and charts need", ("altair", "jinja2", "vl_convert")),
    postgres=("PostgreSQL needs", ("psycopg",)),
    delta=("Delta Lake needs", ("deltalake",)),
)


def is_installed(extra: str) -> bool:
    return all(map(importlib.util.find_spec, _EXTRAS[extra][1]))


def remedy(extra: str) -> str:
    return (
        f"{_EXTRAS[extra][0]} the extra named {extra}. In the project's folder, run: pip install '.[{extra}]'"
    )


def require(extra: str) -> None:
    if not is_installed(extra):
        raise InputError(remedy(extra))
