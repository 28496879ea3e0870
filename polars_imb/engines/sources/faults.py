"""Tells a fault of the data from other errors."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

lazy import polars as pl

from polars_imb.errors import InputError, first_line


@contextmanager
def naming_unreadable_input() -> Iterator[None]:
    try:
        yield
    except ConnectionError:
        raise
    except Exception as error:
        if is_instance(error, "duckdb", "OutOfMemoryException"):
            raise MemoryError(f"DuckDB needs a higher memory_limit for this. {first_line(error)}") from None
        polars = (
            pl.exceptions.ComputeError,
            pl.exceptions.SchemaError,
            pl.exceptions.NoDataError,
            OSError,
        )
        in_duckdb = ("InvalidInputException", "IOException", "ConversionException")
        in_delta = is_instance(error, "deltalake.exceptions", "DeltaError")
        if (
            in_delta
            or isinstance(error, polars)
            or any(is_instance(error, "duckdb", name) for name in in_duckdb)
        ):
            cause = first_line(error)
            cause = (
                "it is not UTF-8 text. Save it as UTF-8."
                if re.search("utf-?8", cause, re.IGNORECASE)
                else cause
            )
            raise InputError(f"Cannot read the data: {cause}") from None
        raise


def is_instance(value: object, module: str, name: str) -> bool:
    """Without importing the module: a value of its class cannot exist unless it is loaded."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))
