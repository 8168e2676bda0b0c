"""Where an image lies that is not on a map grid: by RPCs, or by control points."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from fusion.errors import InputError
from fusion.sources.resampling import Affine, Coordinates

LONGITUDE_LATITUDE = "EPSG:4326"
_GEOCENTRIC = "EPSG:4978"
MAX_CONTROL_POINTS = 2000  # The spline's cost grows with the cube of their number.


class SensorModel(ABC):
    """Pixels are (x, y), with the outer corner of the first at (0, 0). Heights are in metres."""

    crs: Any
    height: float | None = None
    """Of the ground, where the model needs one and there is no terrain model to ask."""

    @property
    @abstractmethod
    def profile(self) -> dict[str, Any]:
        """What makes rasterio store it in a file."""

    @abstractmethod
    def moved(self, to_old: Affine) -> Self:
        """For a grid that is shifted or scaled: `to_old` leads from its pixels to the present."""

    @property
    @abstractmethod
    def _transformer(self) -> Any: ...

    def enlarged(self, scale: int) -> Self:
        return self.moved(Affine(a=1 / scale, e=1 / scale))

    def to_ground(self, x: Coordinates, y: Coordinates, height: float) -> Any:
        return self._transformer.xy(y, x, np.full(len(x), height), offset="ul")

    def from_ground(self, east: Coordinates, north: Coordinates, height: float) -> Any:
        return self._transformer.rowcol(east, north, np.full(len(east), height), np.positive)[::-1]


@dataclass
class Rpcs(SensorModel):
    """Rational polynomial coefficients, which lead from a place and its height to a pixel."""

    rpcs: Any

    def __post_init__(self) -> None:
        self.crs, self.height = LONGITUDE_LATITUDE, self.rpcs.height_off

    @property
    def profile(self) -> dict[str, Any]:
        return {"rpcs": self.rpcs}

    def moved(self, to_old: Affine) -> Self:
        terms = self.rpcs.to_dict()
        for axis, size, start in (("samp", to_old.a, to_old.c), ("line", to_old.e, to_old.f)):
            # RPCs count from the centre of the first pixel.
            terms[f"{axis}_off"] = (terms[f"{axis}_off"] - (start + size / 2 - 0.5)) / size
            terms[f"{axis}_scale"] /= size
        return type(self)(type(self.rpcs)(**terms))

    @cached_property
    def _transformer(self) -> Any:
        from rasterio.transform import RPCTransformer

        return RPCTransformer(self.rpcs, RPC_PIXEL_ERROR_THRESHOLD=1e-3, RPC_MAX_ITERATIONS=50)


@dataclass
class ControlPoints(SensorModel):
    """Pixels whose places are known, with a thin-plate spline through them."""

    points: list[Any]
    crs: Any

    def __post_init__(self) -> None:
        if not (self.crs and 3 <= len(self.points) <= MAX_CONTROL_POINTS):
            raise InputError(
                f"it is located by {len(self.points)} control points, where 3 to "
                f"{MAX_CONTROL_POINTS} and a CRS are needed: project it first, as with gdalwarp"
            )

    @property
    def profile(self) -> dict[str, Any]:
        return {"gcps": self.points, "crs": self.crs}

    def moved(self, to_old: Affine) -> Self:
        to_new = to_old.inverse()
        points = [type(p)(*to_new(p.col, p.row)[::-1], p.x, p.y, p.z) for p in self.points]
        return replace(self, points=points)

    def from_ground(self, east: Coordinates, north: Coordinates, height: float) -> Any:
        return super().from_ground(self._nearby(np.asarray(east)), north, height)

    def _nearby(self, east: Any) -> Any:
        """Longitudes that run on past 180 degrees, so that the spline has no jump there."""
        turns = np.round((east - self.points[0].x) / 360)
        return east - 360 * turns if self.crs.is_geographic else east

    @cached_property
    def _transformer(self) -> Any:
        from rasterio.transform import GCPTransformer

        points = [type(p)(p.row, p.col, self._nearby(p.x), p.y, p.z) for p in self.points]
        return GCPTransformer(points, tps=True)


class Incidence(NamedTuple):
    """The angles, in degrees from the vertical, at which a radar's beam meets the ground."""

    angles: Any
    places: Any = None
    """Their longitudes and latitudes. Without them, they lie evenly across the image."""


@dataclass
class SideLooking(ControlPoints):
    """A radar image whose columns count ground range, and whose points lie at one `height`.

    What stands `h` higher appears `h / tan(incidence)` nearer to the satellite's track.
    """

    leans: Any
    """At each point, that in columns for each metre."""
    height: float = 0.0

    @classmethod
    def of(cls, model: ControlPoints, incidence: Incidence, cols: int) -> Self:
        """From control points that each lie at the height of their own ground."""
        from rasterio.warp import transform

        x, y, z = np.transpose([(p.col, p.row, p.z or 0) for p in model.points])
        at = np.linspace(0, cols, len(incidence.angles))
        if incidence.places is not None:
            east, north = np.array(transform(LONGITUDE_LATITUDE, model.crs, *incidence.places))
            at = model.from_ground(east, north, 0)[0]
        ends = model.to_ground(np.array([x.min(), x.max()]), np.full(2, y.mean()), 0)
        metres = math.dist(*np.transpose(transform(model.crs, _GEOCENTRIC, *ends, [0, 0])))
        leans = np.ptp(x) / metres / np.tan(np.radians(_curve(at, incidence.angles)(x)))
        levelled = zip(model.points, x + leans * (z - z.mean()), strict=True)
        points = [type(p)(p.row, col, p.x, p.y, z.mean()) for p, col in levelled]
        return cls(points, model.crs, leans=leans, height=z.mean())

    def moved(self, to_old: Affine) -> Self:
        return replace(super().moved(to_old), leans=self.leans / to_old.a)

    def to_ground(self, x: Coordinates, y: Coordinates, height: float) -> Any:
        return super().to_ground(x + self._lean(x) * (height - self.height), y, height)

    def from_ground(self, east: Coordinates, north: Coordinates, height: float) -> Any:
        x, y = super().from_ground(east, north, height)
        return x - self._lean(x) * (height - self.height), y

    @cached_property
    def _lean(self) -> Any:
        return _curve(np.array([p.col for p in self.points]), self.leans)


def _curve(cols: Coordinates, values: Coordinates) -> Any:
    """A cubic, or less where there are few columns; level beyond them."""
    places = np.unique(np.rint(8 * (cols - cols.min()) / np.ptp(cols)))
    fit = np.polynomial.Polynomial.fit(cols, values, min(len(places) - 1, 3))
    return lambda x: fit(np.clip(x, cols.min(), cols.max()))


def sensor_model_of(raster: Any) -> SensorModel | None:
    """Beside a map grid, RPCs are worth keeping, and control points say nothing more."""
    if raster.rpcs:
        return Rpcs(raster.rpcs)
    return ControlPoints(*raster.gcps) if raster.transform.is_identity and raster.gcps[0] else None
