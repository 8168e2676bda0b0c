"""Lining georeferenced sources up with one another."""

import math
from functools import partial

import numpy as np

from fusion.errors import InputError
from fusion.footprints import APART, OnLattice, spanned
from fusion.resampling import Affine, Coordinates, Resampled, placed
from fusion.sources import Source
from fusion.tiles import Region, Shape, shape_of
from pipelines.formats.picture import Georeference

_OUTLINE = 9


def line_up(
    source: Source, place: Georeference, grid: Georeference, shape: Shape
) -> tuple[Source, Affine]:
    """A source in the grid's CRS, at about its own resolution, and the transform to its pixels."""
    if place.crs == grid.crs or not (place.crs and grid.crs):
        return source, place.transform.inverse() @ grid.transform
    centre = np.array([source.shape[1] / 2]), np.array([source.shape[0] / 2])
    x, y = _project(centre[0] + [0, 1, 0], centre[1] + [0, 0, 1], place, grid)
    size = Affine(a=x[1] - x[0], b=x[2] - x[0], d=y[1] - y[0], e=y[2] - y[0]).step
    if not 0 < size < math.inf:
        raise InputError(APART)
    size = round(size) if math.isclose(size, round(size), rel_tol=0.02) else size
    pixel = max(size, 1.0)
    rows, cols = source.shape
    outline = np.meshgrid(np.linspace(0, cols, _OUTLINE), np.linspace(0, rows, _OUTLINE))
    spanned(*_project(outline[0], outline[1], place, grid), shape, slack=0)  # Or they are apart.
    to_own = Affine(a=1 / pixel, e=1 / pixel)
    own_grid = Georeference(grid.crs, grid.transform @ Affine(a=pixel, e=pixel))
    own_shape = math.ceil(shape[0] / pixel), math.ceil(shape[1] / pixel)
    projection = OnLattice(partial(_project, start=own_grid, end=place))
    return Resampled(source, own_shape, projection, pixel / size), to_own


def cropped(source: Source, place: Georeference, region: Region) -> tuple[Source, Georeference]:
    shift = Affine(c=region[1].start, f=region[0].start)
    return placed(source, shape_of(region), shift), Georeference(place.crs, place.transform @ shift)


def _project(
    x: Coordinates, y: Coordinates, start: Georeference, end: Georeference
) -> tuple[Coordinates, Coordinates]:
    """From the pixels of one grid to those of another."""
    from rasterio.warp import transform

    try:
        mapped = transform(start.crs, end.crs, *start.transform(x.ravel(), y.ravel()))
    except Exception as error:  # GDAL's own classes, for places that the other CRS cannot hold.
        raise InputError(APART) from error
    across, down = end.transform.inverse()(*np.array(mapped))
    return across.reshape(x.shape), down.reshape(x.shape)
