"""Reading TIFF, JPEG 2000, NITF, VRT and DIMAP, a window at a time."""

import math
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import rasterio
from PIL.ExifTags import Base
from PIL.Image import Exif
from PIL.TiffImagePlugin import STRIPOFFSETS, TILEOFFSETS, ImageFileDirectory_v2
from rasterio.enums import MaskFlags

from fusion.engine.tiles import Region, whole
from fusion.errors import InputError
from fusion.quality.health.cures import Cure
from fusion.scene.preparation import MAX_BANDS, MAX_FRAMES
from fusion.sources.fill import collar, usual_fill
from fusion.sources.palettes import negative
from fusion.sources.resampling import Affine
from fusion.sources.source import ArraySource, Image, Pixels, Source, Stacked, both, finite
from fusion.sources.temperature import ZERO_CELSIUS, Linear
from pipelines.errors import blaming
from pipelines.formats.capture import Capture
from pipelines.formats.contents import (
    WithoutFill,
    ends_in_alpha,
    holds_data,
    is_two_valued,
    sampled,
    soft_alpha,
    spots,
)
from pipelines.formats.gdal import gdal
from pipelines.formats.photo.radiometric import why_no_degrees
from pipelines.formats.picture import (
    Band,
    Georeference,
    Picture,
    Reading,
    bands_of,
    choose_bands,
    lacking,
    upright,
)
from pipelines.formats.raster.microscopy import channels_in
from pipelines.formats.sensor_models import sensor_model_of

MAX_RASTER_PIXELS = 60_000**2
_NAME = "raster"  # What GDAL calls the file, so that it never interprets a user's file name.
_PHOTOMETRICS = {5: "CMYK", 6: "YCbCr", 8: "Lab", 9: "Lab", 10: "Lab", 32803: "a Bayer mosaic"}
_REDUCED_COPY = 1  # A bit of NewSubfileType.


Opener = Callable[[], Any]


def open_raster(
    open_file: Opener, name: str, driver: str, reading: Reading, parts: Mapping[str, Opener] = {}
) -> Picture:
    """`parts` are the files that it names, by those names."""
    first = RasterSource(open_file, name, driver, reading, parts=parts)
    raster = first.raster
    picture = _located(first)
    if reading.is_cursory:
        return picture
    is_placed = bool(picture.place)
    if (count := len(raster.subdatasets)) > MAX_FRAMES:
        raise InputError(f"{count} pages are over the limit of {MAX_FRAMES}")
    tags, capture = _tiff_tags(open_file) if driver == "GTiff" else ({}, Capture())
    _require_all_blocks(raster, tags)
    _require_plain_pages(first, tags, reading)
    channels = channels_in(str(tags.get(Base.ImageDescription)), max(count, 1), raster.count)

    orientation = 1 if is_placed else tags.get(Base.Orientation, 1)
    numbers = [int(page.split(":")[1]) for page in raster.subdatasets[1:]]  # GTIFF_DIR:2:name
    others = (RasterSource(open_file, name, driver, reading, page) for page in numbers)
    pages, nodata, remarks, mended = [], first.nodata, [], set()
    for opened in chain([first], others):
        page = _held_if_small(opened, orientation, reading)
        remarks += opened.remarks
        if (fill := _untagged_fill(page, opened, reading, is_on_map=is_placed)) is not None:
            page, nodata = WithoutFill(page, fill), fill if nodata is None else nodata
            mended.add(Cure.FILL)
        pages.append(reading.keep(page))
    if channels:
        bands = [Band(name) for name in channels.names]
        pages = [Stacked([pages[place] for place in frame]) for frame in channels.pages]
        picture = replace(picture, bands=tuple(bands))
        mended.add(Cure.CHANNELS)
    alpha = first.alpha(orientation) if math.prod(first.shape) <= reading.most_values_held else None
    warned = tuple(dict.fromkeys(remarks))
    return replace(
        picture,
        pages=pages,
        nodata=nodata,
        capture=capture,
        warnings=warned,
        mended=frozenset(mended),
        alpha=alpha and reading.keep(alpha),
        is_negative=first.is_negative,
        thermometer=_by_linear_gain(tags),
        lacks_degrees=why_no_degrees(tags.get(Base.Make)),
    )


def _by_linear_gain(tags: Any) -> Linear | None:
    """FLIR's cores give kelvins over a gain that their XMP states. At 0, they give bare counts."""
    found = re.search(r"TlinearGain\W{1,4}(\d*\.\d+)", str(tags.get(Base.XMLPacket)))
    return Linear(float(found[1]), -ZERO_CELSIUS) if found and float(found[1]) else None


