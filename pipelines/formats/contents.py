"""Judging by a file's pixels what its tags leave out, or get wrong."""

from collections.abc import Callable
from itertools import product

import numpy as np

from fusion.engine.tiles import Region, Shape
from fusion.sources.source import Derived, Image, Pixels, Source, both
from pipelines.formats.frame_cache import is_decoded
from pipelines.formats.picture import lacking

_SPOT_SIDE = 128
_USUAL_FILLS = (-999, -9999, -28672, -32767, -32768, -99999, -999999, -(2**31), 1 - 2**31)
_HUGE = 1e30  # Floats use their largest value, rounded in many ways.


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


def untagged_fill(source: Source, regions: list[Region]) -> float | None:
    """A value such as -9999 that stands for no data, if it lies far from all other values."""
    if source.dtype.kind == "u" or source.dtype.itemsize == 1:
        return None
    parts = [v.ravel() if ok is None else v[ok].ravel() for v, ok in map(source.read, regions)]
    values = np.concatenate(parts)
    for fill in (float(values.min(initial=0)), float(values.max(initial=0))):
        if fill in _USUAL_FILLS or abs(fill) > _HUGE:
            others = values[values != fill].astype(float)
            if others.size == 0 or np.abs(others - fill).min() > min(abs(fill), _HUGE) / 2:
                return fill
    return None


def collar_of_highest(source: Source) -> float | None:
    """The top of a deep integer type, such as 65535, if it fills a corner and is far from the data.

    Elsewhere in a picture it is a fire or a glint, on which the sensor has saturated.
    """
    if source.dtype.kind == "f" or source.dtype.itemsize == 1:
        return None
    highest = np.iinfo(source.dtype).max
    if not has_collar(source, highest):
        return None
    values = sampled(lambda region: source.read(region).values, spots(source.shape))
    return float(highest) if values[values != highest].max(initial=0) < 0.75 * highest else None


def has_collar(source: Source, fill: int) -> bool:
    """Whether a corner holds that value in every band, as outside a satellite's swath."""
    rows, cols = source.shape
    ends = [[slice(max(size - 4, 0), size), slice(0, min(size, 4))] for size in (rows, cols)]
    corners = [(down, across) for down in ends[0] for across in ends[1]]
    if not is_decoded(source):
        corners = corners[:1]  # That one was read already.
    return any(ok is None and (values == fill).all() for values, ok in map(source.read, corners))


class WithoutFill(Derived):
    def __init__(self, source: Source, fill: float) -> None:
        super().__init__(source)
        self._fill, self.has_gaps = fill, True

    def read(self, region: Region) -> Pixels:
        values, valid = self.source.read(region)
        missing = lacking(values, self._fill)
        return Pixels(values, both(valid, None if missing is None else ~missing))
