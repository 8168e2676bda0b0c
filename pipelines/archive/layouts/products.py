"""Recognise satellite products by their names, and know which bands serve which role."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache

from pipelines.archive.layouts.bands import band_of, find_band
from pipelines.archive.layouts.vendor_names import VENDOR_SHAPE, vendor_name
from pipelines.archive.names.stamps import SECOND, stamps_in
from pipelines.archive.names.vocabulary import POLARISATIONS, PRODUCT_EXTRAS
from pipelines.archive.names.words import shape_of, words


@dataclass(frozen=True)
class Product:
    """A kind of satellite product.

    Attributes:
        sensor: Its name in `[sensors."NAME"]` tables, and in the column `sensor`.
        colours: The bands that hold red, green and blue, by those names.
        needs: Role -> the bands that make it, all of them.
        takes: Role -> the bands that make it, as many of them as are there.
        lacks: Role -> why this kind of product can never fill it.
        fill: The value of pixels outside the swath, which its files do not tag.
    """

    sensor: str | None = None
    colours: Mapping[str, str] = field(default_factory=dict)
    needs: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    takes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    lacks: Mapping[str, str] = field(default_factory=dict)
    fill: float | None = None


RGB = ("red", "green", "blue")


def _landsat(number: int, level: int) -> Product:
    rgb, thermal = _OLI if number >= 8 else _TM
    no_pan = _LEVEL_2 if level == 2 else "Landsat 4 and 5 have no pan band" if number < 7 else None
    return Product(
        sensor=f"landsat-{number}",
        colours=dict(zip(RGB, rgb, strict=True)),
        needs={"pan": ("B8",), "infrared": (thermal,)}
        | dict.fromkeys(("multispectral", "visible", "optical"), rgb),
        lacks={"pan": no_pan} if no_pan else {},
        fill=0.0,
    )


_OLI, _TM = (("B4", "B3", "B2"), "B10"), (("B3", "B2", "B1"), "B6")
_LEVEL_2 = "Landsat Level-2 has no pan band: use the Level-1 product of this acquisition"
_LANDSAT_ID = r"_\d{6}_\d{8}_\d{8}_\d\d_(?:RT|T\d)"

SENTINEL_1 = Product("sentinel-1", takes={"sar": POLARISATIONS})
SENTINEL_2 = Product(
    "sentinel-2",
    colours={"red": "B4", "green": "B3", "blue": "B2"},
    needs={"infrared": ("B8",), "visible": RGB, "optical": RGB},
    takes={
        "pan": ("B2", "B3", "B4", "B8"),
        "multispectral": ("B5", "B6", "B7", "B8A", "B11", "B12"),
    },
    fill=0.0,
)

_NAMES = (
    *(
        (rf"L[CEOT]0{number}_L{level}[A-Z]{{2}}{_LANDSAT_ID}", _landsat(number, level))
        for number in (4, 5, 7, 8, 9)
        for level in (1, 2)
    ),
    (r"\d{8}_\d{6}_(?:\d\d?_)?[0-9a-f]{4}_[13]B_AnalyticMS", Product("planetscope")),
    (r"S1[A-D][_-](?:IW|EW|WV|S\d)\d?[_-]", SENTINEL_1),
    (r"S2[A-D]_(?:MSIL|OPER_|T?\d\d?[A-Z]{3}_\d{8})", SENTINEL_2),  # a SAFE or COG folder
    (r"T\d\d[A-Z]{3}_\d{8}T\d{6}", SENTINEL_2),  # a file from a SAFE folder
    (r"\d{8}T\d{6}_\d{8}T\d{6}_T\d\d[A-Z]{3}", SENTINEL_2),  # Earth Engine, and so SSL4EO
    (r"\d\d?/[A-Z]/[A-Z]{2}/\d{4}/\d\d?/\d\d?/\d+/", SENTINEL_2),  # AWS tiles
    (r"(?<![^/])B(?:0\d|1[0-2]|8A)\.jp2", SENTINEL_2),  # a file from AWS tiles
)
_ANY_NAME = re.compile(
    "(?<![A-Z0-9])(?:{})".format("|".join(f"({name})" for name, _ in _NAMES)), re.IGNORECASE
)
PRODUCT_SHAPE = re.compile(
    r"_0{8}T0{6}|0{8}T0{6}_|_0{8}_|/0{4}/00?/00?/0+/|_0B_AnalyticMS", re.IGNORECASE
)
"""A quick test, on a path whose digits are all 0."""

_PHOTOGRAPHS = (".png", ".jpg", ".JPG", ".mp4")
_DATED_FOLDERS = re.compile(r"/[A-Z]{2}/(\d{4})/(\d\d?)/(\d\d?)/\d+/")
_BGRN = ("blue", "green", "red", "nir")
_STACKED_BANDS = {
    "maxar": (RGB, _BGRN, ("coastal", "blue", "green", "yellow", "red", "rededge", "nir", "nir2")),
    "planetscope": (
        _BGRN,
        ("coastal", "blue", "green_i", "green", "yellow", "red", "rededge", "nir"),
    ),
    "skysat": (_BGRN,),
    **dict.fromkeys(("pleiades", "spot"), (RGB, (*RGB, "nir"))),
}


def sensor_of(key: str) -> str | None:
    """The satellite that a file's path says it is from: `landsat-9`, `sentinel-2` or `maxar`."""
    if key.endswith(_PHOTOGRAPHS) or not _may_name_a_product(shape_of(key)):
        return None
    named = vendor_name(key) or product_of(key)
    return named.sensor if named else None


