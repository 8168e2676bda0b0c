"""Maxar's orders, of WorldView and GeoEye: a pan and a stack of bands, each with an IMD."""

import re
from xml.etree.ElementTree import Element

from pipelines.formats.picture import Band, Description, named_band
from pipelines.formats.raster.sidecars import ISD, RPB, in_either_case
from pipelines.readers.interface import BGRN, RGB, FileInfo, Product, Reader, spectrum, untiled
from pipelines.readers.metadata import (
    RADIANCE,
    REFLECTANCE,
    number_of,
    parsed,
    percent_of,
    text_of,
    time_of,
)
from pipelines.spec import METADATA, Part

_BANDS = {"C": "coastal", "B": "blue", "G": "green", "Y": "yellow", "R": "red", "RE": "rededge"}
_BANDS |= {"N": "nir", "N2": "nir2"}
_PRODUCT = Product(
    "maxar",
    bands=(
        *spectrum(coastal=0.425, blue=0.48, green=0.545, yellow=0.605, red=0.66, rededge=0.725),
        *spectrum(nir=0.833),
        Band("nir2", common_name="nir09", wavelength=0.95),
    ),
    aliases={"nir1": "nir"},
    stacks=(RGB, BGRN, tuple(_BANDS.values())),
)
# Those of the product are WorldView-2's and WorldView-3's.
_OTHER_WAVELENGTHS = {
    "GE01": {"R": 0.673, "N": 0.85},
    "WV04": {"R": 0.673, "N": 0.85},
    "QB02": {"B": 0.488, "G": 0.543, "R": 0.65, "N": 0.817},
}
_ORDER = re.compile(r"-[PM][123][A-Z]{2}-[^/]+_P\d{3}$")


class Maxar(Reader):
    shape = r"-[PM]0[A-Z]{2}[-_]|0_00_LAYOUT"
    names = {
        r"(?<![^/])(?P<time>\d\d[A-Z]{3}\d+)(?P<mark>-(?:(?P<pan>P)|M)(?P<level>[123][A-Z]{2}))"
        r"(?:_R\d+C\d+)?-(?P<order>[^/]+_P\d{3})\.\w+$": _PRODUCT
    }
    time_layout = "%y%b%d%H%M%S"
    others = r"(?:_P\d{3}-BROWSE|\d_\d\d_LAYOUT)\.JPG$"
    takes_renamed = True
    role_words = {"pan": "p1bs p2as p3ds p3dm", "multispectral": "m1bs m2as m3ds m3dm"}

    def companions(self, info: FileInfo) -> dict[str, list[str]]:
        """Tiles share those of their mosaic."""
        whole = untiled(info.key)
        return {
            METADATA: in_either_case(whole, ".imd", *[".xml"] * bool(info.order)),
            RPB: in_either_case(whole, ".rpb"),
            ISD: in_either_case(whole, ".xml") if _ORDER.search(whole) else [],
        }

    def describe(self, part: Part, metadata: bytes) -> Description:
        """An XML file holds the IMD, and then lists the bands again with their detectors."""
        root = next(parsed(metadata).iter("IMD"), parsed(metadata))
        wavelengths = _OTHER_WAVELENGTHS.get(text_of(root, "SATID") or "", {})
        enhancement = (text_of(root, "RADIOMETRICENHANCEMENT") or "off").lower()
        groups = (each for each in root.iter() if each.tag.startswith("BAND_") and len(each))
        return Description(
            tuple(_band(group, enhancement, wavelengths) for group in groups),
            taken_at=time_of(root, "FIRSTLINETIME") or time_of(root, "EARLIESTACQTIME"),
            cloud_percent=percent_of(root, "CLOUDCOVER", per=1),
        )


def _band(group: Element, enhancement: str, wavelengths: dict[str, float]) -> Band:
    code = group.tag.removeprefix("BAND_")
    band = named_band("pan" if code == "P" else _BANDS.get(code, code))
    band = band._replace(wavelength=wavelengths.get(code))
    if enhancement == "acomp":
        return band._replace(scale=1e-4, unit=REFLECTANCE)
    if enhancement == "off" and text_of(group, "EFFECTIVEBANDWIDTH"):
        scale = number_of(group, "ABSCALFACTOR") / number_of(group, "EFFECTIVEBANDWIDTH")
        return band._replace(scale=scale, unit=RADIANCE)
    return band  # It was stretched for display.
