"""How a result and its overviews are cut into blocks. Level 0 is the result; each next is half."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fusion.engine.tiles import Shape

_BLOCK_SIDE = 512
_SMALLEST_BLOCK = 16  # TIFF asks for multiples of it.
_OVERVIEW_BLOCKS = (128, 256)


def fitting_side(side: int) -> int:
    """The nearest side at which tiles hold whole blocks."""
    if side < 2 * _OVERVIEW_BLOCKS[0]:
        return math.ceil(side / _SMALLEST_BLOCK) * _SMALLEST_BLOCK
    return 2 ** round(math.log2(side))


@dataclass(frozen=True)
class Layout:
    shape: Shape
    bands: int
    dtype: np.dtype[Any]
    nodata: float | None
    """That of the sources, which this dtype may be unable to hold."""
    tile_side: int

    @cached_property
    def fill(self) -> float | None:
        """What a gap holds. With None, the file has a mask instead."""
        if self.dtype.kind == "f":
            return math.nan if self.nodata is None else self.nodata
        limits, nodata = np.iinfo(self.dtype), self.nodata
        fits = nodata is not None and float(nodata).is_integer()
        return nodata if fits and limits.min <= (nodata or 0) <= limits.max else None

    @property
    def levels(self) -> int:
        return 1 + max(math.ceil(math.log2(max(self.shape) / _BLOCK_SIDE)), 0)

    @property
    def tile_levels(self) -> int:
        """Those of which a tile holds whole blocks. The others are made when tiles are joined."""
        level = 1
        while level < self.levels and self.tile_side % (self.block_side(level) << level) == 0:
            level += 1
        return level

    def block_side(self, level: int) -> int:
        """Deep overviews have smaller blocks, which leaves less than 1% to the last step."""
        if level:
            least = _OVERVIEW_BLOCKS[self.tile_side >= 4 * _BLOCK_SIDE]
            return _BLOCK_SIDE if self.tile_side % (_BLOCK_SIDE << level) == 0 else least
        is_small = self.tile_side <= _BLOCK_SIDE
        return self.tile_side if is_small else math.gcd(self.tile_side, _BLOCK_SIDE)

    def shape_at(self, level: int) -> Shape:
        return math.ceil(self.shape[0] / 2**level), math.ceil(self.shape[1] / 2**level)
