"""Where the terrain's heights are, and what they are measured from."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import PlainSerializer, PlainValidator

from pipelines.storage import Store

if TYPE_CHECKING:
    from pipelines.formats.raster.terrain import Terrain

ELLIPSOID = "ellipsoid"


@dataclass(frozen=True)
class Dem:
    """Its stores may hold secrets. Only their URLs are stored."""

    file: Store
    geoid: Store | None = None
    is_ellipsoidal: bool = False
    """With neither of these, its CRS must tell."""

    @property
    def versions(self) -> list[str | bool]:
        files = filter(None, (self.file, self.geoid))
        return [*(file.stat().version for file in files), self.is_ellipsoidal]

    def open(self) -> "Terrain":
        from pipelines.formats.raster.terrain import Terrain  # GDAL is slow to import.

        return Terrain(self.file, self.geoid, is_ellipsoidal=self.is_ellipsoidal)

    def reached_from(self, store: Store) -> Self:
        """For one that was stored, and so has lost its storage options."""
        geoid = self.geoid and store.reaching(self.geoid.url)
        return type(self)(store.reaching(self.file.url), geoid, self.is_ellipsoidal)


def _as_stored(dem: Dem) -> dict[str, Any]:
    return vars(dem) | {"file": dem.file.url, "geoid": dem.geoid and dem.geoid.url}


def _from_stored(stored: dict[str, Any]) -> Dem:
    geoid = stored["geoid"] and Store.at(stored["geoid"])
    return Dem(Store.at(stored["file"]), geoid, stored["is_ellipsoidal"])


StoredDem = Annotated[Dem, PlainValidator(_from_stored), PlainSerializer(_as_stored)]
