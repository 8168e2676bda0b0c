"""A map of the source in focus, made to agree with its neighbours.

Patches that choose for themselves speckle flat areas, where noise decides, and leave a halo beside
edges, where a blurred frame's spill is the only structure. Here each votes with the size of its
lead. Fine detail is copied from the source that wins the votes nearby, unless the wider region all
but rejects it. So is brightness where that lead is clear; where it is small, or small beside the
leads around it, brightness follows the votes of the whole region, smoothly.

Every choice is made from sums of whole numbers, so it is the same in any tile.
"""

from collections.abc import Iterable
from functools import reduce

import cv2
import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Floats
from fusion._support.boxes import box_means, smoothed
from fusion.methods.sparse.patches import PATCH_SIDE, patch_starts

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
    leaders = np.flatnonzero(leads.any(axis=(1, 2))).tolist()

    def on_pixels(grid: Floats) -> Floats:
        return np.rint(_LEVELS * grid).take(rows, axis=0).take(cols, axis=1)

    # Sources are taken one at a time, so that a deep stack needs few arrays of its own size.
    regional, nearest = np.zeros_like(planes), np.zeros_like(planes[0])
    for source in leaders:
        lead = on_pixels(leads[source])
        regional[source] = smoothed(lead, radius) / _LEVELS
        np.maximum(nearest, smoothed(lead, _NEAR_RADIUS) / _LEVELS, out=nearest)
    doubt = 1 / (1 + np.square(nearest / (_NOISE_LEAD + regional.max(axis=0))))
    regional += _PRIOR_LEAD / len(planes)
    regional /= regional.sum(axis=0)
    fringe = _FRINGE_SHARE * regional.max(axis=0)

    def votes(source: int) -> Floats:
        # The fourth root keeps one strong edge from outvoting the faint texture beside it.
        ballots = on_pixels(np.sqrt(np.sqrt(leads[source])))
        standing = np.minimum(regional[source] / fringe, 1)
        return smoothed(ballots, _NEAR_RADIUS) * _fourth_power(standing)

    weights = _detail_weights(planes, _winners(planes, ((n, votes(n)) for n in leaders)))
    detail, shading = np.zeros((2, *planes.shape[1:]), np.float32)
    for source, plane in enumerate(planes):
        weight = weights.get(source, np.float32(0))
        detail += weight * plane
        shading += (regional[source] - weight) * smoothed(plane, _BRIGHTNESS_RADIUS)
    return detail + doubt * shading


def _winners(planes: Floats, votes: Iterable[tuple[int, Floats]]) -> NDArray[np.intp]:
    """The winner of the votes nearby. Where they are split, the steepest source wins."""
    # Beside a strong edge, a gentler slope is its spill in another frame, and counts as flat.
    around = np.sqrt(smoothed(reduce(np.maximum, map(_squared_slope, planes)), _NEAR_RADIUS))
    flat = around / 2 + _LEVELS * _FLAT_SLOPE
    best, winners = np.zeros_like(flat), np.zeros(flat.shape, np.intp)
    for source, its_votes in votes:
        slope = np.sqrt(box_means(_squared_slope(planes[source]), _SLOPE_RADIUS)) + flat
        score = its_votes * slope * slope * slope
        np.putmask(winners, score > best, source)
        np.maximum(best, score, out=best)
    return winners


def _detail_weights(planes: Floats, winners: NDArray[np.intp]) -> dict[int, Floats]:
    """For each source that wins somewhere: its mask, smoothed but not across edges.

    That is the guided filter of He, Sun and Tang (2013).
    """
    guide = np.take_along_axis(planes, winners[None], axis=0)[0]
    level = box_means(guide, _SEAM_RADIUS)
    variance = np.maximum(box_means(guide * guide, _SEAM_RADIUS) - level * level, 0)
    weights = {}
    for source in np.flatnonzero(np.bincount(winners.ravel())).tolist():
        mask = winners == source
        share = box_means(mask, _SEAM_RADIUS)
        gain = (box_means(mask * guide, _SEAM_RADIUS) - share * level) / (variance + _EDGE_VARIANCE)
        soft = box_means(gain, _SEAM_RADIUS) * guide + box_means(share - gain * level, _SEAM_RADIUS)
        # The power narrows the seam: frames never match exactly, and a wide blend of them blurs.
        weights[source] = _fourth_power(soft.clip(min=0))
    total = sum(weights.values())
    for weight in weights.values():
        weight /= total
    return weights


def _nearest_patches(size: int, step: int) -> NDArray[np.intp]:
    centres = patch_starts(size, step) + (PATCH_SIDE - 1) / 2
    return np.searchsorted((centres[:-1] + centres[1:]) / 2, np.arange(size))


def _squared_slope(plane: Floats) -> Floats:
    across, down = cv2.Sobel(plane, -1, 1, 0), cv2.Sobel(plane, -1, 0, 1)
    return np.rint(_LEVELS**2 * (across * across + down * down), dtype=np.float32)


def _fourth_power(values: Floats) -> Floats:
    return np.square(np.square(values))
