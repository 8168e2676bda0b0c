"""Splitting colour off before a method runs, and putting it back.

Images here are floats of (rows, cols, bands), nominally in [0, 1].
"""

from collections.abc import Sequence
from functools import reduce

import cv2
import numpy as np

from fusion._support.arrays import Floats
from fusion._support.compiled import kernel

LIKENESS_RADIUS = 2
DETAIL_RADIUS = 24
_SAME_LEVEL = np.float32((0.25 / 255) ** 2)  # Squared differences below this tell nothing.
_EXPOSURE_SIGMA = 0.2
_LEAST_CHROMA = np.float32(0.02)
_DARK = np.float32(0.05)  # Colour below this level is mostly noise, and is not amplified.
_CHROMA_OF_GREY, _CHROMA_OF_COLOUR = 0.0015, 0.004
_RED, _BLUE = np.float32(0.299), np.float32(0.114)


def luminance(image: Floats) -> Floats:
    """BT.601 luminance for three bands, else the mean of the bands."""
    match image.shape[2]:
        case 1:
            return image[..., 0]
        case 3:
            return _bt601(image)
        case _:
            # Several times faster than a mean along so short an axis.
            return reduce(np.add, image.transpose(2, 0, 1)) / np.float32(image.shape[2])


def colourfulness(image: Floats) -> float:
    """From 0 for grey, even with a codec's noise, to 1 for the palest real colour in RGB."""
    if image.shape[2] != 3:
        return 0.0
    chroma = np.abs(image - luminance(image)[..., None]).mean()
    return float(np.interp(chroma, [_CHROMA_OF_GREY, _CHROMA_OF_COLOUR], [0, 1]))


def blend_by_likeness(frames: Sequence[Floats], planes: Floats, fused: Floats) -> Floats:
    """Mix frames, giving each place to those whose luminance the fused plane is closest to.

    Colour thus follows whatever choice a method made, and the method need not tell.
    """
    blend = np.zeros((*fused.shape, max(frame.shape[2] for frame in frames)), np.float32)
    total = np.zeros_like(fused)
    side = 2 * LIKENESS_RADIUS + 1
    for frame, plane in zip(frames, planes, strict=True):
        distance = cv2.GaussianBlur(np.square(fused - plane), (side, side), LIKENESS_RADIUS)
        weight = 1 / (distance + _SAME_LEVEL)
        _add_weighted(frame, weight, blend)
        total += weight
    blend /= total[..., None]
    return blend


def exposedness(plane: Floats) -> Floats:
    """A bell over mid-grey, lowered until next to nothing is left at black and white."""
    bell = np.exp(np.square(np.clip(plane, 0, 1) - 0.5) / (-2 * _EXPOSURE_SIGMA**2))
    return bell - np.float32(0.04)


def blend_by_exposure(frames: Sequence[Floats], planes: Floats, fused: Floats) -> Floats:
    """Give the fused luminance the colour of the frames that are well exposed and colourful.

    A frame loses its colour toward black and white, so a plain mean would be grey.
    """
    blend = np.zeros((*fused.shape, max(frame.shape[2] for frame in frames)), np.float32)
    total = np.zeros_like(fused)
    for frame, plane in zip(frames, planes, strict=True):
        bands = frame.transpose(2, 0, 1)
        brightest, darkest = reduce(np.maximum, bands), reduce(np.minimum, bands)
        weight = exposedness(plane) * (brightest - darkest + _LEAST_CHROMA)
        weight *= np.clip(10 * (1 - brightest), 0.5, 1)  # A burnt-out band shifts the hue.
        _add_weighted(frame, weight, blend)
        total += weight
    # Exposure scales all bands alike, so chroma grows with luminance, though less on a tone curve.
    level = np.maximum(luminance(blend) / total, 0)
    gain = np.sqrt((np.maximum(fused, 0) + _DARK) / (level + _DARK))
    blend *= (gain / total)[..., None]
    return relight(blend, fused)


def relight(image: Floats, fused: Floats) -> Floats:
    """Give an image the fused luminance, and keep its hue.

    Colours that no longer fit are clipped at their brightest and darkest band, and the bands
    between keep their proportions. Values that were outside [0, 1] already may stay there.
    """
    return _shift_keeping_hue(image, fused - luminance(image))


def add_detail(image: Floats, change: Floats) -> Floats:
    """Add the fine part of a change in luminance to every band, which keeps the bands' means."""
    coarse = cv2.GaussianBlur(change, (2 * DETAIL_RADIUS + 1,) * 2, DETAIL_RADIUS / 3)
    return image + (change - coarse)[..., None]


@kernel()
def _bt601(image: Floats) -> Floats:
    rows, cols, _ = image.shape
    plane = np.empty((rows, cols), np.float32)
    for row in range(rows):
        for col in range(cols):
            red, green, blue = image[row, col, 0], image[row, col, 1], image[row, col, 2]
            # In this form, three equal bands give exactly their own value.
            plane[row, col] = green + _RED * (red - green) + _BLUE * (blue - green)
    return plane


@kernel()
def _add_weighted(frame: Floats, weight: Floats, blend: Floats) -> None:
    last_band = frame.shape[2] - 1  # A grey frame serves every band.
    for row in range(blend.shape[0]):
        for col in range(blend.shape[1]):
            for band in range(blend.shape[2]):
                blend[row, col, band] += weight[row, col] * frame[row, col, min(band, last_band)]


@kernel()
def _shift_keeping_hue(image: Floats, shift: Floats) -> Floats:
    shifted = np.empty(image.shape, np.float32)
    for row in range(image.shape[0]):
        for col in range(image.shape[1]):
            darkest = brightest = image[row, col, 0]
            for band in range(1, image.shape[2]):
                darkest = min(darkest, image[row, col, band])
                brightest = max(brightest, image[row, col, band])
            black, white = min(darkest, np.float32(0)), max(brightest, np.float32(1))
            low = min(max(darkest + shift[row, col], black), white)
            high = min(max(brightest + shift[row, col], black), white)
            squeeze = (high - low) / max(brightest - darkest, np.float32(1e-12))
            for band in range(image.shape[2]):
                shifted[row, col, band] = low + (image[row, col, band] - darkest) * squeeze
    return shifted
