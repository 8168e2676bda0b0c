"""Which other files an image is read with: all are told by names alone."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from pipelines.archive.pairing import sensor_of
from pipelines.config.sources import SourceOptions
from pipelines.errors import StorageError
from pipelines.formats.raster.pointers import is_pointer, read_pointer
from pipelines.formats.raster.sidecars import TILE, airbus_names, in_either_case, sidecar_names
from pipelines.storage import File

_LANDSAT_BAND = re.compile(r"_(?:S[RT]_)?B\d+(?:_VCID_\d)?\.\w+$", re.IGNORECASE)
_SAFE_BAND = re.compile(r"(?:R\d0m/)?([^/]*?)B(?:\d\d|8A)(?:_\d0m)?(\.\w+)$", re.IGNORECASE)
_PLANET_KIND = re.compile(
    r"_(?:AnalyticMS|analytic|panchromatic)(?:_SR|_dn)?(_8b)?(?:_harmonized)?"
)


def metadata_names(image: str) -> list[str]:
    """Where the file may be that gives a product's scale and offset, the best first."""
    stem, sensor = TILE.sub("", image).rpartition(".")[0], sensor_of(image) or ""
    if sensor.startswith("landsat") and (band := _LANDSAT_BAND.search(image)):
        return [image[: band.start()] + end for end in ("_MTL.txt", "_MTL.xml", "_MTL.TXT")]
    if sensor == "sentinel-2":
        root = (
            image.rpartition("GRANULE/")[0]
            if "GRANULE/" in image
            else image[: image.rfind("/") + 1]
        )
        return [f"{root}MTD_MSIL2A.xml", f"{root}MTD_MSIL1C.xml"]
    if sensor == "planetscope" and "_SR" not in stem.rpartition("/")[2]:
        return [f"{stem}_metadata.xml", f"{stem.removesuffix('_clip')}_metadata_clip.xml"]
    if sensor in ("pleiades", "spot"):
        return airbus_names(image, "DIM_")
    return in_either_case(stem, ".imd", *[".xml"] * (sensor == "maxar"))


def cloud_mask_names(image: str) -> list[str]:
    sensor = sensor_of(image) or ""
    if sensor.startswith("landsat") and (band := _LANDSAT_BAND.search(image)):
        suffix = image[image.rfind(".") :]
        return [image[: band.start()] + end + suffix for end in ("_QA_PIXEL", "_BQA")]
    if sensor == "sentinel-2" and (band := _SAFE_BAND.search(image)):
        forms = ("R20m/{}SCL_20m{}", "{}SCL_20m{}", "{}SCL{}", "R60m/{}SCL_60m{}")
        return [image[: band.start()] + form.format(*band.groups()) for form in forms]
    if sensor in ("planetscope", "skysat") and (kinds := list(_PLANET_KIND.finditer(image))):
        head, tail = image[: kinds[-1].start()], image[kinds[-1].end() :]
        kinds_of_udm = ("_udm2", "_AnalyticMS_DN_udm", "_analytic_udm2", "_analytic_udm")
        return [head + kind + tail for kind in kinds_of_udm]
    return []


def first_of_each(kinds: Iterable[list[str]], exists: Callable[[str], bool]) -> list[str]:
    return [name for names in kinds if (name := next(filter(exists, names), None))]


def product_sidecar_names(image: str, options: SourceOptions) -> Iterator[list[str]]:
    if options.units == "product":
        yield metadata_names(image)
    if options.clouds != "ignore":
        yield cloud_mask_names(image)


def with_sidecars(image: File, options: SourceOptions) -> File:
    """For a file that no listing found. What a VRT names must lie in the VRT's folder."""
    found: dict[str, File] = {}

    def exists(location: str) -> bool:
        with suppress(StorageError):
            found[location] = File.at(replace(image.store, url=location))
        return location in found

    location = str(image)
    first_of_each(sidecar_names(location).values(), exists)
    first_of_each(product_sidecar_names(location, options), exists)
    for named in read_pointer(image).named.values() if is_pointer(location) else ():
        if named.startswith(location[: location.rfind("/") + 1]):
            exists(named)
    return image._replace(sidecars=tuple(found.values()))
