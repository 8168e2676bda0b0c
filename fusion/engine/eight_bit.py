"""Fusing 8-bit pictures as they are. For a fast method, floats would cost more than the fusion."""

import cv2
import numpy as np

from fusion._support.arrays import Bytes
from fusion._support.compiled import kernel
from fusion.sources.source import Image


def as_bytes(levels: Image) -> Bytes:
    return levels if levels.dtype == np.uint8 else np.rint(levels).clip(0, 255).astype(np.uint8)


def luminance_of_bytes(image: Bytes) -> Bytes:
    """Of one band, or of RGB by BT.601."""
    if image.shape[2] == 1:
        return image[..., 0]
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))


def relit_bytes(image: Bytes, own: Bytes, fused: Bytes) -> Bytes:
    """As `colour.relight`, for an image whose `own` luminance is known."""
    if image.shape[2] == 1:
        return fused[..., None]
    relit = np.empty(image.shape, np.uint8)
    _shift_keeping_hue(np.require(image, None, ["C", "W"]).ravel(), own, fused, relit.ravel())
    return relit


@kernel(reorder_sums=True)
def _shift_keeping_hue(image: Bytes, own: Bytes, fused: Bytes, relit: Bytes) -> None:
    before, after = own.ravel(), fused.ravel()
    black, white, half = np.float32(0), np.float32(255), np.float32(0.5)
    for pixel in range(len(before)):
        red, green = np.float32(image[3 * pixel]), np.float32(image[3 * pixel + 1])
        blue = np.float32(image[3 * pixel + 2])
        darkest, brightest = min(red, green, blue), max(red, green, blue)
        shift = np.float32(after[pixel]) - np.float32(before[pixel])
        low = min(max(darkest + shift, black), white)
        squeeze = (min(max(brightest + shift, black), white) - low) / max(brightest - darkest, half)
        relit[3 * pixel] = np.int32(low + half + (red - darkest) * squeeze)
        relit[3 * pixel + 1] = np.int32(low + half + (green - darkest) * squeeze)
        relit[3 * pixel + 2] = np.int32(low + half + (blue - darkest) * squeeze)
