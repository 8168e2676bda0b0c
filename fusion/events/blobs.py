"""What is warmer in a frame than its background, and has an edge."""

from typing import NamedTuple

import cv2
import numpy as np

from fusion._support.arrays import Bytes
from fusion.events.background import Background
from fusion.sources.source import Image

_LEVELS_PER_KNOT, _PIXELS_PER_KNOT, _FEWEST_PIXELS = 8, 48, 24
_LOW_RANK = 18  # Of those pixels: below the middle, since what covers the ground is warmer.
_TIMES_NOISE, _LEAST_RISE = 3.6, 5.0
_LEAST_SWAY, _STEEP = 0.4, 8  # In pixels, and in levels a pixel.
_NEIGHBOURS, _EDGE = np.ones((3, 3), np.uint8), np.ones((7, 7), np.uint8)
_PARTS_APART = np.ones((9, 5), np.uint8)  # A coat hides the warmth between head and legs.
_LEAST_EDGE = 0.8  # Of the glow that it stands on.
_LEAST_AREA, _MOST_BLOBS, _MOST_SPECKS = 4, 24, 7


class Blob(NamedTuple):
    """In a sample's pixels."""

    box: tuple[int, int, int, int]
    centre: complex
    mass: float
    """The sum of its pixels' rises."""
    clarity: float
    """Its greatest rise, over the least that counts."""

    @property
    def size(self) -> int:
        return max(self.box[2:])


class Finder:
    def __init__(self, background: Background) -> None:
        self._levels = levels = background.levels
        self._slopes = cv2.subtract(cv2.dilate(levels, _NEIGHBOURS), levels)
        slopes = np.where(background.ignored, 0, self._slopes).ravel()
        self._steepest = np.flatnonzero(slopes >= max(np.percentile(slopes[::7], 97), _STEEP))[::3]
        usable = np.flatnonzero(~background.ignored)[::3]
        knots = levels.flat[usable] // _LEVELS_PER_KNOT
        alike = (usable[knots == knot] for knot in np.unique(knots))
        self._pixels = np.array(
            [
                own[np.linspace(0, len(own) - 1, _PIXELS_PER_KNOT).astype(int)]
                for own in alike
                if len(own) >= _FEWEST_PIXELS
            ],
            int,
        ).reshape(-1, _PIXELS_PER_KNOT)
        self._knots = self._at_knots(levels)
        # What the gain does to a few hot spots cannot be told from the rest of the picture.
        untold = (levels - self._knots.max(initial=0)).clip(0) / 2
        self._unrest = (
            np.where(background.ignored, 255, background.unrest + untold)
            .clip(0, 255)
            .astype(np.uint8)
        )

    def blobs(self, levels: Bytes, *, only_solid: bool) -> list[Blob]:
        """The heaviest first. A glow or a warming wall rises too gently to count."""
        expected = cv2.LUT(self._levels, self._curve(levels))
        rises = cv2.subtract(levels, expected)
        around = cv2.erode(cv2.blur(rises, (3, 3)), _EDGE)
        margin = cv2.addWeighted(self._slopes, self._sway(rises), self._unrest, 1, 0)
        edges = cv2.subtract(cv2.subtract(rises, around), margin)
        least = max(_TIMES_NOISE * _noise(levels, expected), _LEAST_RISE)
        is_warm = cv2.threshold(edges, least, 1, cv2.THRESH_BINARY)[1]
        if only_solid:
            is_warm = _solid(edges, least)
        if cv2.countNonZero(is_warm) < _LEAST_AREA:
            return []
        whole = cv2.morphologyEx(is_warm, cv2.MORPH_CLOSE, _PARTS_APART)
        stats, blobs = cv2.connectedComponentsWithStats(whole)[2][1:], []
        for x, y, width, height, area in stats[np.argsort(-stats[:, 4])][:_MOST_BLOBS].tolist():
            region = slice(y, y + height), slice(x, x + width)
            edge = float(edges[region].max())
            if area >= _LEAST_AREA and edge > _LEAST_EDGE * around[region].max():
                sums = cv2.moments(cv2.subtract(rises[region], margin[region]))
                centre = complex(x + sums["m10"] / sums["m00"], y + sums["m01"] / sums["m00"])
                blobs.append(Blob((x, y, width, height), centre, sums["m00"], edge / least))
        return sorted(blobs, key=lambda blob: -blob.mass)

    def _sway(self, rises: Image) -> float:
        """In pixels. Wind shows on edges all over the picture, and a visitor only on a few."""
        shifts = np.sort(rises.flat[self._steepest] / self._slopes.flat[self._steepest])
        return _LEAST_SWAY + (2 * float(shifts[len(shifts) * 3 // 4]) if len(shifts) else 0)

    def _curve(self, levels: Bytes) -> Bytes:
        """From the background's levels to the frame's, whatever the camera's gain has done."""
        knots, values, every = self._knots, self._at_knots(levels), np.arange(256)
        if not len(knots):
            return every.astype(np.uint8)
        slack = _LEVELS_PER_KNOT  # A flat picture tells an offset, and no gain.
        gain = (np.ptp(values) + slack) / (np.ptp(knots) + slack)
        curve = gain * every + np.interp(every, knots, values - gain * knots)
        return np.asarray(curve.round().clip(0, 255), np.uint8)

    def _at_knots(self, levels: Bytes) -> np.ndarray:
        ranked = np.sort(levels.flat[self._pixels], axis=1)
        return np.asarray(ranked[:, _LOW_RANK - 4 : _LOW_RANK + 5].mean(axis=1))


def _solid(edges: Image, least: float) -> Image:
    """Among many specks, as in rain, one picture cannot tell a small visitor from a drop."""
    specks = cv2.connectedComponents((edges > 0.75 * least).view(np.uint8))[0] - 1
    square = np.ones((5, 5) if specks > _MOST_SPECKS else (3, 3), np.uint8)
    return cv2.morphologyEx((edges > least).view(np.uint8), cv2.MORPH_OPEN, square, borderValue=0)


def _noise(levels: Image, expected: Image) -> float:
    """From the differences of near pixels, in which neither a glow nor a visitor counts."""
    changes = levels[::4].astype(np.int16) - expected[::4]
    steps = np.sort(np.abs(changes[:, 3::4] - changes[:, :-3:4]), axis=None)
    return 1.3 * float(steps[: int(0.9 * len(steps)) + 1].mean())
