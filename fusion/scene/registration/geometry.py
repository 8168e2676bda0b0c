"""Affine maps of (x, y, 1) as 3x3 matrices, with pixel centres at integers."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion.engine.tiles import Shape

Matrix = NDArray[np.floating]


class Grid(NamedTuple):
    """A lattice of points at which an image is looked at."""

    to_image: Matrix
    shape: Shape

    @property
    def spacing(self) -> float:
        """The distance between its points, in pixels of the image."""
        return math.sqrt(abs(np.linalg.det(self.to_image)))

    def mapped(self, matrix: Matrix) -> "Grid":
        return Grid(matrix @ self.to_image, self.shape)


def translation(x: float, y: float) -> Matrix:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], np.float64)


def about_centre(shape: Shape, scale: float = 1, degrees: float = 0) -> Matrix:
    """Scale and turn about the centre of an image."""
    cos, sin = (scale * wave(math.radians(degrees)) for wave in (math.cos, math.sin))
    x, y = (shape[1] - 1) / 2, (shape[0] - 1) / 2
    turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    return translation(x, y) @ turn @ translation(-x, -y)


def distance(first: Matrix, second: Matrix, shape: Shape) -> float:
    """How far apart two maps put the pixels of an image: the root mean square."""
    y, x = np.mgrid[0 : shape[0] - 1 : 17j, 0 : shape[1] - 1 : 17j].reshape(2, -1)
    gaps = (first[:2] - second[:2]) @ np.stack([x, y, np.ones_like(x)])
    return math.sqrt(np.square(gaps).sum(axis=0).mean())


def overlap_grid(shape: Shape, matrix: Matrix, points: float) -> Grid:
    """About so many points, a pixel or more apart, over what both images see of the fixed one."""
    last = np.array([shape[1] - 1, shape[0] - 1])
    corners = np.array([[0, 0, 1], [last[0], 0, 1], [0, last[1], 1], [*last, 1]])
    seen = np.clip((corners @ np.linalg.inv(matrix).T)[:, :2], 0, last)
    start, extent = seen.min(axis=0), np.ptp(seen, axis=0)
    spacing = max(math.sqrt(extent.prod() / points), 1)
    cols, rows = (extent // spacing).astype(int) + 1
    return Grid(translation(*start) @ np.diag([spacing, spacing, 1]), (int(rows), int(cols)))
