"""The tags that describe a result, as GDAL writes them."""

import base64
import io
from collections.abc import Mapping
from typing import Any

import rasterio
from PIL.ExifTags import Base
from PIL.TiffImagePlugin import IFDRational, ImageFileDirectory_v2
from PIL.TiffTags import ASCII, BYTE, RATIONAL, SHORT, lookup

from fusion.sources.resampling import Affine
from pipelines.formats.capture import Capture
from pipelines.formats.cog.layout import Layout
from pipelines.formats.gdal import gdal
from pipelines.formats.picture import RGB, Band, Metadata

Tags = dict[int, tuple[int, Any]]
"""By number: the type, and the value."""


def describing_tags(
    layout: Layout, nodata: float | None, metadata: Metadata, scale: int, notes: Mapping[str, str]
) -> Tags:
    """Those of a file of one pixel that is like the result in all else."""
    bands = metadata.bands if len(metadata.bands) == layout.bands else ()
    bands = bands or tuple(RGB if layout.bands == 3 else [Band()] * layout.bands)
    is_colour = [band.colour for band in bands[:3]] == [band.colour for band in RGB]
    profile = {"height": 1, "width": 1, "count": layout.bands, "dtype": layout.dtype}
    profile |= {"photometric": "rgb" if is_colour else "minisblack", "alpha": "unspecified"}
    profile |= {"nodata": nodata, "interleave": "pixel"}
    profile |= {"compress": "deflate", "predictor": 3 if layout.dtype.kind == "f" else 2}
    profile |= {"tiled": True, "sparse_ok": True, "endianness": "little"}
    if place := metadata.georeference:
        transform = place.transform @ Affine(a=1 / scale, e=1 / scale)
        profile |= {"crs": place.crs, "transform": transform}
    if model := metadata.sensor_model:
        profile |= model.enlarged(scale).profile
    if colours := metadata.capture.profile_for(layout.bands):
        profile["source_icc_profile"] = base64.b64encode(colours).decode()
    with gdal(), rasterio.MemoryFile() as memory:
        with memory.open(driver="GTiff", **profile) as raster:
            _describe(raster, bands, {**metadata.capture.gdal_tags, **notes})
        file = io.BytesIO(memory.read())
    directory = ImageFileDirectory_v2(file.read(8))
    file.seek(directory.next)
    directory.load(file)
    # Pillow reads text as Latin-1 and writes it as ASCII, but leaves bytes as they are.
    return _camera_tags(metadata.capture) | {
        tag: (directory.tagtype[tag], value.encode("latin-1") if isinstance(value, str) else value)
        for tag, value in directory.items()
    }


def _camera_tags(capture: Capture) -> Tags:
    """Where photographers' tools look for them. GDAL keeps them only in a tag of its own."""
    tags: Tags = {Base.XMLPacket: (BYTE, capture.xmp)} if capture.xmp else {}
    for tag, value in capture.image.items():
        if lookup(tag).type == ASCII and isinstance(value, str):
            tags[tag] = ASCII, value.encode("latin-1", "replace")
        elif lookup(tag).type in (RATIONAL, SHORT) and isinstance(value, IFDRational | int):
            tags[tag] = RATIONAL if isinstance(value, IFDRational) else SHORT, value
    return tags


def _describe(raster: Any, bands: tuple[Band, ...], tags: Mapping[str, str]) -> None:
    names, colours, raster.scales, raster.offsets, units, *_ = zip(*bands, strict=True)
    raster.descriptions, raster.units = names, [unit or "" for unit in units]
    shown = ["undefined" if colour == "alpha" else colour for colour in colours]
    raster.colorinterp = [rasterio.enums.ColorInterp[colour] for colour in shown]
    raster.update_tags(**tags)
    for number, band in enumerate(bands, 1):
        if band.common_name:
            raster.update_tags(number, COMMON_NAME=band.common_name)
        if band.wavelength:
            raster.update_tags(number, ns="IMAGERY", CENTRAL_WAVELENGTH_UM=band.wavelength)
