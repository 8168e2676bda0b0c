"""Read band names, and choose among files by them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from fusion.errors import unknown_name
from pipelines.archive.draft import rivalry
from pipelines.archive.names.vocabulary import COLOUR_BANDS, POLARISATIONS
from pipelines.archive.names.words import natural_order

# Role -> the bands that the user asked for, in order.
BandRequest = Mapping[str, Sequence[str]]
NO_REQUEST: BandRequest = MappingProxyType({})

# Landsat adds a prefix at Level-2 and a gain to its thermal band; Sentinel-2 adds a pixel size.
_CODE = re.compile(
    rf"""(?<![a-z0-9]) (?:s[rt]_)?
    (?P<band> b(?:and_?)? (?:\da|\d\d?) (?:_vcid_\d)? | {"|".join(POLARISATIONS)} )
    (?:_\d0m)? (?![a-z0-9])""",
    re.IGNORECASE | re.VERBOSE,
)
_COLOUR = re.compile(rf"(?<![a-z0-9])(?P<band>{'|'.join(COLOUR_BANDS)})$", re.IGNORECASE)
_NUMBERED = re.compile(r"(?:B|BAND_?)?0*([0-9]+A?(?:_VCID_2)?)(?:_VCID_1)?")
_PLACE = {band: place for place, band in enumerate((*COLOUR_BANDS, *POLARISATIONS))}


class Choice(NamedTuple):
    """The files of one role, in order, and what keeps them from being used, if anything."""

    keys: tuple[str, ...]
    fault: str | None = None


def band_of(key: str) -> str | None:
    """The band that a file's name says it holds: `B4` (also for `B04`), `B8A`, `VV` or `red`."""
    name = key.rpartition("/")[2]
    word = find_band(name.rpartition(".")[0] or name)
    return band_name(word["band"]) if word else None


def find_band(path: str) -> re.Match[str] | None:
    """Find the band in the last part of a path that has no extension.

    A name with several (`x_VV_VH`) is that of a stacked file. A colour counts only as the last
    word, since it is often part of a place's name.
    """
    start = path.rfind("/") + 1
    codes = list(_CODE.finditer(path, start))
    return codes[0] if len(codes) == 1 else _COLOUR.search(path, start)


def band_name(text: str) -> str:
    """Give one spelling to `4`, `b4`, `B04` and `band4`."""
    text = text.strip().upper()
    if numbered := _NUMBERED.fullmatch(text):
        return f"B{numbered[1]}"
    return text if text in POLARISATIONS else text.lower()


def in_band_order(bands: Iterable[str]) -> list[str]:
    """Red, green and blue first, VV before VH, and numbers rising."""
    return sorted(bands, key=lambda band: (_PLACE.get(band, len(_PLACE)), natural_order(band)))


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
