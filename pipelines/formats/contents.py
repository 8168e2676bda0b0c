"""Judging by a file's pixels what its tags leave out, or get wrong."""

from collections.abc import Callable
from itertools import product

import numpy as np

from fusion.engine.tiles import Region, Shape
from fusion.sources.source import ArraySource, Derived, Image, Pixels, Source, both
from pipelines.formats.picture import lacking

_SPOT_SIDE = 128


def spots(shape: Shape) -> list[Region]:
    """Small windows at the corners, the middles of the sides, and the centre."""

    def spans(size: int) -> list[slice]:
        starts = {max(size - _SPOT_SIDE, 0) * halves // 2 for halves in range(3)}
        return [slice(start, min(start + _SPOT_SIDE, size)) for start in sorted(starts)]

    return list(product(spans(shape[0]), spans(shape[1])))


def sampled(read: Callable[[Region], Image], regions: list[Region]) -> Image:
    """The pixels of some regions, as (count, bands)."""
    return np.concatenate([part.reshape(-1, part.shape[-1]) for part in map(read, regions)])


def holds_data(alpha: Image) -> bool:
    """Whether a band is a picture rather than true alpha, which is mostly opaque or clear."""
    shown = alpha[alpha != 0]
    return bool(shown.size and np.mean(shown == shown.max()) < 0.5)


def is_two_valued(band: Image) -> bool:
    return band.dtype.kind == "u" and bool(np.isin(band, (0, 255, np.iinfo(band.dtype).max)).all())


def ends_in_alpha(pixels: Image) -> bool:
    """Whether the last band of (count, bands) is only opaque or clear, over a picture."""
    picture, opaque = pixels[:, :-1], pixels[:, -1] > 0
    if not is_two_valued(pixels[:, -1]) or is_two_valued(picture[opaque]):
        return False
    # A band that flags a few clouds is two-valued too, and is 0 over most of the picture.
    return bool(opaque.mean() > 0.5 or np.ptp(picture[~opaque], axis=0).max() == 0)


def soft_alpha(alpha: Image) -> Source | None:
    """An alpha band, if it says more than which pixels are there."""
    return None if alpha.dtype.kind != "u" or is_two_valued(alpha) else ArraySource(alpha)


class WithoutFill(Derived):
    def __init__(self, source: Source, fill: float) -> None:
        super().__init__(source)
        self._fill, self.has_gaps = fill, True

    def read(self, region: Region) -> Pixels:
        values, valid = self.source.read(region)
        missing = lacking(values, self._fill)
        return Pixels(values, both(valid, None if missing is None else ~missing))
