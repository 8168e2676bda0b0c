"""Keeping what a product's own mask calls cloud out of a source."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Mask
from fusion.engine.tiles import Region, Shape, cut_tiles
from fusion.sources.resampling import Affine
from fusion.sources.source import Derived, Pixels, Source, both

_SAMPLED_SIDE = 2048


class Clouds(NamedTuple):
    mask: Source
    """1 for cloud and 0 for clear. It is invalid where the product has no data."""
    to_mask: Affine
    """From the pixels of a grid to the mask's."""

    def on(self, to_grid: Affine) -> "Clouds":
        return Clouds(self.mask, self.to_mask @ to_grid)

    def under(self, region: Region, stride: int = 1) -> tuple[Mask, Mask]:
        """Which pixels of the grid are cloud, and of which the mask knows."""
        rows, cols = (np.arange(span.start, span.stop, stride) + 0.5 for span in region)
        x, y = self.to_mask(cols, rows[:, None])
        height, width = self.mask.shape
        known = ((x >= 0) & (x < width)) & ((y >= 0) & (y < height))
        down, across = y.clip(0, height - 1).astype(int), x.clip(0, width - 1).astype(int)
        top, left = int(down.min()), int(across.min())
        values, valid = self.mask.read(np.s_[top : down.max() + 1, left : across.max() + 1])
        if valid is not None:
            known &= _picked(valid, down - top, across - left)
        return known & _picked(values[..., 0] > 0.5, down - top, across - left), known

    def fraction(self, shape: Shape) -> float | None:
        """The share of cloud in a grid's pixels that have data, from an even sample of them."""
        stride, counts = 1 + max(shape) // _SAMPLED_SIDE, np.zeros(2)
        for region, _ in cut_tiles(shape, stride * (_SAMPLED_SIDE // stride)):
            counts += [np.count_nonzero(mask) for mask in self.under(region, stride)]
        return float(counts[0] / counts[1]) if counts[1] else None


class Cloudless(Derived):
    """A source that has no data under clouds, which are given on its own grid."""

    def __init__(self, source: Source, clouds: list[Clouds]) -> None:
        super().__init__(source)
        self._clouds, self.has_gaps = clouds, True

    def read(self, region: Region) -> Pixels:
        values, valid = self.source.read(region)
        return Pixels(values, both(valid, *(~each.under(region)[0] for each in self._clouds)))


def _picked(mask: Mask, rows: NDArray[np.int_], cols: NDArray[np.int_]) -> Mask:
    if cols.ndim == 1:  # The grids are parallel, and an axis at a time is far quicker.
        return mask.take(cols, axis=1).take(rows[:, 0], axis=0)
    return mask[rows, cols]
