"""From pixels of any depth and any number of bands to a picture that a browser shows."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from fusion.engine.tiles import Region, Shape
from fusion.sources.ranges import Range
from fusion.sources.source import Image, Pixels, Source

_TRUE_COLOUR = (("red", "green", "blue"), ("b4", "b3", "b2"))  # Landsat 8 and 9, and Sentinel-2.
_PERCENTILES = (1, 50, 99)
_MIDDLE_GREYS = (0.05, 0.3)  # A median between these is lifted to the second.
_GAP_GREY = 24
_JPEG_QUALITY = 90


class Band(Protocol):
    @property
    def name(self) -> str | None: ...

    @property
    def colour(self) -> str: ...


class Stretch(NamedTuple):
    """Which bands are shown, and the values that are black and white in each."""

    bands: list[int]
    ranges: list[Range]
    gamma: float = 1
    """Below 1 where clouds would leave the ground black."""

    @classmethod
    def of(cls, pixels: Pixels, value_range: Range | None, bands: Sequence[Band] = ()) -> "Stretch":
        """Without a range, each band is stretched alone, which also takes the haze away."""
        shown = _shown_bands(pixels.values.shape[2], bands)
        if value_range:
            return cls(shown, [value_range] * len(shown))
        values = pixels.values[..., shown]
        known = values.reshape(-1, len(shown)) if pixels.valid is None else values[pixels.valid]
        if not known.size:
            return cls(shown, [Range(0, 1)] * len(shown))
        sample = known[:: 1 + len(known) // 200_000]
        lows, middles, highs = np.percentile(sample, _PERCENTILES, axis=0)
        highs = np.where(highs > lows, highs, lows + 1)
        middle = np.clip(np.mean((middles - lows) / (highs - lows)), *_MIDDLE_GREYS)
        gamma = math.log(_MIDDLE_GREYS[1], middle)
        return cls(shown, list(map(Range, lows.tolist(), highs.tolist())), gamma)

    def show(self, pixels: Pixels) -> Image:
        planes = [
            np.nan_to_num(value_range.to_unit(pixels.values[..., band]))
            for band, value_range in zip(self.bands, self.ranges, strict=True)
        ]
        picture = np.rint(np.clip(np.dstack(planes), 0, 1) ** self.gamma * 255).astype(np.uint8)
        if pixels.valid is not None:
            picture[~pixels.valid] = _GAP_GREY
        return picture


def read_within(source: Source, region: Region, side: int) -> Pixels:
    """A region, shrunk until neither side is longer than `side`."""
    values, valid = source.read(region)
    rows, cols = _fitted((values.shape[0], values.shape[1]), side)
    if (rows, cols) == values.shape[:2]:
        return Pixels(values, valid)
    small = np.dstack([_shrunk(values[..., n], (rows, cols)) for n in range(values.shape[2])])
    # A pixel that has any share of a gap would be stained by the nodata value.
    return Pixels(small, None if valid is None else _shrunk(valid, (rows, cols)) > 0.999)


def jpeg_within(picture: Image, most_bytes: int) -> bytes:
    """Made smaller until it fits."""
    while True:
        options = [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
        jpeg = cv2.imencode(".jpg", picture[..., ::-1], options)[1]
        if jpeg.size <= most_bytes:
            return jpeg.tobytes()
        side = 0.95 * max(picture.shape[:2]) * (most_bytes / jpeg.size) ** 0.5
        picture = shrunk_picture(picture, int(side))


def shrunk_picture(picture: Image, side: int) -> Image:
    size = _fitted((picture.shape[0], picture.shape[1]), side)[::-1]
    return np.atleast_3d(cv2.resize(picture, size, interpolation=cv2.INTER_AREA))


def _shown_bands(count: int, bands: Sequence[Band]) -> list[int]:
    if count < 3:
        return [0]
    places = {band.colour: n for n, band in enumerate(bands)}
    places |= {band.name.lower().replace("b0", "b"): n for n, band in enumerate(bands) if band.name}
    for names in _TRUE_COLOUR:
        if len(bands) == count and places.keys() >= set(names):
            return [places[name] for name in names]
    return [0, 1, 2]


def _fitted(shape: Shape, side: int) -> Shape:
    scale = min(side / max(shape), 1)
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)


def _shrunk(plane: Image, shape: Shape) -> Image:
    plane = np.ascontiguousarray(plane, np.uint8 if plane.dtype == np.uint8 else np.float32)
    return cv2.resize(plane, shape[::-1], interpolation=cv2.INTER_AREA)
