"""A source is an image that can be read a region at a time, so that its size does not matter."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fusion._support.arrays import Mask
from fusion.engine.tiles import Region, Shape, whole
from fusion.errors import InputError

Image = NDArray[Any]

SURVEY_PIXELS = 2048**2
_SURVEY_WINDOWS_PER_SIDE = 4


class Pixels(NamedTuple):
    values: Image
    """(rows, cols, bands), in the source's own units."""
    valid: Mask | None = None
    """(rows, cols), or None where every pixel is."""

    def thinned(self, step: int) -> "Pixels":
        every = np.s_[::step, ::step]
        return Pixels(self.values[every], None if self.valid is None else self.valid[every])


class Source(Protocol):
    @property
    def shape(self) -> Shape: ...

    @property
    def bands(self) -> int: ...

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type that it was stored in. Values that were resampled come as floats."""

    @property
    def has_gaps(self) -> bool:
        """Whether any pixel may be invalid."""

    def read(self, region: Region) -> Pixels: ...


class ArraySource:
    """A source in memory. A pixel is invalid where a band is masked, or is not finite."""

    def __init__(
        self, pixels: ArrayLike, name: str = "the image", valid: Mask | None = None
    ) -> None:
        values = np.asarray(pixels)
        if values.ndim not in (2, 3) or values.size == 0:
            raise InputError(f"{name} has the shape {values.shape}, not (rows, cols[, bands])")
        if values.dtype.kind == "b":
            values = values.astype(np.uint8) * 255
        if values.dtype.kind not in "uif":
            raise InputError(f"{name} holds {values.dtype} values, not integers or floats")
        self._values = np.atleast_3d(values.astype(values.dtype.newbyteorder("="), copy=False))
        masked = np.ma.getmask(pixels) if np.ma.is_masked(pixels) else None
        unmasked = None if masked is None else np.asarray(~np.atleast_3d(masked).any(axis=2))
        self._valid = both(valid, finite(self._values), unmasked)
        self.shape = self._values.shape[0], self._values.shape[1]
        self.bands, self.dtype = self._values.shape[2], self._values.dtype
        self.has_gaps = self._valid is not None

    def read(self, region: Region) -> Pixels:
        return Pixels(self._values[region], None if self._valid is None else self._valid[region])


class Derived:
    """A base for sources that are computed from another, and are like it unless they say so."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.shape, self.bands = source.shape, source.bands
        self.dtype, self.has_gaps = source.dtype, source.has_gaps


class Stacked(Derived):
    """Sources of one shape, as the bands of one. A pixel is valid where all of them are."""

    def __init__(self, parts: Sequence[Source]) -> None:
        super().__init__(parts[0])
        self.parts, self.bands = parts, sum(part.bands for part in parts)
        self.dtype = np.result_type(*(part.dtype for part in parts))
        self.has_gaps = any(part.has_gaps for part in parts)

    def read(self, region: Region) -> Pixels:
        values, masks = zip(*(part.read(region) for part in self.parts), strict=True)
        return Pixels(np.concatenate(values, axis=2), both(*masks))


def as_source(image: ArrayLike | Source, name: str) -> Source:
    return image if hasattr(image, "has_gaps") else ArraySource(image, name)  # type: ignore[return-value]


def both(*masks: Mask | None) -> Mask | None:
    """Where all masks are true, or None if that is everywhere."""
    partial = [mask for mask in masks if mask is not None and not mask.all()]
    return np.logical_and.reduce(partial) if partial else None


def finite(values: Image) -> Mask | None:
    if values.dtype.kind != "f" or (is_finite := np.isfinite(values)).all():
        return None
    return np.asarray(is_finite.all(axis=2))


def fill_gaps(images: Sequence[Image], valid: Mask | None) -> list[Image]:
    """Repeat the nearest valid pixel, so that no filter sees nodata, or an edge where it begins."""
    if valid is None or valid.all():
        return list(images)
    if not valid.any():
        return [np.zeros_like(image) for image in images]
    from scipy.ndimage import distance_transform_edt

    rows, cols = distance_transform_edt(~valid, return_distances=False, return_indices=True)
    nearest = rows * valid.shape[1] + cols
    return [image.reshape(valid.size, -1).take(nearest, axis=0) for image in images]


def survey_regions(shape: Shape, most_pixels: int = SURVEY_PIXELS) -> list[Region]:
    """A small image whole; of a large one, a fixed lattice of windows."""
    if math.prod(shape) <= most_pixels:
        return [whole(shape)]

    def spans(size: int) -> list[slice]:
        side = min(size, math.isqrt(most_pixels) // _SURVEY_WINDOWS_PER_SIDE)
        count = min(size // side, _SURVEY_WINDOWS_PER_SIDE)
        # In the middles of equal parts: the corners of satellite scenes are empty.
        starts = (int((part + 0.5) * size / count - side / 2) for part in range(count))
        return [slice(start, start + side) for start in starts]

    return list(product(spans(shape[0]), spans(shape[1])))
