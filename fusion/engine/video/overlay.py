"""Bringing every frame of one sensor to the other's grid, with maps that are made once."""

import math

import cv2
import numpy as np

from fusion._support.arrays import Bytes, Mask
from fusion.engine.tiles import Region, Shape, shape_of
from fusion.engine.video.changes import shrunk
from fusion.engine.video.planes import LEVELS, rescaled, resized
from fusion.sources.resampling import EDGE_REACH, Affine
from fusion.sources.source import Image, both, fill_gaps
from fusion.sources.warps import Transform, tangent_of

_SAME_PLACE = 0.01  # Pixels of the source.


class Overlay:
    """Turning and shifting is done at the source's own small size, and only enlarging at full."""

    def __init__(
        self,
        source: Shape,
        valid: Mask | None,
        grid: Shape,
        to_source: Transform,
        how: int = cv2.INTER_CUBIC,
    ) -> None:
        covered = _covered(source, valid, grid, to_source)
        left, top, cols, rows = cv2.boundingRect(covered.view(np.uint8))
        self.region: Region = slice(top, top + rows), slice(left, left + cols)
        """The part of the grid that the source covers."""
        self.valid = both(covered[self.region])
        """Where in that part it has data; None if everywhere."""
        self._shape, self._how, self._maps, self._fills = (rows, cols), how, None, None
        if valid is not None:
            [nearest] = fill_gaps([np.arange(valid.size).reshape(*source, 1)], valid)
            self._fills = np.flatnonzero(~valid), nearest[..., 0][~valid]
        to_source @= Affine(c=left, f=top)
        stretch = Affine.stretching((max(rows, 1), max(cols, 1)), source)
        places = np.linspace(0, cols, 4), np.linspace(0, rows, 4)[:, None]
        strays = zip(to_source(*places), stretch(*places), strict=True)
        if rows and max(np.abs(ours - plain).max() for ours, plain in strays) > _SAME_PLACE:
            self._maps = _maps(shape_of(self.region), to_source)

    def __call__(self, plane: Image) -> Bytes:
        """The plane in `region`. Gaps repeat the nearest pixel, so that no filter sees an edge."""
        if self._fills:
            plane = plane.copy()
            plane.flat[self._fills[0]] = plane.flat[self._fills[1]]
        if self._maps:  # OpenCV warps floats far faster than it does bytes.
            floats = plane.astype(np.float32)
            warped = cv2.remap(floats, *self._maps, self._how, borderMode=cv2.BORDER_REPLICATE)
            plane = rescaled(warped, LEVELS, LEVELS)
        if plane.shape[1] > self._shape[1]:
            return shrunk(plane, self._shape)
        return resized(plane, self._shape, self._how)


def _covered(source: Shape, valid: Mask | None, grid: Shape, to_source: Transform) -> Mask:
    x, y = to_source(*_centres(grid))
    rows, cols = source
    covered = (np.abs(x - cols / 2) < cols / 2 + EDGE_REACH) & (
        np.abs(y - rows / 2) < rows / 2 + EDGE_REACH
    )
    if valid is None:
        return np.asarray(covered)
    down, across = np.clip(y, 0, rows - 1).astype(np.intp), np.clip(x, 0, cols - 1).astype(np.intp)
    return np.asarray(covered & valid[down, across])


def _maps(shape: Shape, to_source: Transform) -> tuple[np.ndarray, np.ndarray]:
    """Onto a grid over the same area as `shape`, whose pixels are of the source's size."""
    near = tangent_of(to_source)
    small = (
        math.ceil(shape[0] * math.hypot(near.b, near.e)),
        math.ceil(shape[1] * math.hypot(near.a, near.d)),
    )
    places = (to_source @ Affine.stretching(small, shape))(*_centres(small))
    x, y = (np.broadcast_to(axis - 0.5, small).astype(np.float32, order="C") for axis in places)
    return x, y


def _centres(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    rows, cols = (np.arange(side, dtype=np.float32) + 0.5 for side in shape)
    return cols, rows[:, None]
