"""Runs NumPy on slices that fit the processor's cache, on as many threads as Polars uses."""

from collections.abc import Callable, Iterable
lazy from concurrent.futures import ThreadPoolExecutor

lazy import numpy as np
lazy import polars as pl
lazy from numpy.typing import NDArray

_SLICE = 1 << 16
_WORTH_THREADS = 1 << 19


def in_slices(size: int, work: Callable[[slice], object]) -> None:
    def run(part: range) -> None:
        for start in part:
            work(slice(start, min(start + _SLICE, size)))

    starts = range(0, size, _SLICE)
    share = -(-len(starts) // _threads(size))
    _each(run, (starts[first : first + share] for first in range(0, len(starts), share or 1)))


def sort_in_place(keys: NDArray[np.uint64]) -> None:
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


def _each[Part](work: Callable[[Part], object], parts: Iterable[Part]) -> None:
    listed = list(parts)
    if len(listed) == 1:
        work(listed[0])
    elif listed:
        # A pool for each call, since one kept between calls would not survive a fork.
        with ThreadPoolExecutor(len(listed)) as pool:
            list(pool.map(work, listed))
