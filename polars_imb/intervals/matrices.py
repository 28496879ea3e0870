"""Sums by block, as a matrix that multiplies quickly."""

from typing import Any

lazy import numpy as np
lazy import scipy.sparse
lazy from numpy.typing import NDArray

from polars_imb.metrics.arrays import Floats

_DENSE_FROM = (
    1 / 12
)  # of a row's cells; a dense product does about this many steps in the time of a sparse one


class Matrix:
    """Most rows fall in a few wide bins, whose rows here are dense. The many narrow bins' are sparse."""

    def __init__(
        self, row: NDArray[Any], column: NDArray[Any], value: Floats, shape: tuple[int, int]
    ) -> None:
        """Repeated entries add up."""
        self.shape = height, width = shape
        self._is_dense = np.bincount(row, minlength=height) >= (
            width * _DENSE_FROM if height * width > 4096 else 0
        )
        count, place = int(self._is_dense.sum()), np.cumsum(self._is_dense) - 1
        # The sparse entries go to one more row, which is quicker than picking the others out.
        cell = np.where(self._is_dense, place, count)[row] * width + column
        self._dense = np.bincount(cell, value, (count + 1) * width).reshape(count + 1, width)[:count]
        self._sparse = None
        if count < height:
            rest = np.flatnonzero(cell >= count * width)
            self._sparse = scipy.sparse.csr_array((value[rest], (row[rest], column[rest])), shape)

    def __matmul__(self, counts: Floats) -> Floats:
        if self._sparse is None:
            return np.asarray(self._dense @ counts)
        product: Floats = self._sparse @ counts
        product[self._is_dense] = self._dense @ counts
        return product

    def sum_of_rows(self, chosen: NDArray[np.bool]) -> Floats:
        total: Floats = chosen[self._is_dense] @ self._dense
        return total if self._sparse is None else total + chosen @ self._sparse
