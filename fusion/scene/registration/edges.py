"""What two sensors have in common: where the edges are, and which way they run."""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from fusion.method import Plane
from fusion.scene.registration.geometry import Grid, for_opencv
from fusion.sources.resampling import Affine

Field = NDArray[np.float32]
"""(rows, cols, 2): a complex number at each point."""

_SMALLEST_LEVEL = 16
_GRAIN = 0.45
_BORDER = np.ones((5, 5), np.uint8)
_NEIGHBOURHOOD = (15, 15)
_FAINT = 0.05
_FLAT = 1e-8
_NOISE_MEDIANS = 4


def edge_field(plane: Plane, known: Plane, noise_medians: float = 0) -> Field:
    """The gradient g as ``g² / (|g|² + ε)``, less its local mean; zero where `known` is.

    Squaring doubles the angle, so an edge and its negative are the same. ε follows the local
    contrast, so faint edges count as much as strong ones. Without its mean, the field of one
    street is no longer like that of any other. Edges under `noise_medians` times the median
    energy fade, which keeps a night's grain out.
    """
    dx, dy = cv2.Scharr(plane, -1, 1, 0) * known, cv2.Scharr(plane, -1, 0, 1) * known
    energy = dx * dx + dy * dy
    floor = _FAINT * float(energy.mean()) + _FLAT
    if noise_medians and (sample := energy[::3, ::3][known[::3, ::3] > 0]).size:
        floor += noise_medians * float(np.median(sample))
    gain = 1 / (energy + 0.5 * cv2.blur(energy, _NEIGHBOURHOOD) + floor)
    parts = (dx * dx - dy * dy) * gain, 2 * dx * dy * gain
    return cv2.merge([(part - cv2.blur(part, _NEIGHBOURHOOD)) * known for part in parts])


class Edges:
    """An image, as a field of edge directions that can be sampled on any grid."""

    def __init__(self, plane: Plane, valid: NDArray[np.bool_]) -> None:
        self.shape = plane.shape[0], plane.shape[1]
        # Values travel with their weights, so that missing pixels never darken their neighbours.
        finest = np.where(valid, plane, 0).astype(np.float32), valid.astype(np.float32)
        self._levels: list[tuple[NDArray[Any], NDArray[Any]]] = [finest]
        while min(self._levels[-1][0].shape) >= 2 * _SMALLEST_LEVEL:
            values, weights = self._levels[-1]
            self._levels.append((cv2.pyrDown(values), cv2.pyrDown(weights)))

    def on(self, grid: Grid) -> Field:
        return edge_field(*self._sampled(grid), _NOISE_MEDIANS)

    def _sampled(self, grid: Grid) -> tuple[Plane, Plane]:
        level = min(max(int(math.log2(grid.spacing) + 0.25), 0), len(self._levels) - 1)
        warped = _warped(self._levels[level], grid, 0.5**level)
        values, weights = (cv2.GaussianBlur(layer, (5, 5), _GRAIN) for layer in warped)
        known = cv2.erode((weights > 0.5).view(np.uint8), _BORDER, borderValue=0)
        return np.asarray(values / np.maximum(weights, 1e-3), np.float32), known.astype(np.float32)


class Pair(NamedTuple):
    """What two sensors saw at one moment."""

    fixed: Edges
    moving: Edges


def _warped(layers: tuple[Plane, Plane], grid: Grid, shrink: float) -> list[Any]:
    if isinstance(grid.to_image, Affine):
        matrix = for_opencv(grid.to_image)[:2] * shrink
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return [cv2.warpAffine(layer, matrix, grid.shape[::-1], flags=flags) for layer in layers]
    rows, cols = (np.arange(side, dtype=np.float32) + 0.5 for side in grid.shape)
    x, y = ((places - 0.5) * shrink for places in grid.to_image(cols, rows[:, None]))
    return [cv2.remap(layer, x, y, cv2.INTER_LINEAR) for layer in layers]
