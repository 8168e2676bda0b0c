"""How a window's fine pixels and the coarse ones over it lie, and the filters between the two.

Every weight is worked out from scene coordinates, so all windows agree on it to the last bit.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fusion.arrays import Floats, Mask
from fusion.method import Window
from fusion.pansharpen.filters import Doubles, Filter, Taps, gaussian

_SLIVER = 1e-4  # Of a fine pixel: an overlap this thin comes from rounding in a geotransform.
_LOW_PASS = gaussian(0.7)

# How far each filter looks, in coarse pixels.
ENLARGEMENT_REACH = 2
DETAIL_REACH = len(_LOW_PASS) // 2


@dataclass(frozen=True)
class Axis:
    """The rows or the columns of both grids. Positions count fine pixels from the scene's edge."""

    fine: range
    coarse: range
    corner: float
    """Where coarse pixel 0 starts."""
    ratio: float

    @property
    def starts(self) -> Doubles:
        return self.corner + self.ratio * np.arange(self.coarse.start, self.coarse.stop)

    def centred_in(self, pixels: range) -> Mask:
        """Which coarse pixels have their centre among these fine ones."""
        centres = self.starts + self.ratio / 2
        return (pixels.start <= centres) & (centres < pixels.stop)

    def covered(self) -> Mask:
        """Which coarse pixels lie wholly inside the window."""
        start, stop = self.fine.start - _SLIVER, self.fine.stop + _SLIVER
        return (start <= self.starts) & (self.starts + self.ratio <= stop)

    def trimmed(self) -> "Axis":
        """Without the coarse pixels that lie mostly outside the window, unless all do."""
        inside = np.flatnonzero(self.centred_in(self.fine))
        coarse = self.coarse[inside[0] : inside[-1] + 1] if len(inside) else self.coarse
        return Axis(self.fine, coarse, self.corner, self.ratio)

    def reduction(self, blur: float) -> Taps:
        """A Gaussian of `blur` coarse pixels, and then the mean over each footprint."""
        first = np.floor(self.starts + _SLIVER)
        edges = (first - self.starts)[:, None] + np.arange(math.ceil(self.ratio) + 2)
        overlaps = np.diff(edges.clip(0, self.ratio))
        overlaps[overlaps < _SLIVER] = 0
        overlaps /= overlaps.sum(axis=1, keepdims=True)

        spread, width = gaussian(blur * self.ratio), overlaps.shape[1]
        weights = np.zeros((len(first), width + len(spread) - 1))
        for shift, share in enumerate(spread):
            weights[:, shift : shift + width] += share * overlaps
        return Taps.starting_at(first - len(spread) // 2 - self.fine.start, weights, len(self.fine))

    def enlargement(self) -> Taps:
        """Cubic convolution (Keys, 1981, a = -1/2) at the centre of each fine pixel."""
        centres = np.arange(self.fine.start, self.fine.stop) + 0.5
        positions = (centres - self.corner) / self.ratio - 0.5
        first = np.floor(positions) - 1
        distance = np.abs((positions - first)[:, None] - np.arange(4))
        near = (1.5 * distance - 2.5) * distance * distance + 1
        far = ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
        weights = np.where(distance <= 1, near, far)
        return Taps.starting_at(first - self.coarse.start, weights, len(self.coarse))


class Grids:
    """A window's sharp planes and coarse bands, and the ways from either grid to the other."""

    def __init__(self, window: Window) -> None:
        coarse = window.coarse
        if coarse is None:
            raise ValueError("pan-sharpening needs a window with multispectral bands")
        self.rows, self.cols = (
            Axis(
                _span(window.origin[axis], window.valid.shape[axis]),
                _span(coarse.origin[axis], coarse.valid.shape[axis]),
                coarse.grid_corner[axis],
                coarse.pixel_size[axis],
            ).trimmed()
            for axis in (0, 1)
        )
        rows, cols = (
            slice(axis.coarse.start - origin, axis.coarse.stop - origin)
            for axis, origin in zip((self.rows, self.cols), coarse.origin, strict=True)
        )
        self.sharp: Floats = np.ascontiguousarray(window.planes)
        self.bands: Floats = np.ascontiguousarray(coarse.bands[:, rows, cols])
        self.ratio = math.sqrt(self.rows.ratio * self.cols.ratio)
        self._valid_fine, self._valid_coarse = window.valid, coarse.valid[rows, cols]

    def reducer(self, blur: float = 0.0) -> Filter:
        """What a sensor with that blur, in coarse pixels, makes of an image on the fine grid."""
        return Filter(self.rows.reduction(blur), self.cols.reduction(blur))

    @cached_property
    def enlarge(self) -> Filter:
        return Filter(self.rows.enlargement(), self.cols.enlargement())

    def coarse_filter(self, weights: Doubles) -> Filter:
        return Filter.centred(weights, self.bands.shape[1:])

    def coarse_detail(self, image: Floats) -> Floats:
        """The finest detail that the coarse grid holds, from which the methods learn."""
        return image - self.coarse_filter(_LOW_PASS)(image)

    @cached_property
    def valid(self) -> Mask:
        """The coarse pixels that have data, and only fine pixels with data in their footprint."""
        if self._valid_fine.all():
            return self._valid_coarse
        return self._valid_coarse & (self.reducer()((~self._valid_fine).astype(np.float32)) == 0)

    @cached_property
    def comparable(self) -> Mask:
        """Those of them that lie wholly inside the window."""
        return self.valid & np.outer(self.rows.covered(), self.cols.covered())


def _span(start: int, count: int) -> range:
    return range(start, start + count)
