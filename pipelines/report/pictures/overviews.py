"""Small copies of large rasters, which are then opened and lined up like any other file."""

import math
from pathlib import Path

import rasterio
from rasterio.enums import MaskFlags, Resampling

from fusion.errors import InputError
from pipelines.formats import open_picture
from pipelines.formats.gdal import gdal
from pipelines.formats.picture import Reading
from pipelines.formats.raster.rasters import RasterSource
from pipelines.storage import File, Store

MOST_PIXELS_READ = 32_000_000


def reduced_copy(file: File, factor: float, folder: Path) -> File:
    """A raster, `factor` times smaller. Any other file is its own copy."""
    source = open_picture(file, Reading(most_values_held=0)).pages[0]
    if not isinstance(source, RasterSource) or factor <= 1:
        return file
    raster = source.raster
    level = max((level for level in raster.overviews(1) if level <= factor), default=1)
    if math.prod(source.shape) / level**2 > MOST_PIXELS_READ:
        raise InputError(f"{file} has no overviews")

    rows, cols = shape = tuple(max(round(size / factor), 1) for size in source.shape)
    profile = {"height": rows, "width": cols, "count": raster.count, "dtype": raster.dtypes[0]}
    profile |= {"nodata": raster.nodata, "photometric": "minisblack"}
    if not raster.transform.is_identity:
        growth = raster.transform.scale(raster.width / cols, raster.height / rows)
        profile |= {"crs": raster.crs, "transform": raster.transform @ growth}
    copy = folder / "copy.tif"
    folder.mkdir()
    is_palette = raster.colorinterp[0].name == "palette"
    resampling = Resampling.nearest if is_palette else Resampling.average
    with gdal(), rasterio.open(copy, "w", driver="GTiff", **profile) as small:
        small.colorinterp, small.descriptions = raster.colorinterp, raster.descriptions
        if is_palette:
            small.write_colormap(1, raster.colormap(1))
        small.write(raster.read(out_shape=shape, resampling=resampling))
        if raster.mask_flag_enums[0] == [MaskFlags.per_dataset]:
            small.write_mask(raster.read_masks(1, out_shape=shape))
    return File(Store.at(folder), copy.name, copy.stat().st_size)
