"""Exposure fusion (Mertens, Kautz and Van Reeth, 2007), on luminance and in tiles.

Each level of the frames' Laplacian pyramids is blended by that level of the Gaussian pyramids of
their weights. The full pyramid reaches across the scene, so a window builds only its first levels.
The survey builds the rest, and hands on the smooth difference that they make.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from fusion._support.stored_names import stored_as
from fusion.engine.colour import exposedness
from fusion.method import Method, Plane, Sample, Window

_LOCAL_LEVELS = 4
_CELL = 2**_LOCAL_LEVELS
_COARSEST_SIDE = 2
_LEAST_CONTRAST = np.float32(2 / 255)  # Below this, noise would choose among the frames.
_OUTLIERS_PERCENT = 0.5
_WIDEST_KNEE = 0.3


@stored_as("exposure")
class Tone(NamedTuple):
    offsets: Plane
    """What the deep levels add to the last local one, over the whole scene."""
    darkest: float
    brightest: float
    """The blend keeps each frame's contrast, so it overshoots black and white."""


class Exposure(Method):
    """Takes each place from the frames that expose it best, blended in a pyramid."""

    tasks = ("multi-exposure",)
    lattice = _CELL
    halo = 4 * _CELL  # Halving reaches two cells in all, and so does doubling.

    def survey(self, sample: Sample) -> Tone:
        overview = sample.overview()
        reduction = round(max(sample.shape) / max(overview.valid.shape))
        local = max(_LOCAL_LEVELS - round(math.log2(reduction)), 0)
        depth = max(int(math.log2(min(overview.valid.shape) / _COARSEST_SIDE)), local)
        details, bases = _blend(overview.planes, depth)
        deep = _collapse(bases[-1], details[local:])
        values = _collapse(deep, details[:local])[overview.valid]
        tails = [_OUTLIERS_PERCENT, 100 - _OUTLIERS_PERCENT]
        darkest, brightest = np.percentile(values, tails).tolist() if values.size else (0, 1)
        offsets = _on_cells(deep - bases[local], sample.shape, reduction, 2**local)
        return Tone(offsets, darkest, brightest)

    def fuse(self, window: Window, context: Tone) -> Plane:
        details, bases = _blend(window.planes, _LOCAL_LEVELS)
        offsets = context.offsets
        for axis, (start, cells) in enumerate(zip(window.origin, bases[-1].shape, strict=True)):
            offsets = offsets.take(start // _CELL + np.arange(cells), axis, mode="clip")
        fused = _collapse(bases[-1] + offsets, details)
        fused = _roll_off(fused, context.brightest)
        return 1 - _roll_off(1 - fused, 1 - context.darkest)


def _blend(planes: Plane, depth: int) -> tuple[list[Plane], list[Plane]]:
    """The blended Laplacian levels, and the blended Gaussian ones, from fine to coarse."""
    weights = [_weight(plane) for plane in planes]
    total = sum(weights)
    shapes = [
        [math.ceil(side / 2**level) for side in planes.shape[1:]] for level in range(depth + 1)
    ]
    bases = [np.zeros(shape, np.float32) for shape in shapes]
    details = [np.zeros_like(base) for base in bases[:-1]]
    for plane, weight in zip(planes, weights, strict=True):
        share = weight / total
        for level in range(depth):
            halved = _halved(plane)
            details[level] += share * (plane - _doubled(halved, plane))
            bases[level] += share * plane
            plane, share = halved, _halved(share)
        bases[depth] += share * plane
    return details, bases


def _weight(plane: Plane) -> Plane:
    contrast: Plane = np.abs(np.asarray(cv2.Laplacian(plane, cv2.CV_32F), np.float32))
    return exposedness(plane) * (contrast + _LEAST_CONTRAST)


def _collapse(base: Plane, details: Sequence[Plane]) -> Plane:
    for detail in reversed(details):
        base = _doubled(base, detail) + detail
    return base


def _halved(plane: Plane) -> Plane:
    return np.asarray(cv2.pyrDown(plane), np.float32)


def _doubled(plane: Plane, like: Plane) -> Plane:
    return np.asarray(cv2.pyrUp(plane, dstsize=like.shape[::-1]))


def _on_cells(level: Plane, shape: tuple[int, int], reduction: int, step: int) -> Plane:
    """From every `step`-th pixel of a reduced scene to every `_CELL`-th of the scene itself."""
    scale, shift = _CELL / reduction / step, (0.5 / reduction - 0.5) / step
    return np.asarray(
        cv2.warpAffine(
            level,
            np.array([[scale, 0, shift], [0, scale, shift]]),
            [math.ceil(side / _CELL) for side in shape[::-1]],
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
    )


def _roll_off(plane: Plane, peak: float) -> Plane:
    """Bend the brightest tones so that `peak` becomes white, the more the higher it is."""
    if peak <= 1:
        return plane
    width = min(2 * (peak - 1), _WIDEST_KNEE)
    above = np.maximum(plane - (1 - width), 0)
    bend = 1 / width - 1 / (peak - 1 + width)
    return plane - above + above / (1 + bend * above)
