"""Reading planes piece by piece, so that temporaries stay in cache whatever the scene's size.

In a float tile an invalid pixel is NaN. Filters then mark every window that touches one, at no
cost, and the value that was stored there cannot leak into a result.
"""

from collections.abc import Iterator
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import AnyFloats, Mask

Grey = NDArray[np.uint8]
Region = tuple[slice, slice]

TILE_SHAPE = (128, 256)  # Even, so that halved tiles share one lattice.


def tiles(
    shape: tuple[int, ...], *, overlap: int = 0, size: tuple[int, int] = TILE_SHAPE
) -> Iterator[Region]:
    """Cover a plane so that each square window of side `overlap + 1` fits in exactly one region."""
    rows, cols = shape
    for top in range(0, rows - overlap, size[0]):
        for left in range(0, cols - overlap, size[1]):
            bottom, right = top + size[0] + overlap, left + size[1] + overlap
            yield slice(top, min(bottom, rows)), slice(left, min(right, cols))


def read(plane: Grey | AnyFloats, valid: Mask | None, region: Region) -> AnyFloats:
    """Copy a region as float64, with NaN for invalid pixels."""
    tile = plane[region].astype(np.float64, order="C")
    if valid is not None:
        tile[~valid[region]] = np.nan
    return tile


def read_framed(
    plane: Grey, valid: Mask | None, region: Region, *, outside: float | Literal["mirror"]
) -> AnyFloats:
    """Copy a region and one more pixel all round as float32, with NaN for invalid pixels.

    Where the frame leaves the plane, it holds `outside`.
    """
    rows, cols = region
    grown = np.s_[max(rows.start - 1, 0) : rows.stop + 1, max(cols.start - 1, 0) : cols.stop + 1]
    pixels = plane[grown].astype(np.float32, order="C")
    if valid is not None:
        pixels[~valid[grown]] = np.nan
    top, bottom = int(rows.start == 0), int(rows.stop == plane.shape[0])
    left, right = int(cols.start == 0), int(cols.stop == plane.shape[1])
    border, value = (
        (cv2.BORDER_REFLECT_101, 0) if outside == "mirror" else (cv2.BORDER_CONSTANT, outside)
    )
    return np.asarray(cv2.copyMakeBorder(pixels, top, bottom, left, right, border, value=[value]))
