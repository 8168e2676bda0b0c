"""Recognise satellite products by their names, and know which bands serve which role."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from pipelines.archive.pairing.bands import band_of
from pipelines.archive.pairing.names import words
from pipelines.archive.pairing.vocabulary import POLARISATIONS, PRODUCT_EXTRAS


@dataclass(frozen=True)
class Product:
    """A kind of satellite product.

    Attributes:
        colours: The bands that hold red, green and blue, by those names.
        needs: Role -> the bands that make it, all of them.
        takes: Role -> the bands that make it, as many of them as are there.
        lacks: Role -> why this kind of product can never fill it.
        fill: The value of pixels outside the swath, which its files do not tag.
    """

    colours: Mapping[str, str] = field(default_factory=dict)
    needs: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    takes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    lacks: Mapping[str, str] = field(default_factory=dict)
    fill: float | None = None


RGB = ("red", "green", "blue")


def _landsat(rgb: tuple[str, str, str], thermal: str, no_pan: str | None = None) -> Product:
    return Product(
        colours=dict(zip(RGB, rgb, strict=True)),
        needs={"pan": ("B8",), "infrared": (thermal,)}
        | dict.fromkeys(("multispectral", "visible", "optical"), rgb),
        lacks={"pan": no_pan} if no_pan else {},
        fill=0.0,
    )


_OLI, _TM = (("B4", "B3", "B2"), "B10"), (("B3", "B2", "B1"), "B6")
_LEVEL_2 = "Landsat Level-2 has no pan band: use the Level-1 product of this acquisition"
_LANDSAT_ID = r"_\d{6}_\d{8}_\d{8}_\d\d_(?:RT|T\d)"

SENTINEL_1 = Product(takes={"sar": POLARISATIONS})
SENTINEL_2 = Product(
    colours={"red": "B4", "green": "B3", "blue": "B2"},
    needs={"infrared": ("B8",), "visible": RGB, "optical": RGB},
    takes={
        "pan": ("B2", "B3", "B4", "B8"),
        "multispectral": ("B5", "B6", "B7", "B8A", "B11", "B12"),
    },
    fill=0.0,
)

_NAMES = (
    (rf"L[COT]0[89]_L1[A-Z]{{2}}{_LANDSAT_ID}", _landsat(*_OLI)),
    (rf"L[COT]0[89]_L2[A-Z]{{2}}{_LANDSAT_ID}", _landsat(*_OLI, _LEVEL_2)),
    (rf"LE07_L1[A-Z]{{2}}{_LANDSAT_ID}", _landsat(*_TM)),
    (rf"LT0[45]_L1[A-Z]{{2}}{_LANDSAT_ID}", _landsat(*_TM, "Landsat 4 and 5 have no pan band")),
    (rf"L[ET]0[457]_L2[A-Z]{{2}}{_LANDSAT_ID}", _landsat(*_TM, _LEVEL_2)),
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
    return product.fill if product and band_of(key) and not is_extra(key) else None
