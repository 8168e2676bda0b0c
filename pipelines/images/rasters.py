"""Reading and writing TIFF and JPEG 2000 with GDAL, which is imported only when one turns up."""

import io
import warnings
from typing import Any

import numpy as np
import PIL.Image
from PIL.ExifTags import Base

from fusion.errors import InputError
from fusion.ranges import Image
from pipelines.images.picture import Georeference, Picture, require_within_limit, upright

# Naming the driver keeps GDAL from following a file that only points to other files.
_DRIVERS = {
    "GTiff": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "JP2OpenJPEG": (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51"),
}


def raster_driver(data: bytes) -> str | None:
    return next((driver for driver, marks in _DRIVERS.items() if data.startswith(marks)), None)


def decode_raster(data: bytes, driver: str) -> Picture:
    import rasterio

    with warnings.catch_warnings(action="ignore"), rasterio.MemoryFile(data) as file:
        try:
            with rasterio.open(file.name, driver=driver) as raster:
                pages = []
                for name in raster.subdatasets or [file.name]:
                    with rasterio.open(name, driver=driver) as page:
                        pages.append(_pixels(page))
                placed = Georeference(raster.crs, raster.transform) if raster.crs else None
                has_fill = raster.nodata is not None and not np.isnan(raster.nodata)
        except rasterio.errors.RasterioError:
            raise InputError("the file is truncated or damaged") from None
        orientation = _orientation(data) if driver == "GTiff" and not placed else None
    return Picture(
        [upright(page, orientation) for page in pages],
        georeference=placed,
        warnings=("its nodata value was fused like any other",) if has_fill else (),
    )


def encode_tiff(image: Image, georeference: Georeference | None) -> bytes:
    """A cloud-optimised GeoTIFF."""
    import rasterio

    rows, cols, bands = image.shape
    profile = {"height": rows, "width": cols, "count": bands, "dtype": image.dtype}
    if georeference:
        profile |= georeference._asdict()
    with warnings.catch_warnings(action="ignore"), rasterio.MemoryFile() as file:
        with file.open(driver="COG", compress="deflate", predictor="yes", **profile) as raster:
            raster.write(image.transpose(2, 0, 1))
            colours = ["red", "green", "blue"] if bands == 3 else ["gray"]
            colours += ["undefined"] * (bands - len(colours))
            raster.colorinterp = [rasterio.enums.ColorInterp[colour] for colour in colours]
        return file.read()


def _pixels(raster: Any) -> Image:
    require_within_limit(raster.width, raster.height)
    kinds = [kind.name for kind in raster.colorinterp]
    bands = [band for band, kind in enumerate(kinds, 1) if kind != "alpha"]
    image = raster.read(bands).transpose(1, 2, 0)
    if kinds[0] != "palette":  # GDAL also presents 1-bit and white-is-zero files as palettes.
        return image
    palette = np.array(list(raster.colormap(1).values()), np.uint8)[:, :3]
    is_grey = (palette == palette[:, :1]).all()
    return palette[:, : 1 if is_grey else 3][image[..., 0]]


def _orientation(data: bytes) -> int | None:
    exif = PIL.Image.Exif()
    if b"*" in data[2:4]:  # Pillow reads the tags of classic TIFF this way, and not of BigTIFF.
        exif.load_from_fp(io.BytesIO(data))
    return exif.get(Base.Orientation)
