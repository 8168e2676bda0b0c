"""What an image file holds, whichever library reads it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fusion.errors import InputError
from fusion.health import Doubt
from fusion.resampling import Affine
from fusion.sources import Image, Source
from pipelines.formats.capture import Capture


class Georeference(NamedTuple):
    crs: Any
    transform: Affine
    """From (column, row) to map coordinates."""


class Band(NamedTuple):
    name: str | None = None
    colour: str = "undefined"
    scale: float = 1.0
    offset: float = 0.0
    unit: str | None = None


RGB = [Band(colour=colour) for colour in ("red", "green", "blue")]


@dataclass(frozen=True)
class Picture:
    pages: list[Source]
    """Upright. Alpha, masks and nodata have become invalid pixels."""
    georeference: Georeference | None = None
    bands: tuple[Band, ...] = ()
    """Empty for photographs."""
    nodata: float | None = None
    capture: Capture = field(default_factory=Capture)
    warnings: tuple[str, ...] = ()
    doubts: frozenset[Doubt] = frozenset()
    """What the file says against itself. They go into the row of its scene."""
    holds_counts: bool = False
    """Whether the page is a radiometric JPEG's raw frame, which no palette has touched."""


@dataclass(frozen=True)
class Metadata:
    """What a result keeps of its sources, beside pixels."""

    georeference: Georeference | None = None
    bands: tuple[Band, ...] = ()
    nodata: float | None = None
    capture: Capture = field(default_factory=Capture)


@dataclass(frozen=True)
class Reading:
    """How to read one file."""

    bands: tuple[str, ...] = ()
    """Numbers from 1, or names."""
    nodata: float | None = None
    """The user's, which wins over the file's own."""
    untagged_nodata: float | None = None
    """For a file that has none."""
    wants_raw_counts: bool = False
    most_values_held: int = 4096**2
    """Larger rasters are read a window at a time."""
    keep: Callable[[Source], Source] = lambda page: page
    """Is given each page before the next is decoded, and may move it out of memory."""


def choose_bands(wanted: tuple[str, ...], bands: list[Band]) -> list[int]:
    """The positions, from 0, of the bands that the user asked for."""
    positions = {str(number): number - 1 for number in range(1, len(bands) + 1)}
    positions |= {band.colour: n for n, band in enumerate(bands) if band.colour != "undefined"}
    positions |= {band.name.lower(): n for n, band in enumerate(bands) if band.name}
    for name in wanted:
        if name.lower() not in positions:
            raise InputError(f"has no band {name!r}, only {', '.join(positions)}")
    return [positions[name.lower()] for name in wanted] or list(range(len(bands)))


def lacking(values: Image, nodata: float | None) -> Image | None:
    """Where (rows, cols, bands) hold nodata. In 8 bits, a lone 0 or 255 is just a strong colour."""
    if nodata is None or not (is_nodata := values == nodata).any():
        return None
    return is_nodata.all(axis=2) if values.dtype.itemsize == 1 else is_nodata.any(axis=2)


def upright(image: Image, orientation: int | None) -> Image:
    """Undo an EXIF orientation."""
    if orientation in (5, 6, 7, 8):
        image = image.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        image = image[:, ::-1]
    if orientation in (3, 4, 7, 8):
        image = image[::-1]
    return np.ascontiguousarray(image)
