"""Writing a cloud-optimised GeoTIFF of any size, through a plain one on scratch disk."""

import base64
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioIOError
from rasterio.windows import Window

from fusion.engine import Engine
from fusion.errors import InputError
from fusion.resampling import Affine
from fusion.sources import Image, Pixels, Source
from fusion.tiles import Region, shape_of
from pipelines.errors import StorageError, first_line
from pipelines.formats.gdal import gdal
from pipelines.formats.picture import RGB, Band, Metadata, Reading
from pipelines.formats.rasters import RasterSource

COG_OPTIONS = {
    "compress": "deflate",
    "level": 1,
    "predictor": "yes",
    "overview_resampling": "average",
    "bigtiff": "if_safer",
}
_THREADED_PIXELS = 4096**2  # Compressing is the tail of a large scene, when other CPUs are idle.
_MOST_THREADS = 4


def write_cog(
    engine: Engine,
    parts: Iterator[tuple[Region, Pixels]],
    file: Path,
    metadata: Metadata,
    tags: Mapping[str, str],
) -> Source:
    """Write `file`, and return its pixels as a source that is quick to read."""
    (rows, cols), scene, plain = engine.shape, engine.scene, file.with_name("plain.tif")
    nodata = _storable(metadata.nodata, scene.dtype)
    profile = {"height": rows, "width": cols, "count": scene.bands, "dtype": scene.dtype}
    profile |= {"bigtiff": "if_safer", "photometric": "minisblack", "nodata": nodata}
    profile |= {"tiled": True, "blockxsize": 512, "blockysize": 512, "interleave": "band"}
    if place := metadata.georeference:
        pixel = 1 / engine.method.scale
        transform = place.transform @ Affine(a=pixel, e=pixel)
        profile |= {"crs": place.crs, "transform": transform}
    if colours := metadata.capture.profile_for(scene.bands):
        profile["source_icc_profile"] = base64.b64encode(colours).decode()
    if model := metadata.sensor_model:
        profile |= model.enlarged(engine.method.scale).profile
    with gdal(), _blaming_the_disk(file.parent):
        with rasterio.open(plain, "w", driver="GTiff", **profile) as raster:
            _describe(raster, metadata.bands, {**metadata.capture.gdal_tags, **tags})
            _fill(raster, parts, nodata)
        threads = min(os.cpu_count() or 1, _MOST_THREADS) if rows * cols > _THREADED_PIXELS else 1
        rasterio.shutil.copy(plain, file, driver="COG", num_threads=threads, **COG_OPTIONS)
    return RasterSource(lambda: plain.open("rb"), file.name, "GTiff", Reading())


@contextmanager
def _blaming_the_disk(folder: Path) -> Iterator[None]:
    """GDAL's errors say only that some write failed. Those of reading have been named already."""
    try:
        yield
    except (RasterioIOError, CPLE_BaseError) as error:
        cause = first_line(error.__cause__ or error)
        raise StorageError(f"cannot write in {folder}: is its disk full? ({cause})") from error


def _describe(raster: Any, bands: tuple[Band, ...], tags: Mapping[str, str]) -> None:
    kept = list(bands) if len(bands) == raster.count else []
    kept = kept or (RGB if raster.count == 3 else [Band()] * raster.count)
    names, colours, raster.scales, raster.offsets, units = zip(*kept, strict=True)
    raster.descriptions, raster.units = names, [unit or "" for unit in units]
    shown = ["undefined" if colour == "alpha" else colour for colour in colours]
    raster.colorinterp = [rasterio.enums.ColorInterp[colour] for colour in shown]
    raster.update_tags(**tags)


def _fill(raster: Any, parts: Iterator[tuple[Region, Pixels]], nodata: float | None) -> None:
    """Gaps become the nodata value; without one, NaN or else a mask, made at the first gap."""
    whole_so_far: list[Region] | None = []
    has_data = False
    for region, (values, valid) in parts:
        window = Window.from_slices(*region)
        has_data |= valid is None or bool(valid.any())
        if valid is not None and nodata is None and values.dtype.kind == "f":
            raster.nodata = nodata = math.nan
        if nodata is not None:
            values = _beside_nodata(values, nodata)
        if valid is not None:
            values = np.where(valid[..., None], values, values.dtype.type(nodata or 0))
        raster.write(np.ascontiguousarray(values.transpose(2, 0, 1)), window=window)

        if nodata is not None:
            continue
        if valid is None and whole_so_far is not None:
            whole_so_far.append(region)
            continue
        for earlier in whole_so_far or []:
            raster.write_mask(np.ones(shape_of(earlier), bool), Window.from_slices(*earlier))
        raster.write_mask(np.ones(shape_of(region), bool) if valid is None else valid, window)
        whole_so_far = None
    if not has_data:
        raise InputError("no pixel has data in every source")


def _beside_nodata(values: Image, nodata: float) -> Image:
    """Move valid pixels that landed on the nodata value off it, by the least step."""
    if not (clashes := values == nodata).any():
        return values
    if values.dtype.kind == "f":
        neighbour = np.nextafter(values.dtype.type(nodata), values.dtype.type(nodata <= 0))
    else:
        neighbour = nodata - 1 if nodata == np.iinfo(values.dtype).max else nodata + 1
    return np.where(clashes, values.dtype.type(neighbour), values)


def _storable(nodata: float | None, dtype: np.dtype[Any]) -> float | None:
    if nodata is None or dtype.kind == "f":
        return nodata
    fits = float(nodata).is_integer() and np.iinfo(dtype).min <= nodata <= np.iinfo(dtype).max
    return nodata if fits else None
