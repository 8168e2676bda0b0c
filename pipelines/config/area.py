"""The option that gives a part of the globe."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BeforeValidator

from fusion.errors import SettingsError
from pipelines.config.flags import path_as_text
from pipelines.digests import digest_of

_NUMBERS = re.compile(r"[-+\d.,\se]*,[-+\d.,\se]*")
_MOST_POINTS = 1000


def is_box(text: str) -> bool:
    return bool(_NUMBERS.fullmatch(text))


def _as_text(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else path_as_text(value)


AreaText = Annotated[str, BeforeValidator(_as_text)]


@dataclass(frozen=True)
class Area:
    shape: Any
    """A shapely geometry in longitude and latitude."""

    @classmethod
    def parsed(cls, text: str, read: Callable[[str], bytes]) -> Self:
        import shapely  # It is slow to import.

        try:
            if is_box(text):
                parts = [shapely.box(*box) for box in _boxes(text)]
            else:
                parts = shapely.get_parts(shapely.from_geojson(read(text).decode("utf-8-sig")))
            shape = shapely.union_all([shapely.make_valid(part).buffer(0) for part in parts])
        except (ValueError, shapely.errors.ShapelyError):
            raise SettingsError(f"--area {text}: expected W,S,E,N, or a GeoJSON file") from None
        if not shape.area:
            raise SettingsError(f"--area {text}: it encloses nothing")
        if not shapely.box(-180, -90, 180, 90).covers(shape):
            raise SettingsError(f"--area {text}: it must be in degrees of longitude and latitude")
        return cls(shape.normalize())

    @cached_property
    def digest(self) -> str:
        return digest_of(self.shape.wkb_hex)[:8]

    @cached_property
    def outline(self) -> str:
        """As WKT. Every row keeps it, so an intricate one gives way to a plainer one around it."""
        import shapely

        if shapely.get_num_coordinates(self.shape) <= _MOST_POINTS:
            return self.shape.wkt
        slack = self.shape.length / _MOST_POINTS / 4
        return self.shape.simplify(slack).buffer(slack, join_style="mitre").wkt

    def touches(self, footprint: Any) -> bool:
        return self.shape.intersects(footprint) and not self.shape.touches(footprint)


def _boxes(text: str) -> list[tuple[float, float, float, float]]:
    """Two, if it crosses 180 degrees."""
    west, south, east, north = map(float, text.split(","))
    if not south < north:
        raise ValueError
    spans = [(west, east)] if west <= east else [(west, 180), (-180, east)]
    return [(left, south, right, north) for left, right in spans]
