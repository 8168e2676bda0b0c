"""How a window's fine pixels and the coarse ones over it lie, and the filters between the two.

Every weight is worked out from scene coordinates, so all windows agree on it to the last bit.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Floats, Mask
from fusion._support.stored_names import stored_as
from fusion.engine.tiles import Shape
from fusion.method import Coarse, Window
from fusion.methods.pansharpen.filters import Doubles, Filter, Taps, convolved, gaussian

_SLIVER = 1e-4  # Of a fine pixel: an overlap this thin comes from rounding in a geotransform.
_ROUNDING = 3e-7
_TAPS_KEPT = 128
_LOW_PASS = gaussian(0.7)

# How far each filter looks, in coarse pixels.
ENLARGEMENT_REACH = 2
DETAIL_REACH = len(_LOW_PASS) // 2


@stored_as("band-placement")
class Placement(NamedTuple):
    """Where a band's true pixels lie, which may not be where its grid says. Pairs are (y, x).

    What the grid puts at `place`, in fine pixels, the pan shows ``offset + stretch * place`` on.
    """

    pooling: tuple[int, int] = (1, 1)
    """The stored pixels in a true one. More than 1 in a product that was enlarged."""
    phase: tuple[int, int] = (0, 0)
    """A stored pixel at which a true one starts."""
    offset: tuple[float, float] = (0.0, 0.0)
    stretch: tuple[float, float] = (0.0, 0.0)

    def largest_offset(self, shape: Shape) -> float:
        """Anywhere in a scene, in fine pixels."""
        far = np.add(self.offset, np.multiply(self.stretch, shape))
        return math.hypot(*np.maximum(np.abs(self.offset), np.abs(far)))


AS_STORED = Placement()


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

    def pooled(self, count: int, phase: int) -> "Axis":
        """With `count` coarse pixels in one, from pixel `phase` on."""
        first, last = ((end - phase) // count for end in (self.coarse[0], self.coarse[-1]))
        corner = self.corner + phase * self.ratio
        return Axis(self.fine, range(first, last + 1), corner, count * self.ratio)

    def moved(self, offset: float, stretch: float) -> "Axis":
        scale = 1 + stretch
        return replace(self, corner=scale * self.corner + offset, ratio=scale * self.ratio)

    def cell_edges(self) -> NDArray[np.intp]:
        """Coarse pixel i is nearest to the window's fine ones from edge i up to edge i + 1."""
        inner = np.ceil(self.starts[1:] - 0.5).astype(np.intp) - self.fine.start
        return np.concatenate([[0], inner.clip(0, len(self.fine)), [len(self.fine)]])

    def reduction(self, blur: float) -> Taps:
        """A Gaussian of `blur` coarse pixels, and then the mean over each footprint."""
        first = np.floor(self.starts + _SLIVER)
        edges = (first - self.starts)[:, None] + np.arange(math.ceil(self.ratio) + 2)
        overlaps = np.diff(edges.clip(0, self.ratio))
        overlaps[overlaps < _SLIVER] = 0
        overlaps /= overlaps.sum(axis=1, keepdims=True)

        spread, width = gaussian(blur * self.ratio), overlaps.shape[1]
        spreads = np.zeros((width, width + len(spread) - 1))
        for pixel in range(width):
            spreads[pixel, pixel : pixel + len(spread)] = spread
        weights = np.einsum("cp,pt->ct", overlaps, spreads)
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


# Windows in one row or column have the same taps, and so do the bands of a survey.
_reduction = lru_cache(_TAPS_KEPT)(Axis.reduction)
_enlargement = lru_cache(_TAPS_KEPT)(Axis.enlargement)


class Grids:
    """A window's sharp planes and coarse bands, and the ways from either grid to the other."""

    def __init__(self, window: Window, placement: Placement = AS_STORED) -> None:
        coarse = coarse_of(window)
        axes, poolers = [], []
        for axis, (count, phase, *move) in enumerate(zip(*placement, strict=True)):
            stored = Axis(
                _span(window.origin[axis], window.valid.shape[axis]),
                _span(coarse.origin[axis], coarse.valid.shape[axis]),
                coarse.grid_corner[axis],
                coarse.pixel_size[axis],
            )
            axes.append(stored.pooled(count, phase).moved(*move).trimmed())
            first = (
                np.arange(axes[-1].coarse.start, axes[-1].coarse.stop) * count
                + phase
                - stored.coarse.start
            )
            poolers.append(Taps.starting_at(first, np.full(count, 1 / count), len(stored.coarse)))
        self.rows, self.cols = axes
        self.ratio = math.sqrt(self.rows.ratio * self.cols.ratio)
        self.sharp: Floats = np.ascontiguousarray(window.planes)
        self.placement, self._valid_fine = placement, window.valid
        if placement.pooling == AS_STORED.pooling:
            kept = tuple(slice(taps.sources[0, 0], taps.sources[-1, 0] + 1) for taps in poolers)
            self.bands: Floats = np.ascontiguousarray(coarse.bands[:, *kept])
            self._valid_coarse = coarse.valid[kept]
        else:
            pool = Filter(*poolers)
            self.bands = pool(coarse.bands)
            self._valid_coarse = pool((~coarse.valid).astype(np.float32)) == 0

    def reducer(self, blur: float = 0.0, moved: Placement = AS_STORED) -> Filter:
        """What a sensor with that blur, in coarse pixels, makes of an image on the fine grid."""
        axes = map(Axis.moved, (self.rows, self.cols), moved.offset, moved.stretch)
        return Filter(*(_reduction(axis, blur) for axis in axes))

    @cached_property
    def enlarge(self) -> Filter:
        return Filter(_enlargement(self.rows), _enlargement(self.cols))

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


def detail_of(image: Floats) -> Floats:
    """The finest detail that a coarse image holds, from which the methods learn."""
    low = convolved(_LOW_PASS, image)
    return np.subtract(image, low, out=low)


def coarse_of(window: Window) -> Coarse:
    if window.coarse is None:
        raise ValueError("pan-sharpening needs a window with multispectral bands")
    return window.coarse


def each_band(window: Window) -> list[Window]:
    """The window once for each band, which is then alone in it, on the grid that it came on."""
    coarse = coarse_of(window)
    return [
        replace(window, coarse=replace(part, bands=band[None]))
        for part in coarse.as_stored or [coarse]
        for band in part.bands
    ]


def from_true_zero(window: Window) -> Window:
    """The window with 0 for no light, so that ratios and signs mean something."""
    sharp_dark, band_dark = darks_of(window)

    def moved(coarse: Coarse, dark: Floats) -> Coarse:
        bands = coarse.bands - dark
        bands[np.abs(bands) < _ROUNDING * np.abs(dark)] = 0
        darks = np.split(dark, np.cumsum([len(part.bands) for part in coarse.as_stored], dtype=int))
        return replace(coarse, bands=bands, as_stored=tuple(map(moved, coarse.as_stored, darks)))

    planes = window.planes - sharp_dark if sharp_dark.any() else window.planes
    coarse = moved(coarse_of(window), band_dark)
    return replace(window, planes=planes, zeros=(0, 0), darks=(), coarse=coarse)


def darks_of(window: Window) -> list[Floats]:
    """Of the sharp source and of the bands: (bands, 1, 1)."""
    counts = len(window.planes), len(coarse_of(window).bands)
    darks = zip(counts, window.darks or window.zeros or (0, 0), strict=True)
    return [np.full(count, dark, np.float32)[:, None, None] for count, dark in darks]


def _span(start: int, count: int) -> range:
    return range(start, start + count)
