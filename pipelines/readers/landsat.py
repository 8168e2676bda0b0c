"""USGS's Landsat 4 to 9, in Collections 1 and 2: a file for each band, and an MTL."""

import re

from pipelines.formats.picture import Band, Description
from pipelines.formats.raster.cloud_masks import Code, any_bit
from pipelines.readers.interface import RGB, FileInfo, Product, Reader, numbered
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

_OLI = numbered(
    B1=("coastal", 0.44),
    B2=("blue", 0.48),
    B3=("green", 0.56),
    B4=("red", 0.655),
    B5=("nir08", 0.865),
    B6=("swir16", 1.61),
    B7=("swir22", 2.2),
    B8=("pan", 0.59),
    B9=("cirrus", 1.37),
    B10=("lwir11", 10.9),
    B11=("lwir12", 12.0),
)
_TM = numbered(
    B1=("blue", 0.485),
    B2=("green", 0.56),
    B3=("red", 0.66),
    B4=("nir08", 0.835),
    B5=("swir16", 1.65),
    B6=("lwir", 11.45),
    B7=("swir22", 2.22),
    B8=("pan", 0.71),
)
_LEVEL_2 = "Landsat Level-2 has no pan band: use the Level-1 product of this acquisition"
_ID = r"_\d{6}_\d{8}_\d{8}_\d\d_(?:RT|T\d)"
_BAND = re.compile(r"_(?:S[RT]_)?B\d+(?:_VCID_\d)?(\.\w+)$", re.IGNORECASE)


def _product(number: int, level: int) -> Product:
    bands, nir, thermal = (_OLI, "B5", "B10") if number >= 8 else (_TM, "B4", "B6")
    no_pan = _LEVEL_2 if level == 2 else "Landsat 4 and 5 have no pan band" if number < 7 else None
    return Product(
        sensor=f"landsat-{number}",
        bands=bands,
        aliases={"nir": nir},
        needs={"pan": ("B8",), "infrared": (thermal,)}
        | dict.fromkeys(("multispectral", "visible", "optical"), RGB),
        takes={"multispectral": (nir,)},
        lacks={"pan": no_pan} if no_pan else {},
        fill=0.0,
        has_thermal=True,
    )


class Landsat(Reader):
    shape = r"L[CEOT]00_L0"
    names = {
        rf"L[CEOT]0{number}_L{level}[A-Z]{{2}}{_ID}": _product(number, level)
        for number in (4, 5, 7, 8, 9)
        for level in (1, 2)
    }
    extras = "bqa gm saa sza vaa vza atran cdist drad emis emsd trad urad opacity ver"
    codes = {
        "qa_pixel": Code(any_bit(0b1110), any_bit(1)),  # Cloud, cirrus, and the rim of a cloud.
        "bqa": Code(any_bit(0b10000), any_bit(1)),
    }
    stac_suffix = r"(?<=_T[12])_S[RT]"  # USGS gives one product two items.

    def companions(self, info: FileInfo) -> dict[str, list[str]]:
        if not (band := _BAND.search(info.key)):
            return {}
        product = info.key[: band.start()]
        return {
            METADATA: [product + end for end in ("_MTL.txt", "_MTL.xml", "_MTL.TXT")],
            CLOUDS: [product + end + band[1] for end in ("_QA_PIXEL", "_BQA")],
        }

    def describe(self, part: Part, metadata: bytes) -> Description:
        """A Level-2 file gives its own figures first, and then those of its Level-1 source."""
        root, number = parsed(metadata), (part.band or "").removeprefix("B")
        sun = text_of(root, "SUN_ELEVATION")
        said = Description(
            taken_at=time_of(root, "DATE_ACQUIRED", "SCENE_CENTER_TIME"),
            cloud_percent=percent_of(root, "CLOUD_COVER"),
            sun_elevation=float(sun) if sun else None,
        )
        for quantity, names, unit in (
            ("TEMPERATURE", [f"ST_B{number}"], "K"),
            ("REFLECTANCE", [number], REFLECTANCE),
            ("RADIANCE", [number, f"{number}_VCID_1"], RADIANCE),
        ):
            scales, offsets = ([f"{quantity}_{t}_BAND_{n}" for n in names] for t in ("MULT", "ADD"))
            if text_of(root, *scales):
                scale, offset = number_of(root, *scales), number_of(root, *offsets)
                return said._replace(bands=(Band(scale=scale, offset=offset, unit=unit),))
        return said