def _located(page: "RasterSource") -> Picture:
    raster = page.raster
    # GDAL makes a grid of a NITF file's four corners, which say far less than its RPCs.
    is_rough = raster.driver == "NITF" and raster.rpcs and raster.crs and raster.crs.is_geographic
    has_grid = not (raster.transform.is_identity or is_rough)
    grid = Georeference(raster.crs, Affine(*raster.transform[:6])) if has_grid else None
    model = sensor_model_of(raster)
    return Picture([page], grid, page.descriptions, page.nodata, sensor_model=model, crs=raster.crs)


class RasterSource:
    """A page of a file, which stays open for as long as this lives."""

    def __init__(
        self,
        open_file: Opener,
        name: str,
        driver: str,
        reading: Reading,
        page: int = 1,
        parts: Mapping[str, Opener] = {},
    ) -> None:
        files: list[Any] = []
        self._name, self._files = name, files

        def opener(path: str, mode: str = "rb") -> Any:
            if path != _NAME and path not in parts:
                raise FileNotFoundError(path)
            files.append(parts.get(path, open_file)())
            return files[-1]

        with self._reading():
            self.raster = raster = rasterio.open(_NAME, driver=driver, opener=opener)
            if page > 1:
                self._first_page = raster  # The opener serves GDAL while that one is open.
                self.raster = raster = rasterio.open(f"GTIFF_DIR:{page}:{raster.name}")
            self._describe(raster, reading)

    def read(self, region: Region) -> Pixels:
        window = rasterio.windows.Window.from_slices(*region)
        with self._reading():
            values = self.raster.read(self._indexes, window=window).transpose(1, 2, 0)
            unmasked = None
            if self._alpha:
                unmasked = self.raster.read(self._alpha, window=window) > 0
            elif self._has_mask:
                unmasked = self.raster.read_masks(1, window=window) > 0
        missing = lacking(values, self._fill)
        valid = both(unmasked, None if missing is None else ~missing, finite(values))
        return Pixels(self._as_shown(values), valid)

    def alpha(self, orientation: int) -> Source | None:
        with self._reading():
            band = self.raster.read(self._alpha) if self._alpha else None
        return None if band is None else soft_alpha(upright(band, orientation))

    def _as_shown(self, values: Image) -> Image:
        """GDAL gives the numbers as they are stored, whatever the tags say that they mean."""
        if self._palette is not None:
            return self._palette[values[..., 0]]
        if self.is_negative:
            values = negative(values) if self._white is None else self._white - values
        if self._white is not None and self._white < 255:
            values = np.rint(values * (255 / self._white)).astype(np.uint8)
        return values

    def _describe(self, raster: Any, reading: Reading) -> None:
        self.shape = raster.height, raster.width
        if raster.tags(ns="OVERVIEWS"):  # GDAL would open that file when asked for the mask.
            raise InputError("it names another file as its overviews: remove that tag")
        if raster.width * raster.height > MAX_RASTER_PIXELS:
            raise InputError(
                f"{raster.width}x{raster.height} is over the limit of {MAX_RASTER_PIXELS:,} pixels"
            )
        if raster.count > MAX_BANDS and not reading.bands:
            raise InputError(f"{raster.count} bands are over the limit of {MAX_BANDS}: use --bands")
        if "complex" in raster.dtypes[0]:
            raise InputError("it holds complex values: convert them to intensity first")
        colours = [colour.name for colour in raster.colorinterp]
        bands = reading.describe(bands_of(raster), np.dtype(raster.dtypes[0]))
        chosen = choose_bands(reading.bands, bands)
        spared = chosen if reading.bands or reading.is_cursory else []
        self._alpha, self.remarks = _alpha_band(raster, colours, spared)
        self._indexes = [position + 1 for position in chosen if position + 1 != self._alpha]
        self._has_mask = raster.mask_flag_enums[0] == [MaskFlags.per_dataset]
        self._palette = _palette(raster) if colours[0] == "palette" else None
        self.is_negative = raster.tags(ns="IMAGE_STRUCTURE").get("MINISWHITE") == "YES"
        bits = raster.tags(1, ns="IMAGE_STRUCTURE").get("NBITS")
        self._white = 2 ** int(bits) - 1 if bits and raster.dtypes[0].startswith("u") else None

        fills = (reading.nodata, raster.nodata, reading.untagged_nodata)
        self._fill = next((fill for fill in fills if fill is not None), None)
        is_plain = self._palette is None
        self.nodata = self._fill if is_plain else None
        self.descriptions = tuple(bands[index - 1] for index in self._indexes) if is_plain else ()
        self.bands = len(self._indexes) if self._palette is None else self._palette.shape[1]
        self.dtype = np.dtype(raster.dtypes[0] if is_plain else np.uint8)
        self.has_gaps = (
            bool(self._alpha or self._has_mask) or self._fill is not None or self.dtype.kind == "f"
        )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with blaming(self._name), gdal():
            try:
                yield
            except rasterio.errors.RasterioError:
                raise InputError("the file is truncated or damaged") from None
            finally:
                for file in self._files:
                    if failure := getattr(file, "failure", None):
                        raise failure


