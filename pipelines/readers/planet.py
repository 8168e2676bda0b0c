"""Planet's PlanetScope scenes and SkySat collects, each with a mask of unusable data."""

import re

from pipelines.formats.picture import Band, Description
from pipelines.formats.raster.cloud_masks import Code, any_bit
from pipelines.readers.interface import BGRN, FileInfo, Product, Reader, untiled
from pipelines.readers.metadata import REFLECTANCE, parsed, time_of
from pipelines.spec import CLOUDS, METADATA, Part

_EIGHT_BANDS = ("coastal", "blue", "green_i", "green", "yellow", "red", "rededge", "nir")
_PLANETSCOPE = Product("planetscope", stacks=(BGRN, _EIGHT_BANDS), is_one_file=True)
_KIND = re.compile(r"(.*)_(?:AnalyticMS|analytic|panchromatic)(?:_SR|_dn)?(?:_8b)?(?:_harmonized)?")
_MASKS = ("_udm2", "_AnalyticMS_DN_udm", "_analytic_udm2", "_analytic_udm")


class Planet(Reader):
    shape = r"_0B_AnalyticMS|_0{6}_ss"
    names = {
        r"\d{8}_\d{6}_(?:\d\d?_)?[0-9a-f]{4}_[13]B_AnalyticMS": _PLANETSCOPE,
        r"(?<![^/])(?P<order>\d{8}_\d{6}_ss[^/]+)(?P<mark>_(?:(?P<pan>panchromatic)|analytic))"
        r"(?P<level>(?:_dn)?(?:_clip)?)\.\w+$": Product("skysat", stacks=(BGRN,)),
    }
    extras = "udm"
    codes = {
        "udm2": Code(any_bit(0b10), any_bit(1), band=8),  # Its last band is a UDM.
        "udm": Code(any_bit(0b10), any_bit(1)),
    }

    def companions(self, info: FileInfo) -> dict[str, list[str]]:
        key, stem, kind = info.key, untiled(info.key), _KIND.match(info.key)
        masks = [kind[1] + mask + key[kind.end() :] for mask in _MASKS] if kind else []
        if info.product is not _PLANETSCOPE or _is_at_the_surface(key):
            return {CLOUDS: masks}
        documents = [f"{stem}_metadata.xml", f"{stem.removesuffix('_clip')}_metadata_clip.xml"]
        return {METADATA: documents, CLOUDS: masks}

    def describe(self, part: Part, metadata: bytes) -> Description:
        root = parsed(metadata)
        scales = (float(element.text or "") for element in root.iter("reflectanceCoefficient"))
        bands = tuple(Band(scale=scale, unit=REFLECTANCE) for scale in scales)
        return Description(bands, taken_at=time_of(root, "acquisitionDateTime"))

    def presume(self, part: Part) -> Description:
        is_scaled = _is_at_the_surface(part.key)
        return Description((Band(scale=1e-4, unit=REFLECTANCE),) if is_scaled else ())


def _is_at_the_surface(key: str) -> bool:
    return "_SR" in key.rpartition("/")[2]
