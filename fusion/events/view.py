"""Telling whether two frames are of one view, by landmarks all over the picture."""

from enum import Enum, auto

import cv2
import numpy as np

from fusion._support.arrays import Bytes, Mask

_TILES = 4, 5
_FEWEST_LANDMARKS = 8
_LEAST_CORNER = 2.5  # In levels a pixel, along its weaker direction, over the picture's noise.
_SWAY = 0.012  # Of the width: as far as wind moves a camera on a pole.
_WINDOW = 15, 15
_LOST_BEYOND = 0.6  # Of the contrast around a landmark.


class Match(Enum):
    SAME = auto()
    """Also where the picture is too plain to tell."""
    TURNED = auto()
    LOST = auto()
    """Something covers the view, or it is another."""


class View:
    """One landmark in each tile, so that no passer-by, however large, has most of the votes."""

    def __init__(self, levels: Bytes, ignored: Mask) -> None:
        self._levels = levels
        # OpenCV scales an 8-bit picture's slopes to [0, 1], and its Sobel filter doubles them.
        corners = 255 / 2 * np.sqrt(cv2.cornerMinEigenVal(levels, 5).clip(0))
        least = _LEAST_CORNER * max(float(np.percentile(corners[::3, ::3], 10)), 0.4)
        corners[ignored] = 0
        rows, cols = (side // count for side, count in zip(levels.shape, _TILES, strict=True))
        places = []
        for top, left in np.indices(_TILES).reshape(2, -1).T * (rows, cols):
            _, best, _, (x, y) = cv2.minMaxLoc(corners[top : top + rows, left : left + cols])
            if best > least:
                places.append((int(left + x), int(top + y)))
        self._places = np.array(places, np.float32)
        self._contrasts = np.array([_contrast(levels, place) for place in places])

    def match(self, levels: Bytes) -> Match:
        """Of a frame at the same gain."""
        if len(self._places) < _FEWEST_LANDMARKS:
            return Match.SAME
        found, is_found, errors = cv2.calcOpticalFlowPyrLK(  # type: ignore[call-overload]
            self._levels, levels, self._places, None, winSize=_WINDOW, maxLevel=2
        )
        is_near = np.hypot(*(found - self._places).T) < max(_SWAY * levels.shape[1], 1.5)
        is_found = is_found.ravel().astype(bool)
        has_stayed = is_found & is_near
        # On plain ground one walker may have most of the landmarks, but not all across it.
        columns = np.unique(self._places[~has_stayed, 0] * _TILES[1] // levels.shape[1])
        if (
            has_stayed.mean() >= 1 / 3
            or len(columns) < _TILES[1] - 1
            or (~has_stayed).sum() < _FEWEST_LANDMARKS
        ):
            return Match.SAME
        is_alike = is_found & (errors.ravel() < _LOST_BEYOND * self._contrasts)
        return Match.TURNED if np.mean(is_alike & ~is_near) >= 1 / 2 else Match.LOST


def _contrast(levels: Bytes, place: tuple[int, int]) -> float:
    return float(cv2.getRectSubPix(levels, _WINDOW, place).std())
