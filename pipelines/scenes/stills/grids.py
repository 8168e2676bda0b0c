"""Lining georeferenced sources up with one another."""

import math
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fusion.engine.tiles import Region, Shape, shape_of
from fusion.errors import InputError
from fusion.sources.footprints import APART, OnLattice, spanned
from fusion.sources.resampling import Affine, Coordinates, Locate, Resampled, placed
from fusion.sources.source import Source
from pipelines.formats.picture import Georeference, Picture, Place
from pipelines.formats.sensor_models import SensorModel
from pipelines.scenes.stills.draping import over_terrain

if TYPE_CHECKING:
    from pipelines.formats.raster.terrain import Terrain

NO_TERRAIN = (
    "a source that is not on a map grid was placed with no terrain model: "
    "hills and towers are out of place"
)
_OUTLINE = 9
_NEGLIGIBLE_PIXELS = 0.05


def line_up(
    source: Source, place: Place, grid: Place, shape: Shape, terrain: "Terrain | None" = None
) -> tuple[Source, Affine]:
    """A source in the grid's CRS, at about its own resolution, and the transform to its pixels."""
    height = None
    if isinstance(place, Georeference) and isinstance(grid, Georeference):
        if place.crs == grid.crs or not (place.crs and grid.crs):
            return source, place.transform.inverse() @ grid.transform
    elif not (place.crs and grid.crs):
        raise InputError("one source has a sensor model, and the other a grid without a CRS")
    elif terrain and isinstance(grid, Georeference) and place.height is not None:
        middle = grid.to_ground(np.array([shape[1] / 2]), np.array([shape[0] / 2]), 0)
        [height] = terrain.at(grid.crs, middle[0], middle[1], place.height)
    elif parallel := _if_parallel(place, grid, shape):
        return source, parallel
    centre = np.array([source.shape[1] / 2]), np.array([source.shape[0] / 2])
    x, y = project(centre[0] + [0, 1, 0], centre[1] + [0, 0, 1], place, grid, height)
    size = Affine(a=x[1] - x[0], b=x[2] - x[0], d=y[1] - y[0], e=y[2] - y[0]).step
    if not 0 < size < math.inf:
        raise InputError(APART)
    size = round(size) if math.isclose(size, round(size), rel_tol=0.02) else size
    pixel = max(size, 1.0)
    rows, cols = source.shape
    outline = np.meshgrid(np.linspace(0, cols, _OUTLINE), np.linspace(0, rows, _OUTLINE))
    x, y = project(outline[0], outline[1], place, grid, height)
    spanned(x, y, shape, slack=0)  # Or they are apart.
    to_own = Affine(a=1 / pixel, e=1 / pixel)
    own_grid = grid.moved(Affine(a=pixel, e=pixel))
    own_shape = math.ceil(shape[0] / pixel), math.ceil(shape[1] / pixel)
    projection: Locate = OnLattice(partial(project, start=own_grid, end=place))
    if terrain and height is not None:
        assert isinstance(own_grid, Georeference)
        assert isinstance(place, SensorModel)
        projection = over_terrain(own_grid, place, source.shape, terrain)
    return Resampled(source, own_shape, projection, pixel / size), to_own


def ignores_terrain(picture: Picture, terrain: "Terrain | None") -> bool:
    """Whether it is placed as if the ground were flat."""
    model = None if picture.georeference else picture.sensor_model
    return bool(model and (terrain is None or model.height is None))


def cropped(picture: Picture, region: Region) -> Picture:
    shift, grid, model = (
        Affine(c=region[1].start, f=region[0].start),
        picture.georeference,
        picture.sensor_model,
    )
    return replace(
        picture,
        pages=[placed(picture.pages[0], shape_of(region), shift)],
        georeference=grid and grid.moved(shift),
        sensor_model=model and model.moved(shift),
    )


def _if_parallel(place: Place, grid: Place, shape: Shape) -> Affine | None:
    """The bands of one camera mostly differ by a scale and a shift, and need no resampling."""
    x, y = np.meshgrid(np.linspace(0, shape[1], _OUTLINE), np.linspace(0, shape[0], _OUTLINE))
    across, down = project(x, y, grid, place)
    if not np.isfinite([across, down]).all():
        raise InputError(APART)
    (a, c), (e, f) = (np.polyfit(p.ravel(), q.ravel(), 1) for p, q in ((x, across), (y, down)))
    fit = Affine(*map(float, (a, 0, c, 0, e, f)))
    return (
        fit if np.abs(np.subtract(fit(x, y), (across, down))).max() < _NEGLIGIBLE_PIXELS else None
    )


def project(
    x: Coordinates, y: Coordinates, start: Place, end: Place, height: float | None = None
) -> tuple[Coordinates, Coordinates]:
    """From the pixels of one grid to those of another, over flat ground."""
    from rasterio.warp import transform

    if height is None:
        heights = [place.height for place in (start, end) if place.height is not None]
        height = sum(heights) / max(len(heights), 1)
    try:
        east, north = transform(start.crs, end.crs, *start.to_ground(x.ravel(), y.ravel(), height))
        across, down = end.from_ground(np.array(east), np.array(north), height)
    except Exception as error:  # GDAL's own classes, for places that the other CRS cannot hold.
        raise InputError(APART) from error
    return across.reshape(x.shape), down.reshape(x.shape)
