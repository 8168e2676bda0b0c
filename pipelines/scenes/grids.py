"""Lining georeferenced sources up with one another."""

import math

import numpy as np

from fusion.errors import InputError
from fusion.resampling import EDGE_REACH, Affine, Coordinates, Resampled, placed
from fusion.sources import Source
from fusion.tiles import Region, Shape, shape_of
from pipelines.formats.picture import Georeference

_LATTICE = 32  # Pixels between the points that are projected exactly.
_OUTLINE = 9
_APART = "the sources' footprints do not overlap"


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
        raise InputError(_APART)
    size = round(size) if math.isclose(size, round(size), rel_tol=0.02) else size
    pixel = max(size, 1.0)
    rows, cols = source.shape
    outline = np.meshgrid(np.linspace(0, cols, _OUTLINE), np.linspace(0, rows, _OUTLINE))
    _spanned(*_project(outline[0], outline[1], place, grid), shape, slack=0)  # Or they are apart.
    to_own = Affine(a=1 / pixel, e=1 / pixel)
    own_grid = Georeference(grid.crs, grid.transform @ Affine(a=pixel, e=pixel))
    own_shape = math.ceil(shape[0] / pixel), math.ceil(shape[1] / pixel)
    return Resampled(source, own_shape, _Projection(own_grid, place), pixel / size), to_own


def overlap(shape: Shape, source: Source, to_source: Affine) -> Region:
    """The part of a grid that a source's footprint reaches. A sliver beyond it is not cut off."""
    rows, cols = source.shape
    x, y = to_source.inverse()(np.array([0.0, cols]), np.array([[0.0], [rows]]))
    return _spanned(x, y, shape, slack=EDGE_REACH / to_source.step)


def _spanned(x: Coordinates, y: Coordinates, shape: Shape, slack: float) -> Region:
    spans = []
    for places, size in zip((y, x), shape, strict=True):
        first, last = float(places.min()), float(places.max())
        if not (first < size - 0.5 and last > 0.5):
            raise InputError(_APART)
        start = 0 if first - 0.5 < slack else math.floor(first + 0.5)
        stop = size if size - 0.5 - last < slack else math.ceil(last - 0.5)
        spans.append(slice(start, max(stop, start + 1)))
    return spans[0], spans[1]


def cropped(source: Source, place: Georeference, region: Region) -> tuple[Source, Georeference]:
    shift = Affine(c=region[1].start, f=region[0].start)
    return placed(source, shape_of(region), shift), Georeference(place.crs, place.transform @ shift)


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
        mapped = transform(start.crs, end.crs, *start.transform(x.ravel(), y.ravel()))
    except Exception as error:  # GDAL's own classes, for places that the other CRS cannot hold.
        raise InputError(_APART) from error
    across, down = end.transform.inverse()(*np.array(mapped))
    return across.reshape(x.shape), down.reshape(x.shape)
