"""Small copies of frames, on which gain and motion are judged."""

import cv2
import numpy as np

from fusion.arrays import Floats
from fusion.sources import Image
from fusion.tiles import Shape

_SAMPLES_PER_SIDE = 5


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
