"""A map of the source in focus, made to agree with its neighbours.

Patches that choose for themselves speckle flat areas, where noise decides, and leave a halo beside
edges, where a blurred frame's spill is the only structure. Here each votes with the size of its
lead. Fine detail is copied from the source that wins the votes nearby, unless the wider region all
but rejects it. So is brightness where that lead is clear; where it is small, or small beside the
leads around it, brightness follows the votes of the whole region, smoothly.

Every choice is made from sums of whole numbers, so it is the same in any tile.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from fusion.arrays import Floats
from fusion.sparse.patches import PATCH_SIDE, patch_starts

_NEAR_RADIUS = 6
_NOISE_LEAD = 0.04  # Leads of about this size are half trusted.
_PRIOR_LEAD = 0.02  # Shared among the sources, so that a blank region is their mean.
_FRINGE_SHARE = 0.25  # Under this share of the leading vote in a region, a source is mere spill.
_SLOPE_RADIUS = 2
_FLAT_SLOPE = 0.15  # Slopes well under this hardly move a border.
_SEAM_RADIUS = 2
_EDGE_VARIANCE = 0.01  # A seam follows edges of more variance than this.
_BRIGHTNESS_RADIUS = 5
_LEVELS = 2**12  # What 1 becomes, where numbers are made whole.


def reach(radius: int, step: int) -> int:
    """How far beyond its own patches a pixel of `blend` can be affected."""
    return step + 2 * (max(radius, _NEAR_RADIUS) + _SEAM_RADIUS)


def blend(planes: Floats, activity: Floats, step: int, radius: int) -> Floats:
    """Take each pixel from the source that its neighbours vote for, in regions of `radius`.

    `activity` is (sources, patch rows, patch cols), for patches that start every `step` pixels.
    """
    rows, cols = (_nearest_patches(size, step) for size in planes.shape[1:])
    leads = np.where(activity == activity.max(axis=0), np.ptp(activity, axis=0), 0)
    # The fourth root keeps one strong edge from outvoting the faint texture beside it.
    whole_leads, ballots = (
        np.rint(_LEVELS * grid).take(rows, axis=1).take(cols, axis=2)
        for grid in (leads, np.sqrt(np.sqrt(leads)))
    )
    near, wide = (_smoothed(whole_leads, size) / _LEVELS for size in (_NEAR_RADIUS, radius))
    regional = _shares(wide + _PRIOR_LEAD / len(planes))
    standing = np.minimum(regional / (_FRINGE_SHARE * regional.max(axis=0)), 1)
    weights = _detail_weights(planes, _smoothed(ballots, _NEAR_RADIUS) * _fourth_power(standing))

    doubt = 1 / (1 + np.square(near.max(axis=0) / (_NOISE_LEAD + wide.max(axis=0))))
    brightness = _smoothed(planes, _BRIGHTNESS_RADIUS)
    return (weights * planes).sum(axis=0) + doubt * ((regional - weights) * brightness).sum(axis=0)


def box_sums(planes: NDArray[Any], radius: int) -> Floats:
    """Each plane's sums over the square around every pixel."""
    size = (2 * radius + 1,) * 2
    planes = planes.view(np.uint8) if planes.dtype == bool else planes
    sums = np.empty(planes.shape, np.float32)
    for plane, into in zip(planes, sums, strict=True):
        cv2.boxFilter(plane, cv2.CV_32F, size, into, normalize=False)
    return sums


def _detail_weights(planes: Floats, votes: Floats) -> Floats:
    """All for the winner of the votes nearby. Where they are split, the steepest source wins."""
    squares = np.stack([_squared_slope(plane) for plane in planes])
    # Beside a strong edge, a gentler slope is its spill in another frame, and counts as flat.
    around = np.sqrt(_smoothed(squares.max(axis=0, keepdims=True), _NEAR_RADIUS))
    slopes = np.sqrt(_box_means(squares, _SLOPE_RADIUS)) + (around / 2 + _LEVELS * _FLAT_SLOPE)
    chosen = (votes * slopes * slopes * slopes).argmax(axis=0)

    guide = np.take_along_axis(planes, chosen[None], axis=0)[0]
    masks = chosen == np.arange(len(planes))[:, None, None]
    # The power narrows the seam: frames never match exactly, and a wide blend of them blurs.
    return _shares(_fourth_power(_guided_filter(masks, guide).clip(min=0)))


def _nearest_patches(size: int, step: int) -> NDArray[np.intp]:
    centres = patch_starts(size, step) + (PATCH_SIDE - 1) / 2
    return np.searchsorted((centres[:-1] + centres[1:]) / 2, np.arange(size))


def _squared_slope(plane: Floats) -> Floats:
    across, down = cv2.Sobel(plane, -1, 1, 0), cv2.Sobel(plane, -1, 0, 1)
    return np.rint(_LEVELS**2 * (across * across + down * down), dtype=np.float32)


def _guided_filter(masks: NDArray[np.bool_], guide: Floats) -> Floats:
    """Smooth each mask, but not across the guide's edges (He, Sun and Tang, 2013)."""
    level, square = _box_means(np.stack([guide, guide * guide]), _SEAM_RADIUS)
    share = _box_means(masks, _SEAM_RADIUS)
    variance = np.maximum(square - level * level, 0)
    gain = (_box_means(masks * guide, _SEAM_RADIUS) - share * level) / (variance + _EDGE_VARIANCE)
    return _box_means(gain, _SEAM_RADIUS) * guide + _box_means(share - gain * level, _SEAM_RADIUS)


def _box_means(planes: NDArray[Any], radius: int) -> Floats:
    sums = box_sums(planes, radius)
    sums /= (2 * radius + 1) ** 2
    return sums


def _smoothed(planes: Floats, radius: int) -> Floats:
    sums = box_sums(box_sums(planes, radius), radius)
    sums /= (2 * radius + 1) ** 4
    return sums


def _fourth_power(values: Floats) -> Floats:
    return np.square(np.square(values))


def _shares(weights: NDArray[Any]) -> Floats:
    return weights / weights.sum(axis=0)
