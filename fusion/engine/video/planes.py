"""Frames as single planes: in 8-bit levels, and as the thumbnails on which they are judged."""

from collections.abc import Sequence

import cv2
import numpy as np

from fusion._support.arrays import Bytes, Floats
from fusion.engine.colour import luminance
from fusion.engine.tiles import Shape, whole
from fusion.sources.masks import without_mask
from fusion.sources.ranges import Range
from fusion.sources.source import Image, Source

LEVELS = Range(0, 255)

_BYTE = np.dtype(np.uint8)
_SAMPLES_PER_SIDE = 5


def plane_of(source: Source) -> Image:
    """All of a source, under its masks too, as one band in its own units."""
    values = without_mask(source).read(whole(source.shape)).values
    return values[..., 0] if source.bands == 1 else luminance(values.astype(np.float32))


def rescaled(plane: Image, before: Range, after: Range) -> Bytes:
    if before == after and plane.dtype == _BYTE:
        return plane
    gain = (after.high - after.low) / (before.high - before.low)
    offset = after.low - gain * before.low  # OpenCV adds several times faster than it looks up.
    return np.asarray(cv2.addWeighted(plane, gain, plane, 0, offset, dtype=cv2.CV_8U), _BYTE)


def resized(plane: Image, shape: Sequence[int], how: int) -> Image:
    return np.asarray(cv2.resize(plane, (shape[1], shape[0]), interpolation=how))


def thumbnail_shape(shape: Shape, pixels: int) -> Shape:
    shrink = min((pixels / (shape[0] * shape[1])) ** 0.5, 1)
    return max(round(shape[0] * shrink), 1), max(round(shape[1] * shrink), 1)


def thumbnail(plane: Image, shape: Shape) -> Floats:
    """In the plane's own units. Each pixel is the mean of up to 25 of those that it covers."""
    rows, cols = (side * _SAMPLES_PER_SIDE for side in shape)
    if plane.shape[0] > rows and plane.shape[1] > cols:
        plane = cv2.resize(plane, (cols, rows), interpolation=cv2.INTER_NEAREST_EXACT)
    return np.asarray(
        cv2.resize(plane.astype(np.float32), shape[::-1], interpolation=cv2.INTER_AREA)
    )
