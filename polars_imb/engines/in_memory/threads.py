"""Runs NumPy on slices that fit the processor's cache, on as many threads as Polars uses."""

from collections.abc import Callable, Sequence
from itertools import groupby
lazy from concurrent.futures import ThreadPoolExecutor

lazy import numpy as np
lazy import polars as pl
lazy from numpy.typing import NDArray

_SLICE = 1 << 16
_WORTH_THREADS = 1 << 19


def in_slices[Found](size: int, work: Callable[[slice], Found], length: int = _SLICE) -> list[Found]:
    return in_parts([slice(start, min(start + length, size)) for start in range(0, size, length)], work)


def in_parts[Found](parts: Sequence[slice], work: Callable[[slice], Found]) -> list[Found]:
    """The slices follow one another from 0. Each thread takes a run of them."""
    threads = _threads(size := parts[-1].stop) if parts else 1
    runs = [
        [*run] for _, run in groupby(parts, lambda part: (part.start + part.stop) * threads // (2 * size))
    ]
    return [found for run in _each(lambda run: [*map(work, run)], runs) for found in run]


def sort_in_place(keys: NDArray[np.unsignedinteger]) -> None:
    # Files are often saved in the order of their scores, of which NumPy's sort makes no use.
    if all((each[1:] >= each[:-1]).all() for each in (keys[:: len(keys) // 64 + 1], keys)):
        return
    parts = [keys]
    while 2 * len(parts) <= _threads(len(keys)):
        _each(lambda part: part.partition(len(part) // 2), parts)
        parts = [half for part in parts for half in (part[: len(part) // 2], part[len(part) // 2 :])]
    _each(lambda part: part.sort(), parts)


def gather[Item: np.generic](values: NDArray[Item], order: NDArray[np.int64]) -> NDArray[Item]:
    gathered = np.empty(len(order), values.dtype)
    in_slices(len(order), lambda part: values.take(order[part], out=gathered[part], mode="wrap"))
    return gathered


def _threads(size: int) -> int:
    return pl.thread_pool_size() if size >= _WORTH_THREADS else 1


def _each[Part, Found](work: Callable[[Part], Found], parts: Sequence[Part]) -> list[Found]:
    if len(parts) <= 1:
        return [*map(work, parts)]
    # A pool for each call, since one kept between calls would not survive a fork.
    with ThreadPoolExecutor(len(parts)) as pool:
        return [*pool.map(work, parts)]
