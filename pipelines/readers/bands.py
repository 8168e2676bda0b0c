"""How makers name a band in a file's name."""

import re
from collections.abc import Iterable, Sequence

from pipelines.words import natural_order

# Bands that go by a name, in their default order.
COLOUR_BANDS = ("red", "green", "blue", "nir", "coastal", "yellow", "rededge", "nir1", "nir2")
POLARISATIONS = ("VV", "VH", "HH", "HV")

# Sentinel-2 Level-2A repeats its bands at several pixel sizes.
PIXEL_SIZE_FOLDER = re.compile(r"(?<![^/])R[126]0m/")
_PIXEL_SIZE = re.compile(r"(?<![^/])R([126]0)m/|_([126]0)m\.")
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


def finest(same_band: Sequence[str]) -> list[str]:
    def pixel_size(key: str) -> int:
        found = _PIXEL_SIZE.search(key)
        return int(found[1] or found[2]) if found else 0

    least = min(map(pixel_size, same_band))
    return [key for key in same_band if pixel_size(key) == least]
