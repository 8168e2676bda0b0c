"""Cutting a scene to an area, so that nothing else of its sources is read."""

import math

import numpy as np

from fusion.engine.tiles import Region, Shape, shape_of
from fusion.errors import InputError
from fusion.sources.resampling import Affine, placed, unplaced
from fusion.sources.source import Source, Stacked
from pipelines.formats.picture import Picture
from pipelines.formats.raster.footprints import footprint_of
from pipelines.formats.sensor_models import LONGITUDE_LATITUDE

_POINTS_PER_SIDE = 32
_MARGIN = 4  # Pixels, for the interpolation at the edge.


def window_of(area: str, picture: Picture) -> Region:
    """The smallest that holds all that a picture has of an area, which is given as WKT."""
    import shapely
    from rasterio.warp import transform

    place, (rows, cols) = picture.place, picture.pages[0].shape
    if not (place and (footprint := footprint_of(place, (rows, cols)))):
        raise InputError("it has no place on the globe, which --area needs")

    def in_pixels(east: np.ndarray, north: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        east, north = np.array(transform(LONGITUDE_LATITUDE, place.crs, east, north))
        return place.from_ground(east, north, place.height or 0)

    # Far from the picture, its projection or its sensor model means nothing.
    step = math.sqrt(footprint.area) / _POINTS_PER_SIDE
    near = (shapely.from_wkt(area) & footprint.buffer(step)).segmentize(step)
    if near.area:
        near = shapely.make_valid(shapely.transform(near, in_pixels, interleaved=False))
    if not (inside := near & shapely.box(0, 0, cols, rows)).area:
        raise InputError("its pixels do not reach --area")
    left, top, right, bottom = inside.bounds
    return np.s_[math.floor(top) : math.ceil(bottom), math.floor(left) : math.ceil(right)]


def part_under(shape: Shape, source: Source, to_source: Affine) -> tuple[Source, Affine]:
    """What a grid needs of a source, and the transform to that part's pixels."""
    x, y = to_source(np.array([0.0, shape[1]]), np.array([[0.0], [shape[0]]]))
    rows, cols = (
        slice(max(math.floor(at.min()) - _MARGIN, 0), min(math.ceil(at.max()) + _MARGIN, size))
        for at, size in zip((y, x), source.shape, strict=True)
    )
    shift = Affine(c=cols.start, f=rows.start)
    return _shifted(source, shape_of((rows, cols)), shift), shift.inverse() @ to_source


def _shifted(source: Source, shape: Shape, shift: Affine) -> Source:
    """Band by band, since a method may want each on the grid that it was stored on."""
    if isinstance(source, Stacked):
        parts = map(unplaced, source.parts)
        return Stacked([placed(part, shape, to_part @ shift) for part, to_part in parts])
    return placed(source, shape, shift)
