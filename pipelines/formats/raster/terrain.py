"""The height of the ground above the ellipsoid, from a DEM."""

import math
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import rasterio
from rasterio.warp import transform
from scipy.ndimage import map_coordinates

from fusion._support.arrays import Mask
from fusion.errors import InputError, SettingsError
from fusion.sources.resampling import Affine, Coordinates
from pipelines.errors import StorageError
from pipelines.formats.gdal import gdal
from pipelines.storage import File, LocalStore, Store

_WITH_HEIGHTS = "EPSG:4979"  # Longitude, latitude, and metres above the ellipsoid.
_MOST_PIXELS_READ = 2048**2
_WITH_SIDECARS = {"GDAL_PAM_ENABLED": True, "GDAL_DISABLE_READDIR_ON_OPEN": True}
_CURE = "say --dem-heights ellipsoid, or --dem-heights FILE for a raster of the geoid's heights"


class HeightRaster:
    """The user names it, and no file of the archive does. So any of GDAL's drivers may open it."""

    def __init__(self, store: Store) -> None:
        self.name, self._store = store.url, store
        with self._reading():
            if isinstance(store, LocalStore):
                self._raster = rasterio.open(store.url)
            else:
                self._raster = rasterio.open(posixpath.basename(store.url), opener=self._open)
            self.crs, self._grid = self._raster.crs, Affine(*self._raster.transform[:6])
        if not self.crs or self._grid.is_identity:
            raise SettingsError(f"{self.name} has no map grid, or no CRS")
        self.centre = self._grid(*np.array(self._raster.shape[::-1])[:, None] / 2)

    def pixels_at(self, crs: Any, east: Coordinates, north: Coordinates) -> Any:
        east, north = np.array(transform(crs, self.crs, east, north))
        if self.crs.is_geographic:  # Some count longitudes from 0 to 360.
            east = east - 360 * np.round((east - self.centre[0]) / 360)
        return self._grid.inverse()(east, north)

    def heights(self, x: Coordinates, y: Coordinates) -> tuple[Coordinates, Mask]:
        """Bilinear, as in gdalwarp, and where it has them. Beyond its edge, they are the edge's."""
        rows, cols = self._raster.shape
        places = np.stack([(y - 0.5).clip(0, rows - 1), (x - 0.5).clip(0, cols - 1)])
        heights = self._sampled(np.nan_to_num(places).reshape(2, -1)).reshape(x.shape)
        return heights, (x >= 0) & (x <= cols) & (y >= 0) & (y <= rows) & np.isfinite(heights)

    def _sampled(self, places: Coordinates) -> Coordinates:
        first, stop = places.min(axis=1).astype(int), np.ceil(places.max(axis=1)).astype(int) + 1
        if math.prod(stop - first) > _MOST_PIXELS_READ:
            along = places[np.argmax(stop - first)]
            is_before, heights = along < (along.min() + along.max()) / 2, np.empty(len(along))
            for half in (is_before, ~is_before):
                heights[half] = self._sampled(places[:, half])
            return heights
        raster, window = self._raster, tuple(zip(first.tolist(), stop.tolist(), strict=True))
        with self._reading():
            values = raster.read(1, window=window, masked=True, out_dtype=float).filled(np.nan)
            values = values * raster.scales[0] + raster.offsets[0]
        return map_coordinates(values, places - first[:, None], order=1, mode="nearest")

    def _open(self, path: str, mode: str = "rb") -> Any:
        """The file itself, or a tile or a sidecar that GDAL looks for beside it."""
        folder, name = posixpath.split(self.name)
        store = self._store if path == name else self._store.beside(f"{folder}/{path}")
        try:
            return File.at(store).open()
        except StorageError as error:
            raise FileNotFoundError(path) from error

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with gdal(GTIFF_REPORT_COMPD_CS=True, **_WITH_SIDECARS):
            try:
                yield
            except rasterio.errors.RasterioError:
                problem = "it is damaged, no raster, or names a file that is out of reach"
                raise StorageError(f"cannot read the heights of {self.name}: {problem}") from None


class Terrain:
    """A place's height is the DEM's at its pixel, plus the geoid's, which changes slowly."""

    def __init__(self, dem: Store, geoid: Store | None, *, is_ellipsoidal: bool) -> None:
        self._dem, self._geoid = HeightRaster(dem), geoid and HeightRaster(geoid)
        self.name, said = self._dem.name, self._dem.crs.to_dict(projjson=True)
        said = said.get("source_crs", said)
        *horizontal, last = (
            each.get("source_crs", each) for each in said.get("components", [said])
        )
        axes = last.get("coordinate_system", {}).get("axis", [])
        vertical: dict[str, Any] = next((axis for axis in axes if axis["direction"] == "up"), {})
        unit = vertical.get("unit")
        self._metres = unit["conversion_factor"] if isinstance(unit, dict) else 1.0
        self._asks_proj = bool(horizontal) and not (geoid or is_ellipsoidal)
        if not (vertical or geoid or is_ellipsoidal):
            raise SettingsError(
                f"the CRS of {self.name} does not say what its heights are measured from, and "
                f"most DEMs take a geoid: {_CURE}"
            )
        # Without the geoid's grid, PROJ leaves heights as they are.
        if self._asks_proj and not self._geoid_at(self._dem.crs, *self._dem.centre).any():
            raise SettingsError(
                f"{self.name} holds {last['name']}, and that geoid's grid is not installed: {_CURE}"
            )

    def locate(self, crs: Any, east: Coordinates, north: Coordinates) -> list[Coordinates]:
        """The DEM's x and y, and the geoid's height: all that may be interpolated."""
        return [*self._dem.pixels_at(crs, east, north), self._geoid_at(crs, east, north)]

    def heights(
        self, x: Coordinates, y: Coordinates, geoid: Coordinates, otherwise: float
    ) -> tuple[Coordinates, Mask]:
        """From what `locate` gives, with where the DEM has them."""
        heights, known = self._dem.heights(x, y)
        return np.nan_to_num(heights * self._metres + geoid, nan=otherwise), known

    def at(self, crs: Any, east: Coordinates, north: Coordinates, otherwise: float) -> Coordinates:
        """The best that can be told, also beyond the DEM."""
        x, y, geoid = self.locate(crs, east, north)
        return self.heights(x, y, geoid, otherwise)[0]

    def _geoid_at(self, crs: Any, east: Coordinates, north: Coordinates) -> Coordinates:
        if self._geoid:
            heights, known = self._geoid.heights(*self._geoid.pixels_at(crs, east, north))
            if not known.all():
                raise InputError(f"the geoid {self._geoid.name} does not cover the scene")
            return heights
        zeros = np.zeros(len(east))
        if not self._asks_proj:
            return zeros
        own = transform(crs, self._dem.crs, east, north)
        return np.array(transform(self._dem.crs, _WITH_HEIGHTS, *own, zeros)[2])
