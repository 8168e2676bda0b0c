"""The outline of an image on the globe."""

from typing import Any

import numpy as np

from fusion.engine.tiles import Shape
from pipelines.formats.picture import Place
from pipelines.formats.sensor_models import LONGITUDE_LATITUDE

_POINTS_PER_SIDE = 4
_DEGREES = 1e-7  # About a centimetre.


def footprint_of(place: Place | None, shape: Shape) -> Any:
    """A shapely geometry in longitude and latitude, cut at 180 degrees. None if it has no place."""
    if not (place and place.crs):
        return None
    import shapely
    from rasterio.warp import transform
    from shapely.affinity import translate

    edge = shapely.box(0, 0, *shape[::-1]).exterior.segmentize(max(shape) / _POINTS_PER_SIDE)
    try:
        x, y = shapely.get_coordinates(edge).T
        ground = place.to_ground(x, y, place.height or 0)
        east, north = np.array(transform(place.crs, LONGITUDE_LATITUDE, *ground))
    except Exception:  # GDAL's own classes, as for a site's local grid or another planet's.
        return None
    if not (np.isfinite(east).all() and np.abs(north).max() <= 90):
        return None
    east = np.unwrap(east, period=360)
    if abs(east[-1] - east[0]) > 180:  # It runs round a pole.
        pole = np.copysign(90, north[0])
        east, north = np.r_[east, east[-1], east[0]], np.r_[north, pole, pole]
    outline, world = shapely.Polygon(np.c_[east, north]).buffer(0), shapely.box(-180, -90, 180, 90)
    parts = (translate(outline, turn) & world for turn in (-360, 0, 360))
    whole = shapely.union_all([part for part in parts if part.area], grid_size=_DEGREES)
    return shapely.orient_polygons(whole) if whole.area else None
