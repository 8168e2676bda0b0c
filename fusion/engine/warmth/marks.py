"""A tint on what is warm in the infrared and unseen in the visible, so that the eye finds it."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Bytes, Floats
from fusion._support.curves import Curve, between, ramp
from fusion.engine.warmth.bodies import find_bodies, reach_of
from fusion.engine.warmth.cells import CELL, enlarged, for_kernels, reduced

_WIDEST_BODY = 31  # In cells: someone who stands close to a camera of 1080 rows.
REACH = reach_of(_WIDEST_BODY)

_ORANGE = np.float32(-0.26), np.float32(0.26)
"""As Cb and Cr, which run from -0.5 to 0.5."""

_MILD, _WARM = 0.12, 0.28  # Above the background, as shares of the infrared's range.


def warm_and_unseen(infrared: NDArray[Any], visible: NDArray[Any]) -> Floats:
    """From 0 to 1 for each pixel, from planes of floats in [0, 1] or of 8-bit levels."""
    cells = [reduced(for_kernels(plane), Curve())[2] for plane in (infrared, visible)]
    bodies = find_bodies(cells[0], cells[1], widest=_WIDEST_BODY)
    background, unseen = (
        enlarged(maps, CELL, infrared.shape) for maps in (bodies.background, bodies.unseen)
    )
    level = infrared / np.float32(255) if infrared.dtype == np.uint8 else infrared
    return unseen * ramp(level - background, _MILD, _WARM)


def marked(image: Floats, share: Floats) -> Floats:
    """A grey or RGB image as RGB. The tint takes the place of its colour, and keeps its detail."""
    rgb = np.repeat(image, 3, axis=2) if image.shape[2] == 1 else image
    tinted = cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)
    tinted[..., 2], tinted[..., 1] = (0.5 + chroma for chroma in _ORANGE)
    return between(rgb, cv2.cvtColor(tinted, cv2.COLOR_YCrCb2RGB).clip(0, 1), share[..., None])


def marked_chroma(blue: Bytes, red: Bytes, share: Floats) -> tuple[Bytes, ...]:
    """As `marked`, for a video frame's Cb and Cr, of any size."""
    share = np.asarray(cv2.resize(share, blue.shape[::-1], interpolation=cv2.INTER_AREA))
    return tuple(
        np.rint(between(plane, 128 + 255 * chroma, share)).astype(np.uint8)
        for plane, chroma in zip((blue, red), _ORANGE, strict=True)
    )
