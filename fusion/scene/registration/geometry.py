"""Transforms and grids. Coordinates are (x, y), with the first pixel's outer corner at (0, 0)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion.engine.tiles import Shape
from fusion.sources.resampling import Affine
from fusion.sources.warps import Transform, tangent_of

Matrix = NDArray[np.floating]
Doubles = NDArray[np.float64]

_LATTICE = 17


class Grid(NamedTuple):
    """A lattice of points at which an image is looked at."""

    to_image: Transform
    shape: Shape

    @property
    def spacing(self) -> float:
        """The distance between its points, in pixels of the image."""
        return self.to_image.step

    def mapped(self, transform: Transform) -> "Grid":
        return Grid(transform @ tangent_of(self.to_image), self.shape)


def translation(x: float, y: float) -> Matrix:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], np.float64)


def about_centre(shape: Shape, scale: float = 1, degrees: float = 0) -> Matrix:
    """Scale and turn about the centre of an image, for pixel centres at whole numbers."""
    cos, sin = (scale * wave(math.radians(degrees)) for wave in (math.cos, math.sin))
    x, y = (shape[1] - 1) / 2, (shape[0] - 1) / 2
    turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    return translation(x, y) @ turn @ translation(-x, -y)


def for_opencv(transform: Affine) -> Matrix:
    """As a 3x3 matrix, for pixel centres at whole numbers."""
    return translation(-0.5, -0.5) @ transform.matrix @ translation(0.5, 0.5)


def distance(first: Matrix, second: Matrix, shape: Shape) -> float:
    """How far apart two matrices put the pixels of an image: the root mean square."""
    y, x = np.mgrid[0 : shape[0] - 1 : 17j, 0 : shape[1] - 1 : 17j].reshape(2, -1)
    gaps = (first[:2] - second[:2]) @ np.stack([x, y, np.ones_like(x)])
    return math.sqrt(np.square(gaps).sum(axis=0).mean())


def gaps_between(first: Transform, second: Transform, fixed: Shape, moving: Shape) -> Doubles:
    """How far apart two transforms are, all over the overlap, in pixels of the fixed image."""
    grid = overlap_grid(fixed, moving, first, _LATTICE**2)
    x, y = grid.to_image(*np.indices(grid.shape)[::-1].reshape(2, -1) + 0.5)
    return np.asarray(np.hypot(*np.subtract(first(x, y), second(x, y))) / first.step)


def overlap_grid(fixed: Shape, moving: Shape, transform: Transform, points: float) -> Grid:
    """About so many points, a pixel or more apart, over what both images see of the fixed one."""
    rows, cols = moving
    corners = np.array([0.0, cols, 0, cols]), np.array([0.0, 0, rows, rows])
    seen = np.clip(np.transpose(tangent_of(transform).inverse()(*corners)), 0, fixed[::-1])
    (left, top), extent = np.rint(seen.min(axis=0)).tolist(), np.ptp(seen, axis=0)
    spacing = max(math.sqrt(extent.prod() / points), 1)
    across, down = np.maximum(np.rint(extent / spacing), 1).astype(int).tolist()
    return Grid(Affine(a=spacing, c=left, e=spacing, f=top), (down, across))
