"""Means over squares. Sums of whole numbers are exact, so their means are the same in any tile."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Floats


def box_sums(plane: NDArray[Any], radius: int) -> Floats:
    plane = plane.view(np.uint8) if plane.dtype == bool else plane
    return np.asarray(cv2.boxFilter(plane, cv2.CV_32F, (2 * radius + 1,) * 2, normalize=False))


def box_means(plane: NDArray[Any], radius: int) -> Floats:
    sums = box_sums(plane, radius)
    sums /= (2 * radius + 1) ** 2
    return sums


def smoothed(plane: Floats, radius: int) -> Floats:
    """Two boxes in turn, so it reaches twice as far."""
    sums = box_sums(box_sums(plane, radius), radius)
    sums /= (2 * radius + 1) ** 4
    return sums
