"""A plane reduced to *cells* of 8x8 pixels, with the edges in each."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Floats
from fusion._support.compiled import for_kernels, kernel
from fusion._support.curves import Curve

CELL = 8


class Cells(NamedTuple):
    """Maps of a value for each cell. The last three are its structure tensor, at half size."""

    level: Any
    energy: Any
    diagonal: Any
    """With `upright`, the energy as a vector at twice the edge's angle, so its sign drops out."""
    upright: Any


class Filters:
    """Over squares of cells, with the border repeated. A subclass does the same for tensors."""

    @staticmethod
    def mean(maps: Any, side: int) -> Any:
        return cv2.blur(maps, (side, side), borderType=cv2.BORDER_REPLICATE)

    @staticmethod
    def largest(maps: Any, rows: int, cols: int | None = None) -> Any:
        return cv2.dilate(maps, np.ones((rows, cols or rows), np.uint8))

    @staticmethod
    def halved(maps: Any) -> Any:
        return halved(for_kernels(maps), STRAIGHT)

    @staticmethod
    def doubled(maps: Any, like: Any) -> Any:
        return enlarged(maps, 2, like.shape)


def reduced(plane: NDArray[Any], curve: Curve) -> tuple[Floats, Floats, Cells]:
    """The plane's values on the curve, at a half, a quarter and an eighth of its size."""
    half = halved(plane, curve.for_kernels(plane.dtype))
    quarter = Filters.halved(half)
    return half, quarter, Cells(Filters.halved(quarter), *_structure_tensor(half))


def enlarged(maps: Floats, factor: int, shape: tuple[int, ...]) -> Floats:
    return np.asarray(cv2.resize(maps, None, fx=factor, fy=factor), np.float32)[
        : shape[0], : shape[1]
    ]


STRAIGHT = Curve().for_kernels(np.dtype(np.float32))


@kernel(reorder_sums=True, allocates=False)
def put_on_curve(values: NDArray[Any], curve: Curve, out: Floats) -> None:
    """`Curve.of`, for one row."""
    gain, offset, knee, bend = curve
    if bend == 0:
        for col in range(len(values)):
            out[col] = gain * np.float32(values[col]) + offset
        return
    for col in range(len(values)):
        line = gain * np.float32(values[col]) + offset
        beyond = max(line - knee, np.float32(0))
        out[col] = line - beyond + beyond / (np.float32(1) + bend * beyond)


@kernel(reorder_sums=True, allocates=False)
def enlarge_row(coarse: Floats, row: int, line: Floats, out: Floats) -> None:
    """One row of a bilinear enlargement by 2."""
    rows, cols = coarse.shape
    near, far = coarse[row // 2], coarse[min(max(row // 2 + 2 * (row % 2) - 1, 0), rows - 1)]
    for col in range(cols):
        line[col + 1] = np.float32(3 / 16) * near[col] + np.float32(1 / 16) * far[col]
    line[0], line[cols + 1] = line[1], line[cols]
    for col in range(cols):
        own = np.float32(3) * line[col + 1]
        out[2 * col], out[2 * col + 1] = own + line[col], own + line[col + 2]


@kernel(reorder_sums=True)
def halved(plane: NDArray[Any], curve: Curve) -> Floats:
    """Filter by (1, 3, 3, 1) / 8 both ways, centred on each 2x2 block. The border repeats."""
    rows, cols = plane.shape
    half = np.empty(((rows + 1) // 2, (cols + 1) // 2), np.float32)
    recent, line = np.empty((4, cols), np.float32), np.empty(cols + 3, np.float32)
    three, share = np.float32(3), np.float32(1 / 64)
    for row in range(-1, len(half)):
        for fresh in range(2 * row + 1, 2 * row + 3):
            put_on_curve(plane[min(max(fresh, 0), rows - 1)], curve, recent[fresh % 4])
        if row < 0:
            continue
        above, upper = recent[(2 * row - 1) % 4], recent[2 * row % 4]
        lower, below = recent[(2 * row + 1) % 4], recent[(2 * row + 2) % 4]
        for col in range(cols):
            line[col + 1] = above[col] + below[col] + three * (upper[col] + lower[col])
        line[0], line[cols + 1], line[cols + 2] = line[1], line[cols], line[cols]
        out = half[row]
        for col in range(len(out)):
            inner = line[2 * col + 1] + line[2 * col + 2]
            out[col] = share * (line[2 * col] + line[2 * col + 3] + three * inner)
    return half


@kernel(reorder_sums=True)
def _structure_tensor(half: Floats) -> Floats:
    """Means over 4x4 pixels, of products of the steps along the two diagonals of each 2x2."""
    rows, cols = half.shape
    tensor = np.empty((3, (rows + 3) // 4, (cols + 3) // 4), np.float32)
    sums = np.empty((3, 4 * tensor.shape[2]), np.float32)
    energy, diagonal, upright = sums[0], sums[1], sums[2]
    for cell_row in range(tensor.shape[1]):
        sums.fill(0)
        for row in range(4 * cell_row, min(4 * cell_row + 4, rows - 1)):
            upper, lower = half[row], half[row + 1]
            for col in range(cols - 1):
                falling, rising = lower[col + 1] - upper[col], upper[col + 1] - lower[col]
                energy[col] += falling * falling + rising * rising
                diagonal[col] += falling * falling - rising * rising
                upright[col] += np.float32(2) * falling * rising
        for part in range(3):
            line, out = sums[part], tensor[part, cell_row]
            for col in range(len(out)):
                total = line[4 * col] + line[4 * col + 1] + line[4 * col + 2] + line[4 * col + 3]
                out[col] = np.float32(1 / 32) * total
    return tensor
