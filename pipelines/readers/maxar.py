"""Maxar's orders, of WorldView and GeoEye: a pan and a stack of bands, each with an IMD."""

import re
from xml.etree.ElementTree import Element

from pipelines.formats.picture import Band, Description, named_band
from pipelines.formats.raster.sidecars import ISD, RPB, in_either_case
from pipelines.readers.interface import BGRN, RGB, FileInfo, Product, Reader, untiled
from pipelines.readers.metadata import RADIANCE, REFLECTANCE, number_of, parsed, text_of, time_of
from pipelines.spec import METADATA, Part

_BANDS = {"C": "coastal", "B": "blue", "G": "green", "Y": "yellow", "R": "red", "RE": "rededge"}
_BANDS |= {"N": "nir", "N2": "nir2"}
_ORDER = re.compile(r"-[PM][123][A-Z]{2}-[^/]+_P\d{3}$")


class Maxar(Reader):
    shape = r"-[PM]0[A-Z]{2}[-_]"
    names = {
        r"(?<![^/])(?P<time>\d\d[A-Z]{3}\d+)(?P<mark>-(?:(?P<pan>P)|M)(?P<level>[123][A-Z]{2}))"
        r"(?:_R\d+C\d+)?-(?P<order>[^/]+_P\d{3})\.\w+$": Product(
            "maxar", stacks=(RGB, BGRN, tuple(_BANDS.values()))
        )
    }
    time_layout = "%y%b%d%H%M%S"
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
        root = parsed(metadata)
        enhancement = (text_of(root, "RADIOMETRICENHANCEMENT") or "off").lower()
        groups = (each for each in root.iter() if each.tag.startswith("BAND_") and len(each))
        taken_at = time_of(root, "FIRSTLINETIME") or time_of(root, "EARLIESTACQTIME")
        return Description(tuple(_band(group, enhancement) for group in groups), None, taken_at)


def _band(group: Element, enhancement: str) -> Band:
    code = group.tag.removeprefix("BAND_")
    band = named_band("pan" if code == "P" else _BANDS.get(code, code))
    if enhancement == "acomp":
        return band._replace(scale=1e-4, unit=REFLECTANCE)
    if enhancement == "off" and text_of(group, "EFFECTIVEBANDWIDTH"):
        scale = number_of(group, "ABSCALFACTOR") / number_of(group, "EFFECTIVEBANDWIDTH")
        return band._replace(scale=scale, unit=RADIANCE)
    return band  # It was stretched for display.
