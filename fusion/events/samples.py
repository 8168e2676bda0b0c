"""Thermal frames in the one form in which they are watched: small, clean, and of 8 bits."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from fusion._support.arrays import Bytes
from fusion.engine.tiles import Shape
from fusion.sources.source import Image

_HALVED_FROM, _MOST_PIXELS = 480 * 360, 640 * 512
_COLDEST, _USUAL_SPREAD = 24, 64  # The levels that counts are given. The rest is for what is warm.
_BLANK_SPREAD = 1


class Sample(NamedTuple):
    time: float
    levels: Bytes

    @classmethod
    def of(cls, time: float, plane: Image, shape: Shape) -> "Sample":
        """The median takes out noise, and the thinnest streaks of rain."""
        levels = cv2.medianBlur(plane if plane.dtype == np.uint8 else _stretched(plane), 3)
        return cls(time, np.asarray(cv2.resize(levels, shape[::-1], interpolation=cv2.INTER_AREA)))

    @property
    def is_blank(self) -> bool:
        """As behind a shutter, or from a dead sensor. A clock may still be printed on it."""
        coldest, warmest = np.percentile(self.levels[::5, ::5], (3, 97))
        return bool(warmest - coldest <= _BLANK_SPREAD)


def sample_shape(shape: Shape) -> Shape:
    """Half of a usual sensor's size still shows a visitor who is 12 of its pixels tall."""
    pixels = math.prod(shape)
    shrink = max(2, math.sqrt(pixels / _MOST_PIXELS)) if pixels >= _HALVED_FROM else 1
    return round(shape[0] / shrink), round(shape[1] / shrink)


def _stretched(counts: Image) -> Bytes:
    """Each frame on its own, as a camera's automatic gain would."""
    counts = np.nan_to_num(counts.astype(np.float32))
    cold, warm = np.percentile(counts[::5, ::5], (3, 90))
    gain = _USUAL_SPREAD / max(warm - cold, 1e-6)
    offset = _COLDEST - gain * cold
    return np.asarray(cv2.addWeighted(counts, gain, counts, 0, offset, dtype=cv2.CV_8U))
