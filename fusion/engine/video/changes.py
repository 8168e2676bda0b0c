"""Working on a frame at a fraction of its size, and adding the change that this makes to it."""

from collections.abc import Sequence

import cv2
import numpy as np

from fusion._support.arrays import Bytes, Floats
from fusion._support.compiled import for_kernels, kernel
from fusion.engine.video.planes import resized
from fusion.engine.warmth.cells import enlarge_row

_BLACK, _WHITE, _HALF = np.float32(0), np.float32(255), np.float32(0.5)


def shrunk(plane: Bytes, shape: Sequence[int]) -> Bytes:
    """By means of 2x2 pixels, and then bilinearly: OpenCV is slow at the means of other areas."""
    while all(own >= 2 * wanted for own, wanted in zip(plane.shape, shape, strict=True)):
        plane = resized(plane, [side // 2 for side in plane.shape], cv2.INTER_AREA)
    return plane if plane.shape == tuple(shape) else resized(plane, shape, cv2.INTER_LINEAR)


def changed(plane: Bytes, change: Floats) -> Bytes:
    """The plane plus one that is no larger, and is enlarged bilinearly to cover it."""
    half = tuple((side + 1) // 2 for side in plane.shape)
    if len(change) > half[0]:
        enlarged = resized(change, plane.shape, cv2.INTER_LINEAR)
        return np.asarray(cv2.add(plane, enlarged, dtype=cv2.CV_8U))
    if change.shape != half:
        change = resized(change, half, cv2.INTER_LINEAR)
    result = np.empty(plane.shape, np.uint8)
    _add_doubled(for_kernels(plane), for_kernels(change), result)
    return result


@kernel(reorder_sums=True)
def _add_doubled(plane: Bytes, change: Floats, result: Bytes) -> None:
    rows, cols = plane.shape
    line, doubled = np.empty(cols + 3, np.float32), np.empty(cols + 3, np.float32)
    for row in range(rows):
        enlarge_row(change, row, line, doubled)
        levels, out = plane[row], result[row]
        for col in range(cols):
            level = np.float32(levels[col]) + doubled[col] + _HALF
            out[col] = np.int32(min(max(level, _BLACK), _WHITE))
