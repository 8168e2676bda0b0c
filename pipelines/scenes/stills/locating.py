"""The columns that say where a result lies, and what a catalogue needs to know of its file."""

import json
import math
from typing import Any

from fusion.engine.tiles import Shape
from fusion.scene.scene import Scene
from fusion.sources.resampling import Affine
from pipelines.formats.picture import Band, Metadata
from pipelines.formats.raster.footprints import footprint_of


def result_columns(
    metadata: Metadata, shape: Shape, scene: Scene, sun_elevation: float | None
) -> dict[str, Any]:
    """None for a result that has no place on the globe."""
    grid = metadata.georeference
    if (footprint := footprint_of(grid or metadata.sensor_model, scene.shape)) is None:
        return {}
    nodata = metadata.nodata
    bands = metadata.bands if len(metadata.bands) >= scene.bands else [Band()] * scene.bands
    raster = {
        "transform": grid and grid.moved(Affine.stretching(shape, scene.shape)).transform[:6],
        "dtype": scene.dtype.name,
        "nodata": nodata if nodata is None or math.isfinite(nodata) else str(nodata),
        "bands": [band._asdict() for band in bands],
        "sun_elevation": sun_elevation,
    }
    crs = grid and grid.crs.to_string()
    return {"crs": crs, "footprint": footprint.wkb, "raster": json.dumps(raster)}
