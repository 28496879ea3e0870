"""Charts need libraries that are heavy, and so optional."""

import importlib.util

from polars_imb.errors import InputError


def is_installed() -> bool:
    return all(map(importlib.util.find_spec, ("altair", "jinja2", "vl_convert")))


HOW = "In the project's folder, run: pip install '.[report]'"


def require() -> None:
    if not is_installed():
        raise InputError(f"Reports and charts need the extra named report. {HOW}")
