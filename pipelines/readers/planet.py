"""Planet's PlanetScope scenes and SkySat collects, each with a mask of unusable data."""

import re

from pipelines.formats.picture import Band, Description
from pipelines.formats.raster.cloud_masks import Code, any_bit
from pipelines.readers.interface import BGRN, FileInfo, Product, Reader, spectrum, untiled
from pipelines.readers.metadata import REFLECTANCE, parsed, percent_of, time_of
from pipelines.spec import CLOUDS, METADATA, Part

_EIGHT_BANDS = spectrum(coastal=0.442, blue=0.49, green_i=0.531, green=0.565, yellow=0.61)
_EIGHT_BANDS += spectrum(red=0.665, rededge=0.705, nir=0.865)
_FIRST_WAVELENGTHS = (0.485, 0.545, 0.63, 0.82)  # Of the four bands of the instrument PS2.
_PLANETSCOPE = Product(
    "planetscope",
    _EIGHT_BANDS,
    aliases={"coastal_blue": "coastal"},
    lacks={"pan": "PlanetScope has no pan band"},
    stacks=(BGRN, tuple(str(band.name) for band in _EIGHT_BANDS)),
    is_one_file=True,
)
_SKYSAT = Product("skysat", spectrum(blue=0.483, green=0.555, red=0.65, nir=0.82), stacks=(BGRN,))
_SCENE = r"\d{8}_\d{6}_(?:\d\d?_)?[0-9a-f]{4}_[13]B"
_KIND = re.compile(
    r"(?P<scene>.*)_(?:AnalyticMS|analytic|panchromatic)(?:_SR|_dn)?(?P<count>_8b)?(?:_harmonized)?"
)
_MASKS = ("_udm2", "_AnalyticMS_DN_udm", "_analytic_udm2", "_analytic_udm")


class Planet(Reader):
    shape = r"_0B_(?:AnalyticMS|udm|Visual)|_0{6}_ss"
    names = {
        rf"{_SCENE}_AnalyticMS": _PLANETSCOPE,
        r"(?<![^/])(?P<order>\d{8}_\d{6}_ss[^/]+)"
        r"(?P<mark>_(?:(?P<pan>panchromatic)|analytic(?:_SR)?))"
        r"(?P<level>(?:_dn)?(?:_clip)?)(?:_file_format)?\.\w+$": _SKYSAT,
    }
    extras = "udm"
    others = rf"(?:{_SCENE}|\d{{8}}_\d{{6}}_ss[^/]+)_(?:udm|visual|pansharpened)[^/]*$"
    codes = {
        # Band 6 is the map of clouds. Band 8 is the older UDM, which alone tells the fill.
        "udm2": Code(any_bit(1), any_bit(1, position=1), bands=(6, 8)),
        "udm": Code(any_bit(0b10), any_bit(1)),
    }

    def companions(self, info: FileInfo) -> dict[str, list[str]]:
        if not (kind := _KIND.match(info.key)):
            return {}
        ending = info.key[kind.end() :]
        masks = [kind["scene"] + mask + ending for mask in _MASKS]
        if info.product is not _PLANETSCOPE:
            return {CLOUDS: masks}
        document = f"{kind['scene']}_AnalyticMS{kind['count'] or ''}_metadata"
        documents = [f"{document}_clip.xml"] * ("_clip" in ending) + [f"{document}.xml"]
        return {METADATA: [*documents, f"{untiled(info.key)}_metadata.xml"], CLOUDS: masks}

    def describe(self, part: Part, metadata: bytes) -> Description:
        """A scene of surface reflectance comes with the document of its radiance."""
        root = parsed(metadata)
        scales = (float(element.text or "") for element in root.iter("reflectanceCoefficient"))
        bands = [Band(scale=scale, unit=REFLECTANCE) for scale in scales]
        if presumed := self.presume(part).bands:
            bands = [*presumed] * max(len(bands), 1)
        if any(name.text == "PS2" for name in root.iter("shortName")) and len(bands) == 4:
            own = zip(bands, _FIRST_WAVELENGTHS, strict=True)
            bands = [band._replace(wavelength=wavelength) for band, wavelength in own]
        cloud = percent_of(root, "cloudCoverPercentage")
        return Description(
            tuple(bands),
            taken_at=time_of(root, "acquisitionDateTime"),
            # Despite its name, it is a share of 1 in the documents that we know.
            cloud_percent=round(100 * cloud, 6) if cloud and cloud <= 1 else cloud,
        )

    def presume(self, part: Part) -> Description:
        is_at_the_surface = "_SR" in part.key.rpartition("/")[2]
        return Description((Band(scale=1e-4, unit=REFLECTANCE),) if is_at_the_surface else ())
