"""ESA's Sentinel-1 and Sentinel-2: SAFE folders, and the forms in which clouds serve them."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from fusion.errors import InputError
from fusion.sources.source import Image
from pipelines.formats.picture import Band, Description
from pipelines.formats.raster.cloud_masks import Code, one_of
from pipelines.formats.sensor_models import Incidence
from pipelines.readers.bands import POLARISATIONS, band_of
from pipelines.readers.interface import RGB, FileInfo, Product, Reader, Verdict, numbered
from pipelines.readers.metadata import REFLECTANCE, number_of, parsed, percent_of, text_of, time_of
from pipelines.spec import CLOUDS, INCIDENCE, METADATA, Part
from pipelines.times import stamps_in
from pipelines.words import without_extension

_RADAR = Product(
    "sentinel-1",
    takes={"sar": POLARISATIONS},
    lacks={"pan": "Sentinel-1 is radar, and has no pan band: it is for --task sar-optical"},
    numbering=r"-00\d(?:-cog)?$",
)
_TERRAIN_CORRECTED = replace(_RADAR)
_OPTICAL = Product(
    "sentinel-2",
    numbered(  # In the order in which the metadata counts them.
        B1=("coastal", 0.443),
        B2=("blue", 0.49),
        B3=("green", 0.56),
        B4=("red", 0.665),
        B5=("rededge", 0.704),
        B6=("rededge", 0.74),
        B7=("rededge", 0.783),
        B8=("nir", 0.842),
        B8A=("nir08", 0.865),
        B9=("nir09", 0.945),
        B10=("cirrus", 1.375),
        B11=("swir16", 1.61),
        B12=("swir22", 2.19),
    ),
    aliases={"rededge1": "B5", "rededge2": "B6", "rededge3": "B7"},
    needs={"infrared": ("B8",), "visible": RGB, "optical": RGB},
    takes={
        "pan": ("B2", "B3", "B4", "B8"),
        "multispectral": ("B5", "B6", "B7", "B8A", "B11", "B12"),
    },
    fill=0.0,
)
_MODE = re.compile(r"S1[A-D][_-](IW|EW)[_-]GRD", re.IGNORECASE)
_USUAL_ANGLES = {"IW": (29.1, 38.3, 46.0), "EW": (18.9, 34.8, 47.0)}  # Near, middle and far.
_BAND = re.compile(r"(?:R\d0m/)?([^/]*?)B(?:\d\d|8A)(?:_\d0m)?(\.\w+)$", re.IGNORECASE)
_CLASSES = ("R20m/{}SCL_20m{}", "R20m/{}SCL{}", "{}SCL_20m{}", "{}SCL{}", "R60m/{}SCL_60m{}")
_MASKS = ("MSK_CLASSI_B00.jp2", "CLASSI_B00.jp2", "MSK_CLOUDS_B00.gml")
_SAYS_OPTICAL = re.compile(r"(?<![a-z0-9])s(?:entinel[_-]?)?2[a-d]?(?![a-z0-9])", re.IGNORECASE)

# From this processing baseline on, which came on this day, 1000 is added to the counts.
_RAISING_BASELINE, _RAISED_SINCE, _RAISED_BY, _STEPS = "0400", datetime(2022, 1, 25), 1000, 10_000
_BASELINE = re.compile(r"_N(\d\d)\.?(\d\d)(?!\d)")
_NAMED_BY_ESA = re.compile(r"(?<![^/])T\d\d[A-Z]{3}_\d{8}T\d{6}_B[^/]+$|\.jp2$")
_BASELINES = ("s2:processing_baseline", "sentinel:processing_baseline", "processing:version")
_FLAGS = ("earthsearch:boa_offset_applied", "sentinel:boa_offset_applied")


class Sentinel(Reader):
    shape = r"S0[A-D][_-]|RTC-S0_|T00[A-Z]{3}_0{8}T|T0{6}_T00|/0{4}/00?/00?/0+/|B0[0A]\.jp0"
    names = {
        r"S1[A-D]_(?:IW|EW|S\d)_\d{8}T\d{6}_[A-Z]{3}_RTC": _TERRAIN_CORRECTED,  # ASF's
        r"OPERA_L2_RTC-S1_": _TERRAIN_CORRECTED,
        r"S1[A-D][_-](?:IW|EW|WV|S\d)\d?[_-]": _RADAR,
        r"S2[A-D]_(?:MSIL|OPER_|T?\d\d?[A-Z]{3}_\d{8})": _OPTICAL,  # a SAFE or COG folder
        r"T\d\d[A-Z]{3}_\d{8}T\d{6}": _OPTICAL,  # a file from a SAFE folder
        r"\d{8}T\d{6}_\d{8}T\d{6}_T\d\d[A-Z]{3}": _OPTICAL,  # Earth Engine, and so SSL4EO
        r"\d\d?/[A-Z]/[A-Z]{2}/(?P<time>\d{4}/\d\d?/\d\d?)/\d+/": _OPTICAL,  # AWS tiles
        r"(?<![^/])B(?:0\d|1[0-2]|8A)\.jp2": _OPTICAL,  # a file from AWS tiles
    }
    time_layout = "%Y/%m/%d"
    extras = "msk scl cld snw aot wvp tci pvi"
    extra_folders = "preview qi qi_data html"
    codes = {
        "scl": Code(one_of(8, 9, 10), one_of(0)),
        "classi": Code(one_of(1), bands=(1, 2)),  # Opaque cloud, and cirrus. The third is snow.
    }
    stac_suffix = r"(?<=^sentinel-\d)[a-z]"
    stac_properties = (*_BASELINES, *_FLAGS)
    role_words = {
        "sar": "s1 s1a s1b s1c s1d sentinel1 sentinel-1",
        "optical": "s2 s2a s2b s2c s2d sentinel2 sentinel-2",
    }

    def identify(self, key: str) -> FileInfo | None:
        info = super().identify(key)
        if info and info.product is _RADAR and "measurement/" in key:  # Not yet in dB.
            return info._replace(product=replace(_RADAR, fill=0.0))
        if info and info.product is _TERRAIN_CORRECTED and band_of(key) not in POLARISATIONS:
            return info._replace(is_extra=True)  # Browse pictures, heights, angles and masks.
        return info

    def guess(self, path: str, bands: Collection[str], roles: Sequence[str]) -> Product | None:
        is_optical = "B8A" in bands or ("optical" in roles and _SAYS_OPTICAL.search(path))
        return _OPTICAL if is_optical else None

    def companions(self, info: FileInfo) -> dict[str, list[str]]:
        if info.product is not _OPTICAL:
            root, found, name = info.key.rpartition("measurement/")
            return {INCIDENCE: [f"{root}annotation/{without_extension(name)}.xml"]} if found else {}
        key, band = info.key, _BAND.search(info.key)
        folder = key[: key.rfind("/") + 1]
        root = key.rpartition("GRANULE/")[0] if "GRANULE/" in key else folder
        documents = [f"{root}MTD_MSIL2A.xml", f"{root}MTD_MSIL1C.xml"]
        if not band:
            return {METADATA: documents}
        images = key[: band.start()]
        granule = images.removesuffix("IMG_DATA/")
        if _NAMED_BY_ESA.search(key):  # Others may have changed the counts that these describe.
            documents += [f"{granule}MTD_TL.xml", f"{granule}metadata.xml"]
        masks = [images + name.format(*band.groups()) for name in _CLASSES]
        masks += [granule + quality + name for quality in ("QI_DATA/", "qi/") for name in _MASKS]
        return {METADATA: documents, CLOUDS: masks}

    def describe(self, part: Part, metadata: bytes) -> Description:
        """From the product's document, or else from the tile's, which tells only the baseline."""
        root = parsed(metadata)
        said = Description(
            taken_at=time_of(root, "PRODUCT_START_TIME") or time_of(root, "SENSING_TIME"),
            cloud_percent=percent_of(root, "Cloud_Coverage_Assessment", "CLOUDY_PIXEL_PERCENTAGE"),
        )
        if root.tag.endswith("Tile_ID"):
            is_raised = _is_raised(text_of(root, "TILE_ID", "TILE_ID_2A") or "")
            return said._replace(bands=(_counts(is_raised=bool(is_raised)),))
        quantities = (f"{level}QUANTIFICATION_VALUE" for level in ("BOA_", "L2A_BOA_", ""))
        steps = number_of(root, *quantities)
        offsets = {
            _OPTICAL.bands[int(element.attrib["band_id"])].name: float(element.text or "")
            for tag in ("RADIO_ADD_OFFSET", "BOA_ADD_OFFSET")
            for element in root.iter(tag)
        }
        offset = offsets[part.band] if offsets else 0.0
        return said._replace(
            bands=(Band(scale=1 / steps, offset=offset / steps, unit=REFLECTANCE),)
        )

    def presume(self, part: Part) -> Description:
        """By the baseline, or else by the latest date in the path: that of the processing.

        Earth Search and Earth Engine, which give their files other names, take the 1000 off.
        """
        if part.sensor != _OPTICAL.sensor or not (part.taken_at and _OPTICAL.band(part.band or "")):
            return Description()
        info = self.identify(part.key)
        own = part.key[info.start if info else 0 :]
        if (is_raised := _is_raised(own)) is None:
            latest = max([part.taken_at, *(stamp.time for stamp in stamps_in(own))])
            is_raised = latest >= _RAISED_SINCE and bool(_NAMED_BY_ESA.search(own))
        return Description((_counts(is_raised=is_raised),))

    def incidence(self, part: Part, document: bytes | None) -> Incidence | None:
        if document is None:
            mode = _MODE.search(part.key)
            return Incidence(_USUAL_ANGLES[mode[1].upper()]) if mode else None
        tags, points = ("incidenceAngle", "longitude", "latitude"), parsed(document)
        angles, *places = (
            [number_of(point, tag) for point in points.iter("geolocationGridPoint")] for tag in tags
        )
        if len(angles) < 2:
            raise InputError("it has no geolocation grid")
        return Incidence(angles, places)

    def amend(self, band: Band, key: str, properties: Mapping[str, Any]) -> Band:
        """Earth Search lists the offset also for the GeoTIFFs from which it has taken it."""
        if not _OPTICAL.band(band.name or ""):
            return band
        is_applied = any(properties.get(flag) for flag in _FLAGS) and not key.endswith(".jp2")
        baseline = next(filter(None, map(properties.get, _BASELINES)), "")
        if band.scale == 1 and (is_raised := _is_raised(f"_N{baseline}")) is not None:
            band = band.under(_counts(is_raised=is_raised))
        if band.scale == 1:
            return band
        return band._replace(offset=0.0 if is_applied else band.offset, unit=REFLECTANCE)

    def verify(
        self, part: Part, bands: Sequence[Band], counts: Callable[[], Sequence[Image]]
    ) -> Verdict:
        """Noise puts few counts far below that of no light, and most ground has a dark band."""
        offsets = {band.offset * _STEPS for band in bands}
        is_in_counts = {band.scale for band in bands} == {1 / _STEPS}
        if not is_in_counts or offsets not in ({0}, {-_RAISED_BY}):
            return Verdict()
        is_early = part.catalogued and (part.catalogued.taken_at or _RAISED_SINCE) < _RAISED_SINCE
        if offsets == {0} and (is_early or _is_raised(part.key) is False):
            return Verdict()
        if not (sample := [np.percentile(band, (1, 50)) for band in counts() if band.size]):
            return Verdict()
        darkest, middle = np.transpose(sample)
        found = f"its darkest counts are {darkest.min():.0f}"
        if offsets == {0}:
            is_lifted = darkest.min() >= 0.95 * _RAISED_BY and np.median(darkest) < 1.5 * _RAISED_BY
            remark = f"its offset is said to be 0, but {found}: reflectance may be 0.1 too high"
            return Verdict(remark if is_lifted else None)
        if middle.min() < 0.8 * _RAISED_BY or np.mean(darkest < 0.5 * _RAISED_BY) >= 0.25:
            return Verdict(f"its offset of -0.1 was applied already, since {found}: left out", 0.0)
        remark = f"its offset is said to be -0.1, but {found}: reflectance may be 0.1 too low"
        return Verdict(remark if darkest.min() < 0.75 * _RAISED_BY else None)


def _is_raised(text: str) -> bool | None:
    """None if the text holds no baseline."""
    baseline = _BASELINE.search(text)
    return baseline[1] + baseline[2] >= _RAISING_BASELINE if baseline else None


def _counts(*, is_raised: bool) -> Band:
    return Band(
        scale=1 / _STEPS, offset=-_RAISED_BY / _STEPS if is_raised else 0.0, unit=REFLECTANCE
    )
