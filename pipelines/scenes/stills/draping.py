"""Where a sensor saw each place of a map grid, given the height of the ground there."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fusion.engine.tiles import Shape
from fusion.errors import InputError
from fusion.sources.footprints import LATTICE, OnLattice
from fusion.sources.resampling import Coordinates, Locate
from pipelines.formats.picture import Georeference
from pipelines.formats.sensor_models import SensorModel

if TYPE_CHECKING:
    from pipelines.formats.raster.terrain import Terrain

_RISE = 500.0  # Metres between the three heights at which the sensor model is asked.
_NODES_PER_DEM_PIXEL = 8


def over_terrain(
    grid: Georeference, model: SensorModel, shape: Shape, terrain: "Terrain"
) -> Locate:
    """From a grid's pixels to those of an image of that shape.

    All but the DEM changes slowly, so GDAL's transformers are asked on a coarse lattice. There,
    an image's pixel is a parabola in the height. The DEM is read on a lattice finer than itself.
    """
    from rasterio.warp import transform

    level = model.height or 0

    def slow_parts(x: Coordinates, y: Coordinates) -> Any:
        ground = grid.to_ground(x.ravel(), y.ravel(), level)
        east, north = np.array(transform(grid.crs, model.crs, *ground))
        low, middle, high = np.array(
            [model.from_ground(east, north, level + rise) for rise in (-_RISE, 0, _RISE)]
        )
        parabola = *middle, *(high - low) / 2, *((high + low) / 2 - middle)
        return np.reshape([*terrain.locate(grid.crs, *ground), *parabola], (-1, *x.shape))

    def exact(x: Coordinates, y: Coordinates) -> Any:
        dem_x, dem_y, geoid, *parabola = OnLattice(slow_parts)(x[0], y[:, 0])
        heights, known = terrain.heights(dem_x, dem_y, geoid, level)
        rise = (heights - level) / _RISE
        across, down = (
            at + rise * (slope + rise * bend) for at, slope, bend in (parabola[::2], parabola[1::2])
        )
        if (~known & (across > 0) & (across < shape[1]) & (down > 0) & (down < shape[0])).any():
            raise InputError(
                f"the DEM {terrain.name} does not cover the scene, or has a hole there"
            )
        return across, down

    dem_x, dem_y, *_ = slow_parts(np.array([0.0, 1.0]), np.zeros(2))
    dem_pixel = 1 / np.hypot(np.ptp(dem_x), np.ptp(dem_y))
    return OnLattice(exact, int(np.clip(dem_pixel / _NODES_PER_DEM_PIXEL, 1, LATTICE)))
