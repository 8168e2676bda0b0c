"""Reading TIFF and JPEG 2000, a window at a time."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import rasterio
from PIL.ExifTags import Base
from PIL.TiffImagePlugin import STRIPOFFSETS, TILEOFFSETS, ImageFileDirectory_v2
from rasterio.enums import MaskFlags

from fusion.errors import InputError
from fusion.preparation import MAX_BANDS, MAX_FRAMES
from fusion.resampling import Affine
from fusion.sources import ArraySource, Pixels, Source, both, finite
from fusion.tiles import Region, whole
from pipelines.errors import blaming
from pipelines.formats.gdal import gdal
from pipelines.formats.picture import (
    Band,
    Georeference,
    Picture,
    Reading,
    choose_bands,
    lacking,
    upright,
)

MAX_RASTER_PIXELS = 60_000**2
_NAME = "raster"  # What GDAL calls the file, so that it never interprets a user's file name.


def open_raster(open_file: Callable[[], Any], name: str, driver: str, reading: Reading) -> Picture:
    first = RasterSource(open_file, name, driver, reading)
    raster = first.raster
    is_placed = not raster.transform.is_identity
    if not is_placed and (raster.gcps[0] or raster.rpcs):
        raise InputError(
            "it is located only by control points or RPCs: project it first, as with gdalwarp"
        )
    if (count := len(raster.subdatasets)) > MAX_FRAMES:
        raise InputError(f"{count} pages are over the limit of {MAX_FRAMES}")
    numbers = [int(page.split(":")[1]) for page in raster.subdatasets[1:]]  # GTIFF_DIR:2:name
    pages = [first, *(RasterSource(open_file, name, driver, reading, page) for page in numbers)]

    tags = _tiff_tags(open_file) if driver == "GTiff" else {}
    _require_all_blocks(raster, tags)
    orientation = 1 if is_placed else tags.get(Base.Orientation, 1)
    return Picture(
        [_held_if_small(page, orientation, reading) for page in pages],
        georeference=Georeference(raster.crs, Affine(*raster.transform[:6])) if is_placed else None,
        bands=first.descriptions,
        nodata=first.nodata,
    )


class RasterSource:
    """A page of a file, which stays open for as long as this lives."""

    def __init__(
        self, open_file: Callable[[], Any], name: str, driver: str, reading: Reading, page: int = 1
    ) -> None:
        files: list[Any] = []
        self._name, self._files = name, files

        def opener(path: str, mode: str = "rb") -> Any:
            if path != _NAME:
                raise FileNotFoundError(path)
            files.append(open_file())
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
        return Pixels(values if self._palette is None else self._palette[values[..., 0]], valid)

    def _describe(self, raster: Any, reading: Reading) -> None:
        self.shape = raster.height, raster.width
        if raster.width * raster.height > MAX_RASTER_PIXELS:
            raise InputError(
                f"{raster.width}x{raster.height} is over the limit of {MAX_RASTER_PIXELS:,} pixels"
            )
        if raster.count > MAX_BANDS and not reading.bands:
            raise InputError(f"{raster.count} bands are over the limit of {MAX_BANDS}: use --bands")
        if "complex" in raster.dtypes[0]:
            raise InputError("it holds complex values: convert them to intensity first")
        colours = [colour.name for colour in raster.colorinterp]
        details = raster.descriptions, colours, raster.scales, raster.offsets, raster.units
        bands = [Band(*band) for band in zip(*details, strict=True)]
        chosen = choose_bands(reading.bands, bands)
        self._alpha = _alpha_band(raster, colours, chosen if reading.bands else [])
        self._indexes = [position + 1 for position in chosen if position + 1 != self._alpha]
        self._has_mask = raster.mask_flag_enums[0] == [MaskFlags.per_dataset]
        self._palette = _palette(raster) if colours[0] == "palette" else None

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


def _alpha_band(raster: Any, colours: list[str], asked_for: list[int]) -> int | None:
    """The number of the alpha band, unless it is a near-infrared band that GDAL mislabelled.

    GDAL tags the fourth band of any 8-bit file as alpha unless it is told otherwise. True alpha is
    mostly opaque or clear.
    """
    if "alpha" not in colours or (position := colours.index("alpha")) in asked_for:
        return None
    if position == 3 and raster.crs:
        top = raster.height // 2
        line = raster.read(position + 1, window=((top, top + 1), (0, raster.width)))
        if np.mean((line == 0) | (line == line.max())) < 0.5:
            return None
    return position + 1


def _palette(raster: Any) -> Any:
    """GDAL also presents 1-bit and white-is-zero files as palettes."""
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


def _tiff_tags(open_file: Callable[[], Any]) -> Any:
    """The first directory's tags, of which GDAL tells neither the orientation nor the counts."""
    with open_file() as file, warnings.catch_warnings(action="ignore"):
        header = file.read(16)
        if header.startswith(b"MM\0+"):  # Pillow does not read big-endian BigTIFF.
            return {}
        tags = ImageFileDirectory_v2(header if header[2:3] == b"+" else header[:8])
        file.seek(tags.next)
        tags.load(file)
    return tags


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
