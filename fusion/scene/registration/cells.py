"""Correlating two fields in each cell of a grid, at every small shift."""

import numpy as np

from fusion._support.arrays import Floats
from fusion._support.compiled import kernel


@kernel(reorder_sums=True)
def correlate_cells(first: Floats, second: Floats, cells: int, reach: int) -> Floats:
    """(cells down, cells across, shifts down, shifts across)"""
    rows, cols, _ = first.shape
    side = 2 * reach + 1
    surfaces = np.empty((cells, cells, side, side), np.float32)
    for down in range(cells):
        top, bottom = down * rows // cells, (down + 1) * rows // cells
        for across in range(cells):
            left, right = across * cols // cells, (across + 1) * cols // cells
            # With rows of one length, each shift is a single long dot product.
            stride = 2 * (right - left + 2 * reach)
            cell = np.zeros((bottom - top) * stride, np.float32)
            around = np.zeros((bottom - top + side) * stride, np.float32)
            _paste(first, top, bottom, left, right, cell, stride)
            _paste(second, top - reach, bottom + reach, left - reach, right + reach, around, stride)
            for dy in range(side):
                for dx in range(side):
                    shifted, total = around[dy * stride + 2 * dx :], np.float32(0)
                    for index in range(len(cell)):
                        total += cell[index] * shifted[index]
                    surfaces[down, across, dy, dx] = total
    return surfaces


@kernel(inline=True)
def _paste(
    field: Floats, top: int, bottom: int, left: int, right: int, flat: Floats, stride: int
) -> None:
    for row in range(max(top, 0), min(bottom, field.shape[0])):
        for col in range(max(left, 0), min(right, field.shape[1])):
            start = (row - top) * stride + 2 * (col - left)
            flat[start], flat[start + 1] = field[row, col, 0], field[row, col, 1]
