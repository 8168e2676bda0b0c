"""Where one grid of pixels lies on another."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fusion.engine.tiles import Region, Shape
from fusion.errors import InputError
from fusion.sources.resampling import EDGE_REACH, Affine, Coordinates
from fusion.sources.source import Source

APART = "the sources' footprints do not overlap"
LATTICE = 32  # Pixels between the points that are mapped exactly.


def overlap(shape: Shape, source: Source, to_source: Affine) -> Region:
    """The part of a grid that a source's footprint reaches. A sliver beyond it is not cut off."""
    rows, cols = source.shape
    x, y = to_source.inverse()(np.array([0.0, cols]), np.array([[0.0], [rows]]))
    return spanned(x, y, shape, slack=EDGE_REACH / to_source.step)


def spanned(x: Coordinates, y: Coordinates, shape: Shape, slack: float) -> Region:
    spans = []
    for places, size in zip((y, x), shape, strict=True):
        first, last = float(places.min()), float(places.max())
        if not (first < size - 0.5 and last > 0.5):
            raise InputError(APART)
        start = 0 if first - 0.5 < slack else math.floor(first + 0.5)
        stop = size if size - 0.5 - last < slack else math.ceil(last - 0.5)
        spans.append(slice(start, max(stop, start + 1)))
    return spans[0], spans[1]


class OnLattice:
    """A costly mapping, exact on a fixed lattice and linear between, so that every tile agrees.

    It may give more for each place than an x and a y.
    """

    def __init__(
        self, exact: Callable[[Coordinates, Coordinates], Any], step: int = LATTICE
    ) -> None:
        self._exact, self._step = exact, step

    def __call__(self, x: Coordinates, y: Coordinates) -> Any:
        (left, across, cols), (top, down, rows) = map(self._between_nodes, (x, y.ravel()))
        nodes = np.stack(self._exact(*np.meshgrid(cols, rows)))
        lines = nodes[:, :, left] * (1 - across) + nodes[:, :, left + 1] * across
        return tuple(lines[:, top] * (1 - down[:, None]) + lines[:, top + 1] * down[:, None])

    def _between_nodes(self, places: Coordinates) -> tuple[np.ndarray, Coordinates, Coordinates]:
        """The node before each place, the share of the way to the next, and the nodes' places."""
        before, share = np.divmod(places / self._step, 1)
        nodes = np.unique([before, before + 1])
        return np.searchsorted(nodes, before), share, nodes * self._step
