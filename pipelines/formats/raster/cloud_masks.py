"""The quality masks of products, as sources that are 1 for cloud and 0 for clear."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fusion.engine.tiles import Region
from fusion.errors import InputError
from fusion.sources.source import Derived, Image, Pixels, Source, both
from pipelines.errors import blaming
from pipelines.formats import open_picture
from pipelines.formats.picture import Picture, Reading
from pipelines.storage import File


class Code(NamedTuple):
    is_cloud: Callable[[Image], Image]
    is_fill: Callable[[Image], Image]
    band: int = 1


def any_bit(bits: int) -> Callable[[Image], Image]:
    return lambda values: (values & bits) > 0


def open_cloud_mask(file: File, code: Code) -> Picture:
    # No value is -1: a mask's own nodata value may be the code for a clear sky.
    picture = open_picture(file, Reading(bands=(str(code.band),), nodata=-1))
    if picture.pages[0].dtype.kind == "f":
        with blaming(str(file)):
            raise InputError("a cloud mask holds whole numbers, and this does not")
    return replace(picture, pages=[_Decoded(picture.pages[0], code)])


class _Decoded(Derived):
    def __init__(self, source: Source, code: Code) -> None:
        super().__init__(source)
        self._code, self.dtype, self.has_gaps = code, np.dtype(np.uint8), True

    def read(self, region: Region) -> Pixels:
        values, valid = self.source.read(region)
        has_data = ~self._code.is_fill(values[..., 0])
        return Pixels(self._code.is_cloud(values).view(np.uint8), both(valid, has_data))
