"""What two sensors have in common: where the edges are, and which way they run."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from fusion.method import Plane
from fusion.scene.registration.geometry import Grid

Field = NDArray[np.float32]
"""(rows, cols, 2): a complex number at each point."""

_SMALLEST_LEVEL = 16
_GRAIN = 0.7
_BORDER = np.ones((5, 5), np.uint8)
_NEIGHBOURHOOD = (15, 15)
_FAINT = 0.05
_FLAT = 1e-8


def edge_field(plane: Plane, known: Plane) -> Field:
    """The gradient g as ``g² / (|g|² + ε)``, less its local mean; zero where `known` is.

    Squaring doubles the angle, so an edge and its negative are the same. ε follows the local
    contrast, so faint edges count as much as strong ones. Without its mean, the field of one
    street is no longer like that of any other.
    """
    dx, dy = cv2.Scharr(plane, -1, 1, 0) * known, cv2.Scharr(plane, -1, 0, 1) * known
    energy = dx * dx + dy * dy
    floor = _FAINT * float(energy.mean()) + _FLAT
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
        return edge_field(*self._sampled(grid))

    def _sampled(self, grid: Grid) -> tuple[Plane, Plane]:
        level = min(max(int(math.log2(grid.spacing) + 0.25), 0), len(self._levels) - 1)
        matrix, flags = grid.to_image[:2] / 2**level, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        layers = self._levels[level]
        warped = (cv2.warpAffine(layer, matrix, grid.shape[::-1], flags=flags) for layer in layers)
        values, weights = (cv2.GaussianBlur(layer, (5, 5), _GRAIN) for layer in warped)
        known = cv2.erode((weights > 0.5).view(np.uint8), _BORDER, borderValue=0)
        return np.asarray(values / np.maximum(weights, 1e-3), np.float32), known.astype(np.float32)
