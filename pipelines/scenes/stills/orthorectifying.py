"""An image with RPCs, seen on a map grid."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fusion.engine.tiles import Shape
from fusion.errors import InputError
from fusion.sources.resampling import Affine, Coordinates, Resampled
from pipelines.formats.picture import Georeference, Picture
from pipelines.formats.sensor_models import Rpcs
from pipelines.scenes.stills.draping import over_terrain
from pipelines.scenes.stills.grids import project

if TYPE_CHECKING:
    from pipelines.formats.raster.terrain import Terrain

_POINTS_PER_SIDE, _ITERATIONS = 64, 12
_MOST_DISAGREEMENT = 0.01  # Of an image's side.


def by_its_rpcs(picture: Picture) -> Picture:
    """Without a grid that only lays it on flat ground, as an ortho-ready order's does.

    RPCs that disagree with the grid are left over from before it was orthorectified.
    """
    grid, model, shape = picture.georeference, picture.sensor_model, picture.pages[0].shape
    if not (grid and isinstance(model, Rpcs)):
        return picture
    if grid.crs:
        x, y = _outline(shape)
        moves = np.subtract(project(x, y, grid, model), (x, y))
        if not np.ptp(moves, axis=1).max() < _MOST_DISAGREEMENT * max(shape):
            return picture
    return replace(picture, georeference=None)


def orthorectified(picture: Picture, terrain: "Terrain") -> Picture:
    """Any other picture stays as it is."""
    model, [source] = picture.sensor_model, picture.pages
    if picture.georeference or not isinstance(model, Rpcs):
        return picture
    grid, shape = _grid_for(model, source.shape, terrain)
    page = Resampled(source, shape, over_terrain(grid, model, source.shape, terrain), 1)
    return replace(picture, pages=[page], georeference=grid, sensor_model=None, alpha=None)


def _grid_for(model: Rpcs, shape: Shape, terrain: "Terrain") -> tuple[Georeference, Shape]:
    """In its UTM zone. Pixels are of its own size, to two digits, and lie at multiples of that."""
    from rasterio.crs import CRS
    from rasterio.warp import transform

    ground, heights = _on_terrain(model, *_outline(shape), terrain)
    middle = np.array([[0, 1, 0], [0, 0, 1]]) + np.array(shape)[::-1, None] / 2
    longitude, latitude = model.to_ground(middle[0], middle[1], float(np.median(heights)))
    zone = int((longitude[0] + 180) // 6 % 60) + 1
    crs = CRS.from_epsg((32600 if latitude[0] >= 0 else 32700) + zone)
    x, y = transform(model.crs, crs, longitude, latitude)
    size = float(f"{Affine(x[1] - x[0], x[2] - x[0], 0, y[1] - y[0], y[2] - y[0]).step:.2g}")
    east, north = np.array(transform(model.crs, crs, *ground)) / size
    left, top = math.floor(east.min()), math.ceil(north.max())
    grid = Georeference(crs, Affine(size, 0, left * size, 0, -size, top * size))
    return grid, (top - math.floor(north.min()), math.ceil(east.max()) - left)


def _on_terrain(model: Rpcs, x: Coordinates, y: Coordinates, terrain: "Terrain") -> Any:
    """Where the lines of sight meet the ground, and its heights there."""
    level = model.height or 0
    heights: Any = np.full(len(x), float(level))
    for _ in range(_ITERATIONS):
        east, north = ground = np.array(model.to_ground(x, y, heights))
        if not np.isfinite(ground).all():
            raise InputError(f"its RPCs lead to no place at the heights of {terrain.name}")
        # Half steps, since whole ones would swing to and fro on a steep slope.
        heights = (heights + terrain.at(model.crs, east, north, level)) / 2
    return ground, heights


def _outline(shape: Shape) -> tuple[Coordinates, Coordinates]:
    along = np.linspace(0, 1, _POINTS_PER_SIDE)
    ends = np.repeat([0, 1], _POINTS_PER_SIDE)
    return np.r_[along, along, ends] * shape[1], np.r_[ends, along, along] * shape[0]
