"""Lining georeferenced sources up with one another."""

import math

import numpy as np

from fusion.errors import InputError
from fusion.resampling import EDGE_REACH, Affine, Coordinates, Resampled, placed
from fusion.sources import Source
from fusion.tiles import Region, Shape, shape_of
from pipelines.images.picture import Georeference

_LATTICE = 32  # Pixels between the points that are projected exactly.
_APART = "the sources' footprints do not overlap"


def line_up(
    source: Source, place: Georeference, grid: Georeference, shape: Shape
) -> tuple[Source, Affine]:
    """A source in the grid's CRS, at about its own resolution, and the transform to its pixels."""
    if place.crs == grid.crs or not (place.crs and grid.crs):
        return source, Affine(*(~place.transform * grid.transform)[:6])
    centre = np.array([source.shape[1] / 2]), np.array([source.shape[0] / 2])
    x, y = _project(centre[0] + [0, 1, 0], centre[1] + [0, 0, 1], place, grid)
    size = Affine(a=x[1] - x[0], b=x[2] - x[0], d=y[1] - y[0], e=y[2] - y[0]).step
    if not 0 < size < math.inf:
        raise InputError(_APART)
    size = round(size) if math.isclose(size, round(size), rel_tol=0.02) else size
    pixel = max(size, 1.0)
    own_grid = Georeference(grid.crs, grid.transform * grid.transform.scale(pixel))
    own_shape = math.ceil(shape[0] / pixel), math.ceil(shape[1] / pixel)
    projected = Resampled(source, own_shape, _Projection(own_grid, place), step=pixel / size)
    return projected, Affine(a=1 / pixel, e=1 / pixel)


def overlap(shape: Shape, source: Source, to_source: Affine) -> Region:
    """The part of a grid that a source's footprint reaches."""
    rows, cols = source.shape
    reach = np.array([-EDGE_REACH, EDGE_REACH])
    x, y = to_source.inverse()(reach + np.array([0, cols]), (reach + np.array([0, rows]))[:, None])
    down, across = (
        slice(max(math.floor(places.min() + 0.5), 0), min(math.ceil(places.max() - 0.5), size))
        for places, size in zip((y, x), shape, strict=True)
    )
    if min(shape_of((down, across))) <= 0:
        raise InputError(_APART)
    return down, across


def cropped(source: Source, place: Georeference, region: Region) -> tuple[Source, Georeference]:
    top, left = region[0].start, region[1].start
    moved = Georeference(place.crs, place.transform * place.transform.translation(left, top))
    return placed(source, shape_of(region), Affine(c=left, f=top)), moved


class _Projection:
    """Exact on a lattice that is fixed to the grid, and linear between, so every tile agrees."""

    def __init__(self, grid: Georeference, source: Georeference) -> None:
        self._grid, self._source = grid, source

    def __call__(self, x: Coordinates, y: Coordinates) -> tuple[Coordinates, Coordinates]:
        (left, across, cols), (top, down, rows) = _between_nodes(x), _between_nodes(y.ravel())
        nodes = np.stack(_project(*np.meshgrid(cols, rows), self._grid, self._source))
        lines = nodes[:, :, left] * (1 - across) + nodes[:, :, left + 1] * across
        places = lines[:, top] * (1 - down[:, None]) + lines[:, top + 1] * down[:, None]
        return places[0], places[1]


def _between_nodes(places: Coordinates) -> tuple[np.ndarray, Coordinates, Coordinates]:
    """The node before each place, the share of the way to the next, and the nodes' coordinates."""
    before, share = np.divmod(places / _LATTICE, 1)
    nodes = np.unique([before, before + 1])
    return np.searchsorted(nodes, before), share, nodes * _LATTICE


def _project(
    x: Coordinates, y: Coordinates, start: Georeference, end: Georeference
) -> tuple[Coordinates, Coordinates]:
    """From the pixels of one grid to those of another."""
    from rasterio.warp import transform

    try:
        mapped = transform(start.crs, end.crs, *(start.transform * (x.ravel(), y.ravel())))
    except Exception as error:  # GDAL's own classes, for places that the other CRS cannot hold.
        raise InputError(_APART) from error
    across, down = ~end.transform * tuple(np.array(mapped))
    return across.reshape(x.shape), down.reshape(x.shape)
