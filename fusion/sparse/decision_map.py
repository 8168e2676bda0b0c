"""A map of the source in focus, made to agree with its neighbours.

Patches that choose for themselves speckle flat areas, where noise decides, and leave a halo beside
edges, where a blurred frame's spill is the only structure. Here they vote for whole regions. Only
where the vote is split does finer evidence place the border, which is then drawn to the edges.

Every choice is made from sums of whole numbers, so it is the same in any tile.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from fusion.sparse.patches import PATCH_SIDE, Floats, patch_starts

_GRADIENT_RADIUS = 2
_GRADIENT_SAY = 0.75  # It overrules a lead of up to this share of the votes.
_SEAM_RADIUS = 3
_EDGE_VARIANCE = 0.01  # A seam follows edges of more variance than this.


def reach(radius: int, step: int) -> int:
    """How far beyond its own patches a pixel of `blend` can be affected."""
    return step + 2 * radius + 2 * _SEAM_RADIUS


def blend(planes: Floats, activity: Floats, step: int, radius: int) -> Floats:
    """Copy each pixel from the source that its region votes for.

    `activity` is (sources, patch rows, patch cols), for patches that start every `step` pixels.
    """
    rows, cols = (_nearest_patches(size, step) for size in planes.shape[1:])
    votes = _is_best(activity).take(rows, axis=1).take(cols, axis=2)
    shares = box_sums(_is_best(box_sums(votes, radius)), radius) / (2 * radius + 1) ** 2
    is_steepest = _is_best(
        box_sums(np.stack([_slope(plane) for plane in planes]), _GRADIENT_RADIUS)
    )
    chosen = (shares + np.float32(_GRADIENT_SAY) * is_steepest).argmax(axis=0)

    guide = np.take_along_axis(planes, chosen[None], axis=0)[0]
    masks = chosen == np.arange(len(planes))[:, None, None]
    # Squaring narrows the seam: frames never match exactly, and a wide blend of them blurs.
    weights = _guided_filter(masks, guide).clip(min=0) ** 2
    return guide + (weights * (planes - guide)).sum(axis=0) / weights.sum(axis=0)


def box_sums(planes: NDArray[Any], radius: int) -> Floats:
    """Each plane's sums over the square around every pixel."""
    size = (2 * radius + 1,) * 2
    planes = planes.view(np.uint8) if planes.dtype == bool else planes
    return np.stack([cv2.boxFilter(plane, cv2.CV_32F, size, normalize=False) for plane in planes])


def _is_best(scores: Floats) -> NDArray[np.bool_]:
    """Sources that tie all count, so that a blank area leaves the choice to its surroundings."""
    return scores == scores.max(axis=0)


def _nearest_patches(size: int, step: int) -> NDArray[np.intp]:
    centres = patch_starts(size, step) + (PATCH_SIDE - 1) / 2
    return np.searchsorted((centres[:-1] + centres[1:]) / 2, np.arange(size))


def _slope(plane: Floats) -> Floats:
    across, down = cv2.Sobel(plane, -1, 1, 0), cv2.Sobel(plane, -1, 0, 1)
    return np.rint(2**12 * np.sqrt(across * across + down * down), dtype=np.float32)


def _guided_filter(masks: NDArray[np.bool_], guide: Floats) -> Floats:
    """Smooth each mask, but not across the guide's edges (He, Sun and Tang, 2013)."""

    def mean(planes: NDArray[Any]) -> Floats:
        return (box_sums(planes, _SEAM_RADIUS) / (2 * _SEAM_RADIUS + 1) ** 2).astype(
            np.float32, copy=False
        )

    level, square = mean(np.stack([guide, guide * guide]))
    share = mean(masks)
    variance = np.maximum(square - level * level, 0)
    gain = (mean(masks * guide) - share * level) / (variance + _EDGE_VARIANCE)
    return mean(gain) * guide + mean(share - gain * level)
