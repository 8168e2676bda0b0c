"""Fading a fusion out toward the rim of the narrower view, so that no box shows in the result.

A method moves the background by some levels, and a warm body by many. So it is the small changes
that fade, and a person stays in sight almost to the edge. A method that lightens the whole picture
says how in its `toning`, which then holds beyond the view too.
"""

from typing import NamedTuple

import cv2
import numpy as np

from fusion._support.arrays import Floats
from fusion._support.compiled import kernel
from fusion.engine.tiles import Region, Shape, shape_of
from fusion.sources.resampling import EDGE_REACH
from fusion.sources.source import Image
from fusion.sources.warps import Transform

_WIDEST = 0.15  # Of the view's shorter side.
_HAIRLINE = 3  # In pixels. So little along the picture's border needs no fading.
_PER_UNSEEN_PIXEL = 2  # Beside a sliver that the view leaves out, the rim is as slight.
_SMALL_CHANGE = 0.08  # Of the range: the most that is taken off, halfway across the rim.
_NEARLY_A_BODY, _BODY = 0.18, 0.3  # Of the range: a rise over the ground beside it.
_WIDEST_BODY = 65  # In pixels, since it adds to the halo.


class Rim(NamedTuple):
    to_source: Transform
    source: Shape
    widths: tuple[float, ...]
    """Left, top, right and bottom, in the source's pixels. 0 where it reaches the grid's edge."""

    @classmethod
    def of(cls, grid: Shape, source: Shape, to_source: Transform) -> "Rim | None":
        rows, cols = (np.linspace(0.5, side - 0.5, 3) for side in grid)
        unseen = [-depths.min() for depths in _depths(*to_source(cols, rows[:, None]), source)]
        widest = _WIDEST * min(source)
        widths = tuple(min(_PER_UNSEEN_PIXEL * u, widest) * (u > _HAIRLINE) for u in unseen)
        return cls(to_source, source, widths) if max(unseen) > EDGE_REACH else None

    def weights(self, region: Region, pixel: float = 1) -> Floats:
        """From 0 at the view's edge to 1 inside the rim, on a grid whose pixels have that size."""
        rows, cols = ((np.arange(span.start, span.stop) + 0.5) * pixel for span in region)
        weights = np.ones(shape_of(region), np.float32)
        all_depths = _depths(*self.to_source(cols, rows[:, None]), self.source)
        for depths, width in zip(all_depths, self.widths, strict=True):
            if width:
                weights *= (depths / width).clip(0, 1)
        return weights

    def body_side(self, pixel: float = 1) -> int:
        """In such pixels. What is wider reaches so far in that it stays in sight."""
        return min(int(max(self.widths) / 2 / self.to_source.step / pixel) | 1, _WIDEST_BODY)


def sparing_bodies(weights: Floats, fused: Image, toned: Image, side: int) -> Floats:
    """With 1 on what is slim and much lighter than the toned picture. A warm house still fades."""
    rise = _rise(fused, toned, weights)  # Bytes stay bytes, which OpenCV opens fastest.
    square = np.ones((side, side), np.uint8)
    ground = cv2.dilate(cv2.erode(rise, square, borderValue=(0,)), square)
    return _spared(weights, rise - ground, np.float32(255 if fused.dtype == np.uint8 else 1))


def faded(fused: Image, own: Image, weights: Floats) -> Image:
    """The fused luminance on its way back to the picture's `own`: bytes, or floats in [0, 1]."""
    white, rounding = (255, 0.5) if fused.dtype == np.uint8 else (1, 0.0)
    return _faded(fused, own, weights, white * _SMALL_CHANGE, rounding)


def _depths(x: Image, y: Image, source: Shape) -> list[Image]:
    return [x, y, source[1] - x, source[0] - y]


@kernel()
def _rise(fused: Image, toned: Image, weights: Floats) -> Image:
    rise = np.empty(fused.shape, fused.dtype)
    for row in range(fused.shape[0]):
        for col in range(fused.shape[1]):
            own = toned[row, col]
            rise[row, col] = max(fused[row, col], own) - own if weights[row, col] > 0 else own - own
    return rise


@kernel(reorder_sums=True)
def _spared(weights: Floats, slim: Image, white: np.float32) -> Floats:
    spared, one = np.empty(weights.shape, np.float32), np.float32(1)
    start = white * np.float32(_NEARLY_A_BODY)
    slope = one / (white * np.float32(_BODY) - start)
    for row in range(slim.shape[0]):
        for col in range(slim.shape[1]):
            share = (np.float32(slim[row, col]) - start) * slope
            spared[row, col] = max(weights[row, col], min(share, one))
    return spared


@kernel()
def _faded(fused: Image, own: Image, weights: Floats, small: float, rounding: float) -> Image:
    result = fused.copy()
    for row in range(fused.shape[0]):
        for col in range(fused.shape[1]):
            weight = weights[row, col]
            if weight < 1:
                change = float(fused[row, col]) - float(own[row, col])
                most = small / max(weight, 1e-6)
                change -= (1 - weight) * min(max(change, -most), most)
                result[row, col] = own[row, col] + change + rounding
    return result
