"""Seeing a source on another grid.

Coordinates are (x, y), with the outer corner of the first pixel at (0, 0). Every weight follows
from coordinates in the whole scene, so a pixel's value is the same in whichever tile it is read.
"""

import math
from collections.abc import Callable
from typing import Protocol, Self

import affine
import cv2
import numpy as np
from numpy.typing import NDArray

from fusion.engine.tiles import Region, Shape, shape_of
from fusion.sources.source import Derived, Image, Pixels, Source, both, fill_gaps

Coordinates = NDArray[np.floating]
Locate = Callable[[Coordinates, Coordinates], tuple[Coordinates, Coordinates]]
"""From a row of x and a column of y on the new grid, to where those places are in the source."""

_POSITIONS_PER_PIXEL = 128  # Rounded so, a position is exact in float32 whatever the tile's origin.
_MOST_PIXELS_READ = 4096**2
_LONGEST_SIDE = 16_000  # OpenCV addresses pixels with 16 bits.
EDGE_REACH = 0.5  # Source pixels beyond its edge that a source still counts as covering.


class Affine(affine.Affine):
    """``x' = a x + b y + c`` and ``y' = d x + e y + f``, between pixel grids or onto a map."""

    def __init__(
        self, a: float = 1, b: float = 0, c: float = 0, d: float = 0, e: float = 1, f: float = 0
    ) -> None:
        super().__init__(a, b, c, d, e, f)

    @classmethod
    def stretching(cls, shape: Shape, onto: Shape) -> Self:
        return cls(a=onto[1] / shape[1], e=onto[0] / shape[0])

    @classmethod
    def between_centres(cls, matrix: NDArray[np.floating]) -> "Affine":
        """From the usual 2x3 matrix, for which the centres of pixels are at whole numbers."""
        return cls(c=0.5, f=0.5) @ cls(*matrix.flat) @ cls(c=-0.5, f=-0.5)

    @property
    def matrix(self) -> NDArray[np.float64]:
        return np.reshape(self[:], (3, 3))

    @property
    def step(self) -> float:
        """How far the output moves when the input moves by one, on average."""
        return math.sqrt(abs(self.determinant))

    @property
    def is_upright(self) -> bool:
        return self.b == self.d == 0 and min(self.a, self.e) > 0

    def inverse(self) -> "Affine":
        return ~self

    def __matmul__(self, first: "Affine") -> "Affine":  # type: ignore[override]
        if not isinstance(first, affine.Affine):
            return NotImplemented
        return Affine(*super().__matmul__(first)[:6])

    def __call__(self, x: Coordinates, y: Coordinates) -> tuple[Coordinates, Coordinates]:
        if self.b == self.d == 0:  # A row stays a row, which saves most of the work.
            return self.a * x + self.c, self.e * y + self.f
        return self.a * x + self.b * y + self.c, self.d * x + self.e * y + self.f


class Placing(Protocol):
    """A `Locate` that knows its scale."""

    @property
    def step(self) -> float: ...

    def __call__(self, x: Coordinates, y: Coordinates) -> tuple[Coordinates, Coordinates]: ...


def placed(source: Source, shape: Shape, to_source: Placing) -> Source:
    """The source on a grid of `shape`: itself or a part of it, if the pixels line up."""
    if not isinstance(to_source, Affine):
        return Resampled(source, shape, to_source, to_source.step)
    corners = np.array([0.0, shape[1]]), np.array([[0.0], [shape[0]]])
    left, top = round(to_source.c), round(to_source.f)
    x, y = to_source(*corners)
    drift = max(np.abs(x - corners[0] - left).max(), np.abs(y - corners[1] - top).max())
    fits = 0 <= top <= source.shape[0] - shape[0] and 0 <= left <= source.shape[1] - shape[1]
    if drift < 1 / _POSITIONS_PER_PIXEL and fits:
        return source if source.shape == shape else _Cropped(source, shape, top, left)
    return Resampled(source, shape, to_source, to_source.step)


def unplaced(source: Source) -> tuple[Source, Affine]:
    """What `placed` was given, if that has pixels of its own on parallel axes."""
    to_own = source._locate if isinstance(source, Resampled) else None
    if isinstance(source, Resampled) and isinstance(to_own, Affine) and to_own.is_upright:
        return source.source, to_own
    return source, Affine()


