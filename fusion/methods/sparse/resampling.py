"""The change of resolution that coupled dictionaries learn to undo."""

import cv2
import numpy as np

from fusion._support.arrays import Floats

SCALE = 2


def enlarge(planes: Floats) -> Floats:
    """Bicubic, for planes of (sources, rows, cols)."""
    size = SCALE * planes.shape[2], SCALE * planes.shape[1]
    return np.stack([cv2.resize(plane, size, interpolation=cv2.INTER_CUBIC) for plane in planes])


def degrade(planes: Floats) -> Floats:
    """Average blocks of pixels, as a coarser sensor would, and enlarge the result again."""
    count, rows, cols = planes.shape
    even = np.pad(planes, ((0, 0), (0, -rows % SCALE), (0, -cols % SCALE)), "edge")
    blocks = even.reshape(count, even.shape[1] // SCALE, SCALE, -1, SCALE)
    return enlarge(blocks.mean(axis=(2, 4)))[:, :rows, :cols]
