"""Kernels over whole rows of the padded Gram matrix, which several solvers share."""

from typing import Any

import numpy as np

from fusion._support.arrays import Floats
from fusion._support.compiled import kernel
from fusion.methods.sparse.simd import (
    REGISTER,
    first_equal,
    largest,
    load,
    splat,
    store,
    where_greater,
)

BLOCK = 4 * REGISTER  # Every padded row is a whole number of these.


@kernel(allocates=False)
def subtract_multiple(row: Floats, factor: np.float32, other: Floats) -> None:
    """``row -= factor * other``."""
    for start in range(0, len(row), BLOCK):
        less = load(row, (start,), BLOCK) - splat(factor, BLOCK) * load(other, (start,), BLOCK)
        store(row, (start,), less)


@kernel(allocates=False)
def sum_squares(rows: Floats, sums: Floats) -> None:
    """``sums = (rows ** 2).sum(axis=0)``."""
    for start in range(0, len(sums), BLOCK):
        squares = splat(0, BLOCK)
        for row in range(len(rows)):
            values = load(rows, (row, start), BLOCK)
            squares = squares + values * values
        store(sums, (start,), squares)


@kernel(allocates=False)
def argmax(row: Floats) -> Any:
    """The first largest of numbers that are not negative."""
    best = best_start = splat(0, REGISTER)
    for start in range(0, len(row), REGISTER):
        values = load(row, (start,), REGISTER)
        best_start = where_greater(values, best, splat(-start, REGISTER), best_start)
        best = where_greater(values, best, values, best)
    top = splat(largest(best), REGISTER)
    first = -np.intp(largest(where_greater(top, best, splat(-len(row), REGISTER), best_start)))
    return first + first_equal(load(row, (first,), REGISTER), top)
