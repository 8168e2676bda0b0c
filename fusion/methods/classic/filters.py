"""Smoothing filters for planes in [0, 1]. Each reaches a known distance, so that tiles agree."""

import cv2
import numpy as np

from fusion._support.compiled import kernel
from fusion.method import Plane

GAUSSIAN_REACH, BILATERAL_REACH, GUIDED_REACH = 3, 4, 2
"""In sigmas, or in radii."""

# Rounding to a cell and interpolating between cells add a variance of 1/12 + 1/6 to this one's.
_GRID_TAPS = cv2.getGaussianKernel(5, 0.75**0.5).astype(np.float32)


def gaussian(plane: Plane, sigma: int) -> Plane:
    side = 2 * GAUSSIAN_REACH * sigma + 1
    return np.asarray(cv2.GaussianBlur(plane, (side, side), sigma, borderType=cv2.BORDER_REFLECT))


def self_guided(plane: Plane, radius: int, epsilon: float) -> Plane:
    """He, Sun and Tang's guided filter. It smooths where the variance is below `epsilon`."""

    def mean(values: Plane) -> Plane:
        return np.asarray(cv2.blur(values, (2 * radius + 1,) * 2, borderType=cv2.BORDER_REFLECT))

    level = mean(plane)
    variance = np.maximum(mean(plane * plane) - level * level, 0)
    gain: Plane = np.divide(variance, variance + epsilon)
    return mean(gain) * plane + mean(level - gain * level)


def bilateral(plane: Plane, sigma: int, range_sigma: float) -> Plane:
    """The bilateral filter, on Paris and Durand's grid with cells of one sigma.

    The cells are counted from the plane's corner, so a tile must start on a multiple of `sigma`.
    """
    rows, cols = (side // sigma + 2 for side in plane.shape)
    heights = np.clip(plane, 0, 1) / np.float32(range_sigma)
    grid = np.zeros((rows, cols, int(1 / range_sigma) + 3, 2), np.float32)
    _splat(plane, heights, sigma, grid)
    for layer in grid:
        layer[:] = _blur_cells(layer, _GRID_TAPS)
    grid = _blur_cells(grid.reshape(rows, -1), np.ones(1, np.float32)).reshape(grid.shape)
    smooth = np.empty_like(heights)
    _slice(grid, heights, sigma, smooth)
    return smooth


def _blur_cells(cells: Plane, taps_across: Plane) -> Plane:
    blurred = cv2.sepFilter2D(cells, -1, taps_across, _GRID_TAPS, borderType=cv2.BORDER_CONSTANT)
    return np.asarray(blurred, np.float32)


@kernel()
def _splat(plane: Plane, heights: Plane, sigma: int, grid: Plane) -> None:
    """Add each pixel's value, and a weight of 1, to its nearest cell."""
    for row in range(plane.shape[0]):
        for col in range(plane.shape[1]):
            i, j, k = int(row / sigma + 0.5), int(col / sigma + 0.5), int(heights[row, col] + 0.5)
            grid[i, j, k, 0] += plane[row, col]
            grid[i, j, k, 1] += 1


@kernel()
def _slice(grid: Plane, heights: Plane, sigma: int, smooth: Plane) -> None:
    """Interpolate the values and the weights at each pixel, and divide."""
    for row in range(smooth.shape[0]):
        i, down = row // sigma, row % sigma / sigma
        for col in range(smooth.shape[1]):
            j, across = col // sigma, col % sigma / sigma
            k = int(heights[row, col])
            up = heights[row, col] - k
            value = weight = 0.0
            for di in range(2):
                for dj in range(2):
                    area = (down if di else 1 - down) * (across if dj else 1 - across)
                    for dk in range(2):
                        share = area * (up if dk else 1 - up)
                        value += share * grid[i + di, j + dj, k + dk, 0]
                        weight += share * grid[i + di, j + dj, k + dk, 1]
            smooth[row, col] = value / weight
