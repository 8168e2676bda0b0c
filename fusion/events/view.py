"""Telling whether two frames are of one view, by landmarks all over the picture."""

from enum import Enum, auto

import cv2
import numpy as np

from fusion._support.arrays import Bytes, Floats, Mask
from fusion._support.boxes import box_means
from fusion.engine.video.planes import thumbnail
from fusion.sources.source import Image

_TILES = 4, 5
_FEWEST_LANDMARKS = 8
_LEAST_CORNER = 2.5  # In levels a pixel, along its weaker direction, over the picture's noise.
_SWAY = 0.012  # Of the width: as far as wind moves a camera on a pole.
_WINDOW = 15, 15
_ENOUGH_IN_PLACE = 0.3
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
        self.levels = levels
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

    def __len__(self) -> int:
        return len(self._places)

    def match(self, levels: Bytes) -> Match:
        """Of a frame at the same gain."""
        if len(self) < _FEWEST_LANDMARKS:
            return Match.SAME
        found, is_found, errors = cv2.calcOpticalFlowPyrLK(
            self.levels, levels, self._places, None, winSize=_WINDOW, maxLevel=2
        )
        shifts, is_found = found - self._places, is_found.ravel().astype(bool)
        is_near = np.hypot(*shifts.T) < max(_SWAY * levels.shape[1], 2)
        gone = self._places[~(is_found & is_near)]
        # On plain ground, passers-by may have most of the landmarks.
        columns = np.unique(gone[:, 0] * _TILES[1] // levels.shape[1])
        is_many = len(gone) >= max(_FEWEST_LANDMARKS, len(self) * 2 / 3)
        if not is_many or len(columns) < _TILES[1] - 1:
            return Match.SAME
        if self._share_in_place(levels, np.median(shifts, axis=0)) > _ENOUGH_IN_PLACE:
            return Match.SAME
        is_alike = is_found & (errors.ravel() < _LOST_BEYOND * self._contrasts)
        return Match.TURNED if np.mean(is_alike & ~is_near) >= 1 / 2 else Match.LOST

    def _share_in_place(self, levels: Bytes, shift: Floats) -> float:
        """Of the picture: where its texture, however faint, fits better as it lies than shifted."""
        ours, theirs = _texture(self.levels), _texture(levels)
        size = levels.shape[::-1]
        shifted = cv2.getRectSubPix(theirs, size, ((np.array(size) - 1) / 2 + shift).tolist())
        in_place = _likeness(ours, theirs)
        return float(np.mean(in_place > np.maximum(_likeness(ours, shifted), 0.5)))


def _texture(levels: Bytes) -> Floats:
    return box_means(levels, 1) - box_means(levels, 4)


def _likeness(one: Image, other: Image) -> Floats:
    """Their correlation, in each of some tiles."""
    both, ours, theirs = (
        thumbnail(product, (8, 10)) for product in (one * other, one * one, other * other)
    )
    return np.asarray(both / np.sqrt(ours * theirs + 1e-6))


def _contrast(levels: Bytes, place: tuple[int, int]) -> float:
    return float(cv2.getRectSubPix(levels, _WINDOW, place).std())
