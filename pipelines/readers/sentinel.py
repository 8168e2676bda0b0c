"""ESA's Sentinel-1 and Sentinel-2: SAFE folders, and the forms in which clouds serve them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from pipelines.formats.picture import Band, Description
from pipelines.formats.raster.cloud_masks import Code
from pipelines.readers.bands import POLARISATIONS
from pipelines.readers.interface import RGB, FileInfo, Product, Reader
from pipelines.readers.metadata import REFLECTANCE, number_of, parsed, time_of
from pipelines.spec import CLOUDS, METADATA, Part

_RADAR = Product("sentinel-1", takes={"sar": POLARISATIONS}, numbering=r"-00\d$")
_OPTICAL = Product(
    "sentinel-2",
    colours={"red": "B4", "green": "B3", "blue": "B2"},
    needs={"infrared": ("B8",), "visible": RGB, "optical": RGB},
    takes={
        "pan": ("B2", "B3", "B4", "B8"),
        "multispectral": ("B5", "B6", "B7", "B8A", "B11", "B12"),
    },
    fill=0.0,
)
_BANDS = [f"B{number}" for number in (*range(1, 9), "8A", *range(9, 13))]
_BAND = re.compile(r"(?:R\d0m/)?([^/]*?)B(?:\d\d|8A)(?:_\d0m)?(\.\w+)$", re.IGNORECASE)
_MASKS = ("R20m/{}SCL_20m{}", "{}SCL_20m{}", "{}SCL{}", "R60m/{}SCL_60m{}")
_SAYS_OPTICAL = re.compile(r"(?<![a-z0-9])s(?:entinel[_-]?)?2[a-d]?(?![a-z0-9])", re.IGNORECASE)


class Sentinel(Reader):
    shape = r"S0[A-D][_-]|T00[A-Z]{3}_0{8}T|T0{6}_T00|/0{4}/00?/00?/0+/|B0[0A]\.jp0"
    names = {
        r"S1[A-D][_-](?:IW|EW|WV|S\d)\d?[_-]": _RADAR,
        r"S2[A-D]_(?:MSIL|OPER_|T?\d\d?[A-Z]{3}_\d{8})": _OPTICAL,  # a SAFE or COG folder
        r"T\d\d[A-Z]{3}_\d{8}T\d{6}": _OPTICAL,  # a file from a SAFE folder
        r"\d{8}T\d{6}_\d{8}T\d{6}_T\d\d[A-Z]{3}": _OPTICAL,  # Earth Engine, and so SSL4EO
        r"\d\d?/[A-Z]/[A-Z]{2}/(?P<time>\d{4}/\d\d?/\d\d?)/\d+/": _OPTICAL,  # AWS tiles
        r"(?<![^/])B(?:0\d|1[0-2]|8A)\.jp2": _OPTICAL,  # a file from AWS tiles
    }
    time_layout = "%Y/%m/%d"
    extras = "msk scl cld snw aot wvp tci pvi"
    extra_folders = "preview qi qi_data"
    codes = {"scl": Code(lambda values: np.isin(values, (8, 9, 10)), lambda values: values == 0)}
    stac_suffix = r"(?<=^sentinel-\d)[a-z]"
    role_words = {
        "sar": "s1 s1a s1b s1c s1d sentinel1 sentinel-1",
        "optical": "s2 s2a s2b s2c s2d sentinel2 sentinel-2",
    }

    def identify(self, key: str) -> FileInfo | None:
        info = super().identify(key)
        if info and info.product is _RADAR and "measurement/" in key:  # Not yet in dB.
            return info._replace(product=replace(_RADAR, fill=0.0))
        return info

    def guess(self, path: str, bands: Collection[str], roles: Sequence[str]) -> Product | None:
        is_optical = "B8A" in bands or ("optical" in roles and _SAYS_OPTICAL.search(path))
        return _OPTICAL if is_optical else None

    def companions(self, info: FileInfo) -> dict[str, list[str]]:
        if info.product is not _OPTICAL:
            return {}
        key, band = info.key, _BAND.search(info.key)
        root = key.rpartition("GRANULE/")[0] if "GRANULE/" in key else key[: key.rfind("/") + 1]
        masks = [key[: band.start()] + m.format(*band.groups()) for m in _MASKS] if band else []
        return {METADATA: [f"{root}MTD_MSIL2A.xml", f"{root}MTD_MSIL1C.xml"], CLOUDS: masks}

    def describe(self, part: Part, metadata: bytes) -> Description:
        """From processing baseline 04.00 on, 1000 was added to the counts."""
        root = parsed(metadata)
        steps = number_of(root, "BOA_QUANTIFICATION_VALUE", "QUANTIFICATION_VALUE")
        offsets = {
            _BANDS[int(element.attrib["band_id"])]: float(element.text or "")
            for tag in ("RADIO_ADD_OFFSET", "BOA_ADD_OFFSET")
            for element in root.iter(tag)
        }
        offset = offsets[part.band or ""] if offsets else 0.0
        band = Band(scale=1 / steps, offset=offset / steps, unit=REFLECTANCE)
        return Description((band,), taken_at=time_of(root, "PRODUCT_START_TIME"))
