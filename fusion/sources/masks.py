"""Rectangles of a source that are not fused, such as a clock that the camera burns in."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fusion._support.arrays import Mask
from fusion.engine.tiles import Region, shape_of
from fusion.errors import InputError
from fusion.sources.source import Derived, Pixels, Source, both


class Rectangle(NamedTuple):
    """In a source's own pixels, from its top left corner once it is upright."""

    x: int
    y: int
    width: int
    height: int


class Masked(Derived):
    """A source without data in some rectangles.

    The result shows the source that gives the colour there, as it is, whichever one is masked.
    """

    def __init__(self, source: Source, rectangles: Sequence[Rectangle]) -> None:
        super().__init__(source)
        self.rectangles, self.has_gaps = rectangles, True
        rows, cols = source.shape
        for x, y, width, height in rectangles:
            if x >= cols or y >= rows:
                raise InputError(
                    f"--mask {x},{y},{width},{height} lies outside its {cols}x{rows} pixels"
                )

    def read(self, region: Region) -> Pixels:
        values, valid = self.source.read(region)
        return Pixels(values, both(valid, outside(self.rectangles, region)))


def outside(rectangles: Sequence[Rectangle], region: Region) -> Mask:
    clear = np.ones(shape_of(region), bool)
    for x, y, width, height in rectangles:
        top, left = y - region[0].start, x - region[1].start
        clear[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)] = False
    return clear


def without_mask(source: Source) -> Source:
    return source.source if isinstance(source, Masked) else source
