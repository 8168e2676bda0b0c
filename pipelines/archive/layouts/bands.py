"""Choose among files by the names of their bands."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from fusion.errors import unknown_name
from pipelines.archive.draft import rivalry
from pipelines.readers.bands import band_name

# Role -> the bands that the user asked for, in order.
BandRequest = Mapping[str, Sequence[str]]
NO_REQUEST: BandRequest = MappingProxyType({})


class Choice(NamedTuple):
    """The files of one role, in order, and what keeps them from being used, if anything."""

    keys: tuple[str, ...]
    fault: str | None = None


def checked_request(bands: BandRequest, roles: Sequence[str]) -> BandRequest:
    """Respell the user's bands, and refuse a role that the task does not have."""
    for role in bands:
        if role not in roles:
            raise unknown_name("--bands role", role, roles)
    return {role: [band_name(band) for band in names] for role, names in bands.items() if names}


class BandRequests(NamedTuple):
    """What was asked of every sensor, and what of some by their names."""

    usual: BandRequest = NO_REQUEST
    by_sensor: Mapping[str, BandRequest] = MappingProxyType({})

    def checked(self, roles: Sequence[str]) -> "BandRequests":
        own = {sensor: checked_request(bands, roles) for sensor, bands in self.by_sensor.items()}
        return BandRequests(checked_request(self.usual, roles), own)

    def of(self, sensor: str | None) -> BandRequest:
        return {**self.usual, **self.by_sensor.get(sensor or "", {})}


def choose_bands(role: str, wanted: Sequence[str], files: Mapping[str, Sequence[str]]) -> Choice:
    """Take one file for each of the `wanted` bands from `files`, which lists them by band."""
    keys = tuple(key for band in wanted for key in files.get(band, ()))
    if missing := [band for band in wanted if band not in files]:
        return Choice(keys, f"its scene lacks {', '.join(missing)} for {role}")
    for band in wanted:
        if len(files[band]) > 1:
            return Choice(keys, rivalry(f"band {band}", files[band]))
    return Choice(keys)