@lru_cache(maxsize=4096)
def _may_name_a_product(shape: str) -> bool:
    return bool(PRODUCT_SHAPE.search(shape) or VENDOR_SHAPE.search(shape) or find_band(shape))


def product_for(sensor: str | None) -> Product | None:
    return next((product for _, product in _NAMES if product.sensor == sensor), None)


def band_names_of(key: str, count: int) -> list[tuple[str, str]]:
    """Each band's name and its common name, if the path tells them for a file of `count` bands."""
    sensor = sensor_of(key)
    if count == 1 and (product := product_for(sensor)) and (band := band_of(key)):
        return [(band, next((c for c, own in product.colours.items() if own == band), band))]
    orders = (order for order in _STACKED_BANDS.get(sensor or "", ()) if len(order) == count)
    return [(name, name) for name in next(orders, ())]


def time_in_name(key: str) -> datetime | None:
    """When a product was taken, in UTC. Some names give only the day."""
    if not sensor_of(key):
        return None
    if named := vendor_name(key):
        return named.taken_at
    if day := _DATED_FOLDERS.search(key):
        key = "{}{:0>2}{:0>2}".format(*day.groups())
    stamp = next(stamps_in(key, product_start(key) or 0), None)
    return stamp and datetime.fromtimestamp(stamp.time / SECOND, UTC).replace(tzinfo=None)


def product_of(key: str) -> Product | None:
    """The product that is named nearest to the end of `key`."""
    named = [match.lastindex for match in _ANY_NAME.finditer(key) if match.lastindex]
    return _NAMES[named[-1] - 1][1] if named else None


def product_start(key: str) -> int | None:
    """Where the first part of `key` that names a product begins."""
    match = _ANY_NAME.search(key)
    return key.rfind("/", 0, match.start()) + 1 if match else None


def is_extra(path: str) -> bool:
    """Whether a product's file is a mask, an angle, a preview or the like."""
    folder, _, name = path.rpartition("/")
    beside = folder.rpartition("/")[2].lower()
    return beside in ("qi", "qi_data", "preview") or not PRODUCT_EXTRAS.isdisjoint(words(name))


def product_nodata(key: str) -> float | None:
    """The fill value that a known product's band file uses without tagging it.

    `key` is a file's name, a path or a URL.
    """
    if "://" in key:
        key = key.partition("?")[0]
    product = product_of(key)
    if product is SENTINEL_1 and "measurement/" in key:  # As delivered, and not yet in dB.
        return 0.0
    return product.fill if product and band_of(key) and not is_extra(key) else None