def _alpha_band(
    raster: Any, colours: list[str], asked_for: list[int]
) -> tuple[int | None, list[str]]:
    """The number of the alpha band, judged by what it holds, and a warning if the tags disagree.

    GDAL tags the fourth band of any 8-bit file as alpha unless it is told otherwise, and that of
    a deeper file as nothing.
    """

    def read(region: Region) -> Image:
        return raster.read(window=rasterio.windows.Window.from_slices(*region)).transpose(1, 2, 0)

    is_tagged, regions = "alpha" in colours, spots(raster.shape)
    position = colours.index("alpha") if is_tagged else raster.count - 1
    if position in asked_for or position == 0 or raster.count > MAX_BANDS:
        return None, []
    band, cure = f"band {position + 1}", "choose the bands with --bands"
    if is_tagged and holds_data(sampled(read, regions)[:, position]):
        remark = f"{band} is tagged as alpha but holds a picture, and was fused as data: {cure}"
        return None, [] if asked_for else [remark]
    if is_tagged:
        return position + 1, []
    could_be = raster.count != 3 and raster.dtypes[0].startswith("u")
    if (
        could_be
        and is_two_valued(read(regions[-1])[..., -1])
        and ends_in_alpha(sampled(read, regions))
    ):
        return position + 1, [f"{band} is only opaque or clear, and was taken for alpha: {cure}"]
    return None, []


def _untagged_fill(
    page: Source, opened: RasterSource, reading: Reading, *, is_on_map: bool
) -> float | None:
    """Every tile of a large raster asks again, so only a few spots of it are looked at."""
    if reading.nodata is not None or (page is opened and opened.nodata is not None):
        return None
    regions = spots(page.shape) if page is opened else [whole(page.shape)]
    if (fill := usual_fill(page, regions)) is None and opened.nodata is None:
        return collar(page, spots(page.shape), is_on_map=is_on_map)
    return fill


def _palette(raster: Any) -> Any:
    """GDAL also presents 1-bit files as palettes."""
    palette = np.array(list(raster.colormap(1).values()), np.uint8)[:, :3]
    return palette[:, : 1 if (palette == palette[:, :1]).all() else 3]


def _held_if_small(page: RasterSource, orientation: int, reading: Reading) -> Source:
    rows, cols = page.shape
    if rows * cols * page.bands > reading.most_values_held and orientation == 1:
        page.read(np.s_[rows - 1 : rows, cols - 1 : cols])  # A truncated file fails now.
        return page
    values, valid = page.read(whole(page.shape))
    valid = None if valid is None else upright(valid, orientation)
    return ArraySource(upright(values, orientation), valid=valid)


def _tiff_tags(open_file: Callable[[], Any]) -> tuple[Any, Capture]:
    """The first directory's tags, of which GDAL tells neither the orientation nor the counts."""
    with open_file() as file, warnings.catch_warnings(action="ignore"):
        header = file.read(16)
        if header.startswith(b"MM\0+"):  # Pillow does not read big-endian BigTIFF.
            return {}, Capture()
        tags = ImageFileDirectory_v2(header if header[2:3] == b"+" else header[:8])
        file.seek(tags.next)
        tags.load(file)
        exif = Exif()
        exif.bigtiff, exif.endian = header[2:3] == b"+", "<" if header[:2] == b"II" else ">"
        exif.load_from_fp(file, tags.offset)
        return tags, Capture.of(exif, tags.get(Base.InterColorProfile), tags.get(Base.XMLPacket))


def _require_plain_pages(first: RasterSource, tags: Any, reading: Reading) -> None:
    """Refuse a TIFF whose tags say that its pages or bands are not what they seem."""
    model = _PHOTOMETRICS.get(tags.get(Base.PhotometricInterpretation))
    if model and first.raster.colorinterp[0].name != "red" and not reading.bands:
        raise InputError(f"it holds {model}: store it as RGB, or choose its bands with --bands")
    if tags.get(Base.NewSubfileType, 0) & _REDUCED_COPY:
        raise InputError("its first page is only a thumbnail: store the full picture as a TIFF")


def _require_all_blocks(raster: Any, tags: Any) -> None:
    """GDAL would make up zeros for blocks that the header has no place for."""
    offsets = tags.get(TILEOFFSETS) or tags.get(STRIPOFFSETS)
    if offsets is None:
        return
    block_cols = tags.get(Base.TileWidth, raster.width)
    block_rows = tags.get(Base.TileLength) or tags.get(Base.RowsPerStrip) or raster.height
    if len(offsets) < math.ceil(raster.width / block_cols) * math.ceil(raster.height / block_rows):
        raise InputError(
            f"its header says {raster.width}x{raster.height}, but it holds fewer pixels"
        )
