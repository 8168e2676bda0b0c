"""What an image file holds, whichever library reads it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from fusion.engine.tiles import Shape
from fusion.errors import InputError
from fusion.quality.health import Doubt
from fusion.quality.health.cures import Cure
from fusion.sources.resampling import Affine, Coordinates
from fusion.sources.source import Image, Source
from fusion.sources.temperature import Thermometer
from pipelines.formats.capture import Capture
from pipelines.formats.sensor_models import SensorModel


class Georeference(NamedTuple):
    crs: Any
    transform: Affine
    """From (column, row) to map coordinates."""

    @property
    def height(self) -> None:
        """A map grid needs none."""

    def moved(self, to_old: Affine) -> "Georeference":
        return Georeference(self.crs, self.transform @ to_old)

    def to_ground(self, x: Coordinates, y: Coordinates, height: float) -> Any:
        return self.transform(x, y)

    def from_ground(self, east: Coordinates, north: Coordinates, height: float) -> Any:
        return self.transform.inverse()(east, north)


Place = Georeference | SensorModel


class Band(NamedTuple):
    name: str | None = None
    colour: str = "undefined"
    scale: float = 1.0
    offset: float = 0.0
    unit: str | None = None
    common_name: str | None = None
    """As STAC has it."""
    wavelength: float | None = None
    """Of its centre, in micrometres."""

    def under(self, other: "Band") -> "Band":
        """With all that `other` says in place of its own. A name comes with its colour."""
        has_scale = (other.scale, other.offset) != (1, 0)
        scale, offset = (other.scale, other.offset) if has_scale else (self.scale, self.offset)
        keeps_colour = other.colour == "undefined" and not other.common_name
        colour = self.colour if keeps_colour else other.colour
        name, unit = other.name or self.name, other.unit or self.unit
        spectrum = other.common_name or self.common_name, other.wavelength or self.wavelength
        return Band(name, colour, scale, offset, unit, *spectrum)


class Description(NamedTuple):
    """What another file says of an image."""

    bands: tuple[Band, ...] = ()
    nodata: float | None = None
    taken_at: datetime | None = None
    cloud_mask: tuple[str, str] | None = None
    """Its key, and the kind of code that it holds."""
    cloud_percent: float | None = None
    """Of the whole product, as its maker judged it."""
    sun_elevation: float | None = None
    """In degrees."""


RGB = [Band(colour=colour) for colour in ("red", "green", "blue")]
_COMMON_NAMES = """coastal blue green yellow red rededge nir nir08 nir09 cirrus swir16 swir22 lwir
    lwir11 lwir12 pan"""  # Those of STAC's extension `eo`, in version 1.1.


def named_band(name: str) -> Band:
    colour = name if name in ("red", "green", "blue") else "undefined"
    return Band(name or None, colour, common_name=name if name in _COMMON_NAMES.split() else None)


def bands_of(raster: Any) -> list[Band]:
    colours = [colour.name for colour in raster.colorinterp]
    details = raster.descriptions, colours, raster.scales, raster.offsets, raster.units
    return [Band(*band) for band in zip(*details, strict=True)]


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
    mended: frozenset[Cure] = frozenset()
    alpha: Source | None = None
    """Of the first page, where some of it is half clear."""
    holds_counts: bool = False
    """Whether the page is a radiometric JPEG's raw frame, which no palette has touched."""
    is_negative: bool = False
    """Whether white is zero in the file. The pages are as a viewer shows them."""
    thermometer: Thermometer | None = None
    """What the maker's own tags say of its values."""
    lacks_degrees: str | None = None
    """Why a thermal camera's file has none."""
    framing: Affine | None = None
    """From the pixels of the picture that it is read `beside` to its own, if its camera says."""
    sensor_model: SensorModel | None = None
    crs: Any = None
    """One that the file names though it has no grid, which a world file may give."""

    @property
    def place(self) -> Place | None:
        return self.georeference or self.sensor_model

    @property
    def darks(self) -> list[float]:
        """The count that stands for no light in each band."""
        bands = self.bands if len(self.bands) == self.pages[0].bands else [Band()]
        return [-band.offset / band.scale if band.scale > 0 else 0.0 for band in bands]


@dataclass(frozen=True)
class Metadata:
    """What a result keeps of its sources, beside pixels."""

    georeference: Georeference | None = None
    bands: tuple[Band, ...] = ()
    nodata: float | None = None
    capture: Capture = field(default_factory=Capture)
    sensor_model: SensorModel | None = None
    alpha: Source | None = None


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
    wants_photograph: bool = False
    """The one inside a radiometric JPEG."""
    beside: Shape | None = None
    """The shape of the visible picture that raw counts are to be fused with."""
    most_values_held: int = 4096**2
    """Larger rasters are read a window at a time."""
    keep: Callable[[Source], Source] = lambda page: page
    """Is given each page before the next is decoded, and may move it out of memory."""
    describe: Callable[[list[Band], np.dtype[Any]], list[Band]] = lambda bands, dtype: bands
    """Adds what other files say of a raster's bands, before they are chosen among."""
    is_cursory: bool = False
    """Only the header is wanted, so no pixel of a raster is looked at."""


HEADER_ONLY = Reading(most_values_held=0, is_cursory=True)


def choose_bands(wanted: tuple[str, ...], bands: list[Band]) -> list[int]:
    """The positions, from 0, of the bands that the user asked for."""
    positions = {str(number): number - 1 for number in range(1, len(bands) + 1)}
    positions |= {band.colour: n for n, band in enumerate(bands) if band.colour != "undefined"}
    positions |= {band.common_name: n for n, band in enumerate(bands) if band.common_name}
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
