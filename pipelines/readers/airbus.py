"""Airbus's orders, of Pléiades, Pléiades Neo and SPOT 6 and 7: `IMG_x_R1C1.JP2` and `DIM_x.XML`."""

import re
from xml.etree.ElementTree import Element

from pipelines.formats.picture import Band, Description, named_band
from pipelines.formats.raster.sidecars import DIMAP_RPC, in_either_case
from pipelines.readers.interface import RGB, FileInfo, Product, Reader, spectrum, untiled
from pipelines.readers.metadata import (
    RADIANCE,
    REFLECTANCE,
    number_of,
    parsed,
    percent_of,
    text_of,
    time_of,
)
from pipelines.spec import CLOUDS, METADATA, Part

_BANDS = {"P": "pan", "B0": "blue", "B1": "green", "B2": "red", "B3": "nir"}
_BANDS |= {"PAN": "pan", "DB": "coastal", "B": "blue", "G": "green", "R": "red"}
_BANDS |= {"RE": "rededge", "NIR": "nir"}
_CHANNELS = {"RED": "B2", "GREEN": "B1", "BLUE": "B0", "ALPHA": "B3"}
_STACKS = (RGB, (*RGB, "nir"))
_PLEIADES = Product("pleiades", spectrum(blue=0.49, green=0.56, red=0.65, nir=0.84), stacks=_STACKS)
_SPOT = Product("spot", spectrum(blue=0.485, green=0.56, red=0.66, nir=0.825), stacks=_STACKS)
_NEO = Product(
    "pleiades-neo",
    spectrum(coastal=0.436, blue=0.483, green=0.562, red=0.655, rededge=0.724, nir=0.828),
    aliases={"deepblue": "coastal"},
    stacks=_STACKS,
)
_PIECES = ("_P", "_RGBN", "_RGB", "_NED")  # A Neo file holds four bands at most.
_PIECE = "|".join(_PIECES)
_NAME = re.compile(rf"(.*/|)(?:IMG|DIM)_([^/]+?)(?:{_PIECE})?")


class Airbus(Reader):
    shape = r"IMG_(?:PHR|PNEO|SPOT|S)0|LIBRARY/|(?:ICON|PREVIEW)_(?:PHR|PNEO|SPOT|S)0"
    names = {
        rf"(?<![^/])IMG_(?P<order>{satellites})_(?P<mark>(?:(?P<pan>P)|MS)_)(?P<time>\d{{14}})\d?_"
        r"(?P<level>[A-Z]{3})_(?P<number>[^/]+?)(?:_R\d+C\d+)?\.\w+$": product
        for satellites, product in {"PHR1[AB]": _PLEIADES, "SPOT[67]|S[67]": _SPOT}.items()
    } | {
        r"(?<![^/])IMG_(?P<order>PNEO\d)_(?P<time>\d{14})\d?(?P<mark>_(?:(?P<pan>PAN)|MS(?:-FS)?))_"
        rf"(?P<level>[A-Z]{{3}})_(?P<number>[^/]+?)(?P<piece>{_PIECE})(?:_R\d+C\d+)?\.\w+$": _NEO
    }
    pieces = _PIECES
    time_layout = "%Y%m%d%H%M%S"
    others = r"(?<![^/])(?:LIBRARY/(?:VOL_)?LOGO|(?:ICON|PREVIEW)_(?:PHR|PNEO|SPOT|S)\d[^/]+)\.JPG$"
    takes_renamed = True

    def companions(self, info: FileInfo) -> dict[str, list[str]]:
        """A DIM file that is given as the image is its own metadata."""
        if not (name := _NAME.fullmatch(untiled(info.key))):
            return {}
        folder, product = name.groups()
        dims, rpcs = (
            in_either_case(f"{folder}{kind}_{product}", ".xml") for kind in ("DIM", "RPC")
        )
        is_known = info.order or info.key in dims
        masks = [f"{folder}MASKS/CLD_{product}{end}.GML" for end in ("_MSK", "")]
        return {METADATA: dims if is_known else [], DIMAP_RPC: rpcs, CLOUDS: masks}

    def describe(self, part: Part, metadata: bytes) -> Description:
        root = parsed(metadata)
        special = {
            text_of(value, "SPECIAL_VALUE_TEXT"): number_of(value, "SPECIAL_VALUE_COUNT")
            for value in root.iter("Special_Value")
        }
        return Description(
            _bands(root, part.key.rpartition("/")[2]),
            special.get("NODATA"),
            time_of(root, "IMAGING_DATE", "IMAGING_TIME"),
            cloud_percent=percent_of(root, "CLOUD_COVERAGE"),
        )

    def presume(self, part: Part) -> Description:
        is_ned = untiled(part.key).upper().endswith("_NED")
        return Description(tuple(map(named_band, ("nir", "rededge", "coastal"))) if is_ned else ())


def _bands(root: Element, file: str) -> tuple[Band, ...]:
    processing = text_of(root, "RADIOMETRIC_PROCESSING") or "BASIC"
    tag = "Band_Reflectance" if processing == "REFLECTANCE" else "Band_Radiance"
    unit = REFLECTANCE if processing == "REFLECTANCE" else RADIANCE
    measured = {text_of(group, "BAND_ID") or "": group for group in root.iter(tag)}
    bands = []
    for name in _indexed(root, file) or _displayed(root, list(measured)):
        bands.append(named_band(_BANDS.get(name, name)))
        if name in measured and processing in ("BASIC", "LINEAR_STRETCH", "REFLECTANCE"):
            gain, bias = (number_of(measured[name], term) for term in ("GAIN", "BIAS"))
            bands[-1] = bands[-1]._replace(scale=1 / gain, offset=bias, unit=unit)
    return tuple(bands)


def _indexed(root: Element, file: str) -> list[str]:
    """Neo's documents list the bands of each file. The document itself stands for them all."""
    groups = list(root.iter("Data_Files"))
    own = [g for g in groups if any(path.get("href") == file for path in g.iter("DATA_FILE_PATH"))]
    indices = (index for group in own or groups for index in group.iter("Raster_Index"))
    return [text_of(index, "BAND_ID") or "" for index in indices]


def _displayed(root: Element, measured: list[str]) -> list[str]:
    """The other satellites' files hold their bands in the order of display."""
    order = [text_of(root, f"{name}_CHANNEL") or usual for name, usual in _CHANNELS.items()]
    return ["P"] if "P" in (*measured, *order) else [n for n in order if n in (measured or order)]
