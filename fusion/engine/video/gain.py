"""Undoing a thermal camera's automatic gain, which darkens the ground when something hot enters.

Raw counts have no gain, but step as a whole when the shutter recalibrates the sensor.
Most of a fixed camera's picture stays as it is. So a frame is brought back to the levels of a
reference by the curve on which most of their pixels agree. No frame depends on those before it.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from fusion._support.arrays import Floats, Mask
from fusion.engine.video.planes import thumbnail, thumbnail_shape
from fusion.sources.source import Image

_PIXELS = 32 * 24
_GUESSES = 48
_GAINS = 1 / 4, 8
_TOLERANCE = 0.04  # Of the reference's contrast.
_CHANCE, _CONVINCING = 0.35, 0.5  # Shares of the picture's edges that agree.
_NEGLIGIBLE = 0.005  # Of the contrast.
_LEAST_CONTRAST = 4  # Levels. A blank picture, as of a closed shutter, is no reference.
_KNOTS = 6
_MUCH_COOLER = 0.75
_NOTABLE_STEP = 0.2  # Of the contrast.


def summary_of(plane: Image) -> Floats:
    """All of a frame that its gain is judged by."""
    return thumbnail(plane, thumbnail_shape(plane.shape[:2], _PIXELS))


def calmest(summaries: Sequence[Floats]) -> int:
    """The frame to take as the reference: the middle, unless it holds something large and hot."""

    def heat(summary: Floats) -> float:
        cold, usual, hot = np.percentile(summary, (5, 45, 90))
        return float((hot - cold + 1) / (usual - cold + 1))  # The same at any gain.

    heats, middle = list(map(heat, summaries)), len(summaries) // 2
    return int(np.argmin(heats)) if min(heats) < _MUCH_COOLER * heats[middle] else middle


class Steadier:
    def __init__(self, reference: Floats) -> None:
        """From the `summary_of` a frame."""
        self._levels = reference.ravel()
        self._contrast = float(np.ptp(np.percentile(reference, (2, 98))))
        # A camera that has turned still agrees on flat sky, but no longer on edges.
        slopes = np.hypot(cv2.Sobel(reference, -1, 1, 0), cv2.Sobel(reference, -1, 0, 1)).ravel()
        ranks = np.sqrt(slopes) + 1e-6
        self._weights = ranks / ranks.sum()
        order, random = np.argsort(self._levels), np.random.default_rng(0)
        darker = random.integers(max(len(order) // 2, 1), size=_GUESSES)
        self._pairs = order[darker], order[-1 - random.permutation(darker)]
        self.has_undone_step = False

    def __call__(self, plane: Image) -> Image:
        """At the reference's gain, or as counts at its level, if that can be told."""
        if self._contrast < _LEAST_CONTRAST:
            return plane
        if plane.dtype != np.uint8:
            return self._levelled(plane)
        if (curve := self._curve(summary_of(plane).ravel())) is None:
            return plane
        table = np.rint(curve(np.arange(256, dtype=np.float32))).clip(0, 255).astype(np.uint8)
        return np.asarray(cv2.LUT(plane, table))

    def _levelled(self, counts: Image) -> Image:
        changes = summary_of(counts).ravel() - self._levels
        step = float(np.median(changes))
        agrees = np.abs(changes - step) < _TOLERANCE * self._contrast
        step *= float(np.interp(self._weights @ agrees, (_CHANCE, _CONVINCING), (0, 1)))
        self.has_undone_step |= abs(step) > _NOTABLE_STEP * self._contrast
        return np.asarray(cv2.addWeighted(counts, 1, counts, 0, -step)) if round(step) else counts

    def _curve(self, levels: Floats) -> "_Curve | None":
        tolerance = _TOLERANCE * self._contrast
        change = np.abs(levels - self._levels)
        if np.median(change) < _NEGLIGIBLE * self._contrast:
            return None
        agrees = self._on_the_best_line(levels, tolerance)
        for _ in range(3):
            if np.count_nonzero(agrees) < 4 * _KNOTS:
                return None
            curve = _Curve(levels[agrees], self._levels[agrees], tolerance)
            agrees = np.abs(curve(levels) - self._levels) < tolerance
        curve.strength = float(np.interp(self._weights @ agrees, (_CHANCE, _CONVINCING), (0, 1)))
        return curve if curve.strength else None

    def _on_the_best_line(self, levels: Floats, tolerance: float) -> Mask:
        """Of the lines through pairs of pixels, the one that most others lie near."""
        (dark, bright), wanted = self._pairs, self._levels
        gains = (wanted[bright] - wanted[dark]) / np.maximum(levels[bright] - levels[dark], 1e-3)
        gains = np.clip(gains, *_GAINS)[:, None]
        misses = np.abs(gains * (levels - levels[dark, None]) + wanted[dark, None] - wanted)
        return np.asarray(
            misses[(np.minimum(misses, tolerance) @ self._weights).argmin()] < tolerance
        )


class _Curve:
    """A line, bent to follow cameras that equalise their histogram."""

    def __init__(self, levels: Floats, wanted: Floats, tolerance: float) -> None:
        self.strength = 1.0
        self._centre, self._wanted_centre = levels.mean(), wanted.mean()
        slack = (tolerance / 8) ** 2  # A flat patch tells an offset, and no gain.
        self._gain = np.sqrt((wanted.var() + slack) / (levels.var() + slack))
        order = np.argsort(levels)[: len(levels) // _KNOTS * _KNOTS].reshape(_KNOTS, -1)
        self._knots = levels[order].mean(axis=1)
        self._bends = wanted[order].mean(axis=1) - self._line(self._knots)

    def __call__(self, levels: Floats) -> Floats:
        bent = self._line(levels) + np.interp(levels, self._knots, self._bends)
        return np.asarray(levels + self.strength * (bent - levels), np.float32)

    def _line(self, levels: Floats) -> Floats:
        return np.asarray(self._gain * (levels - self._centre) + self._wanted_centre)