class _Cropped(Derived):
    def __init__(self, source: Source, shape: Shape, top: int, left: int) -> None:
        super().__init__(source)
        self.shape, self._top, self._left = shape, top, left

    def read(self, region: Region) -> Pixels:
        rows, cols = region
        top, left = self._top, self._left
        return self.source.read(
            np.s_[rows.start + top : rows.stop + top, cols.start + left : cols.stop + left]
        )


class Resampled(Derived):
    """Cubic interpolation, after a blur if the new pixels are `step` times larger."""

    def __init__(self, source: Source, shape: Shape, locate: Locate, step: float) -> None:
        super().__init__(source)
        self.shape, self._locate = shape, locate
        self._sigma = 0.5 * math.sqrt(step**2 - 1) if step > 1.25 else 0.0
        self._radius = math.ceil(3 * self._sigma)
        corners = np.array([0.5, shape[1] - 0.5]), np.array([[0.5], [shape[0] - 0.5]])
        covers_all = isinstance(locate, Affine) and self._covered(*locate(*corners)).all()
        self.has_gaps = source.has_gaps or not covers_all

    def read(self, region: Region) -> Pixels:
        rows, cols = region
        shape = shape_of(region)
        x, y = self._locate(
            np.arange(cols.start, cols.stop) + 0.5, np.arange(rows.start, rows.stop)[:, None] + 0.5
        )
        covered = self._covered(x, y)
        if not covered.any():
            return Pixels(np.zeros((*shape, self.bands), np.float32), covered)
        (down, source_rows), (across, source_cols) = map(self._within, (y, x), self.source.shape)
        needed = shape_of((source_rows, source_cols))
        if math.prod(needed) > _MOST_PIXELS_READ or max(*needed, *shape) > _LONGEST_SIDE:
            return self._read_in_halves(region)

        values, valid = self.source.read((source_rows, source_cols))
        maps = [np.ascontiguousarray(np.broadcast_to(axis, shape)) for axis in (across, down)]
        values = self._interpolate(fill_gaps([values], valid)[0], maps)
        if valid is not None:
            # Rounding halves to even would depend on where the tile starts.
            valid = valid[(down + 0.5).astype(np.intp), (across + 0.5).astype(np.intp)]
        return Pixels(values, both(covered, valid))

    def _covered(self, x: Coordinates, y: Coordinates) -> NDArray[np.bool_]:
        rows, cols = self.source.shape
        across, down = np.abs(x - cols / 2), np.abs(y - rows / 2)
        return (across < cols / 2 + EDGE_REACH) & (down < rows / 2 + EDGE_REACH)

    def _within(self, places: Coordinates, size: int) -> tuple[NDArray[np.float32], slice]:
        """The span of one axis to read, and the places as indices into it."""
        indices = np.clip(np.nan_to_num(places) - 0.5, 0, size - 1)
        indices = np.rint(indices * _POSITIONS_PER_PIXEL) / _POSITIONS_PER_PIXEL
        margin = (self._radius + 3) * (3 if self.source.has_gaps else 1)  # Fills reach farther.
        span = slice(max(int(indices.min()) - margin, 0), min(int(indices.max()) + margin, size))
        return (indices - span.start).astype(np.float32), span

    def _interpolate(self, values: Image, maps: list[NDArray[np.float32]]) -> Image:
        groups = []
        for first in range(0, self.bands, 4):  # OpenCV interpolates up to four bands at once.
            group: Image = np.ascontiguousarray(values[..., first : first + 4], np.float32)
            if self._sigma:
                group = cv2.GaussianBlur(group, (2 * self._radius + 1,) * 2, self._sigma)
            group = cv2.remap(
                group, maps[0], maps[1], cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
            )
            groups.append(np.atleast_3d(group))
        return groups[0] if len(groups) == 1 else np.concatenate(groups, axis=2)

    def _read_in_halves(self, region: Region) -> Pixels:
        axis = int(np.argmax(shape_of(region)))
        span = region[axis]
        middle = (span.start + span.stop) // 2
        halves = [
            self.read((part, region[1]) if axis == 0 else (region[0], part))
            for part in (slice(span.start, middle), slice(middle, span.stop))
        ]
        masks = [
            np.ones(half.values.shape[:2], bool) if half.valid is None else half.valid
            for half in halves
        ]
        values = np.concatenate([half.values for half in halves], axis)
        return Pixels(values, both(np.concatenate(masks, axis)))
