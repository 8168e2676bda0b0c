"""USGS's Landsat 4 to 9, in Collections 1 and 2: a file for each band, and an MTL."""

import re

from pipelines.formats.picture import Band, Description
from pipelines.formats.raster.cloud_masks import Code, any_bit
from pipelines.readers.interface import RGB, FileInfo, Product, Reader
from pipelines.readers.metadata import RADIANCE, REFLECTANCE, number_of, parsed, text_of, time_of
from pipelines.spec import CLOUDS, METADATA, Part

_OLI, _TM = (("B4", "B3", "B2"), "B10"), (("B3", "B2", "B1"), "B6")
_LEVEL_2 = "Landsat Level-2 has no pan band: use the Level-1 product of this acquisition"
_ID = r"_\d{6}_\d{8}_\d{8}_\d\d_(?:RT|T\d)"
_BAND = re.compile(r"_(?:S[RT]_)?B\d+(?:_VCID_\d)?(\.\w+)$", re.IGNORECASE)


def _product(number: int, level: int) -> Product:
    rgb, thermal = _OLI if number >= 8 else _TM
    no_pan = _LEVEL_2 if level == 2 else "Landsat 4 and 5 have no pan band" if number < 7 else None
    return Product(
        sensor=f"landsat-{number}",
        colours=dict(zip(RGB, rgb, strict=True)),
        needs={"pan": ("B8",), "infrared": (thermal,)}
        | dict.fromkeys(("multispectral", "visible", "optical"), rgb),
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
    extras = "bqa gm saa sza vaa vza atran cdist drad emis emsd trad urad opacity"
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
        taken_at = time_of(root, "DATE_ACQUIRED", "SCENE_CENTER_TIME")
        for quantity, names, unit in (
            ("TEMPERATURE", [f"ST_B{number}"], "K"),
            ("REFLECTANCE", [number], REFLECTANCE),
            ("RADIANCE", [number, f"{number}_VCID_1"], RADIANCE),
        ):
            scales, offsets = ([f"{quantity}_{t}_BAND_{n}" for n in names] for t in ("MULT", "ADD"))
            if text_of(root, *scales):
                scale, offset = number_of(root, *scales), number_of(root, *offsets)
                return Description((Band(scale=scale, offset=offset, unit=unit),), None, taken_at)
        return Description(taken_at=taken_at)
