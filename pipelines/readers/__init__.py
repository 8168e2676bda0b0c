"""All that is particular to a maker's files, in one module for each maker.

To add one, write a module with a `Reader` of the module's name, and add that name to `MAKERS`.
"""

import re
from functools import cache, lru_cache
from importlib import import_module

from pipelines.formats.raster.cloud_masks import OUTLINES, Code
from pipelines.readers.interface import FileInfo, Product, Reader
from pipelines.words import shape_of

MAKERS = ("landsat", "sentinel", "maxar", "airbus", "planet", "drones", "recorders")

_PHOTOGRAPHS = (".png", ".jpg", ".JPG", ".mp4")


@cache
def readers() -> dict[str, Reader]:
    return {name: getattr(import_module(f"{__name__}.{name}"), name.title())() for name in MAKERS}


@lru_cache(maxsize=4096)
def readers_for(shape: str) -> list[Reader]:
    """Those that may know a path which, with every digit 0, is this."""
    return [r for r in readers().values() if r.shape and re.search(r.shape, shape, re.IGNORECASE)]


@lru_cache(maxsize=2**14)
def identify(key: str) -> FileInfo | None:
    """By the name that stands nearest to the end of `key`."""
    if not (candidates := readers_for(shape_of(key))):
        return None
    found = filter(None, (reader.identify(key) for reader in candidates))
    return max(found, key=lambda info: info.named_at, default=None)


def sensor_of(key: str) -> str | None:
    """The satellite that an image's path says it is from. A product's photographs are previews."""
    info = None if key.endswith(_PHOTOGRAPHS) else identify(key)
    return info.product.sensor if info else None


def is_extra(key: str) -> bool:
    """Whether it is a maker's mask, logo or preview, and no image to fuse."""
    return bool((info := identify(key)) and info.is_extra)


@cache
def reader_for(sensor: str | None) -> Reader:
    """One that knows nothing, if none knows that sensor."""
    knowing = (r for r in readers().values() if any(p.sensor == sensor for p in r.names.values()))
    return next(knowing, Reader())


def product_for(sensor: str | None) -> Product:
    """An empty one, if no reader knows that sensor."""
    products = reader_for(sensor).names.values()
    return next((product for product in products if product.sensor == sensor), Product())


def cloud_codes() -> dict[str, Code]:
    return {name: code for reader in readers().values() for name, code in reader.codes.items()}


def code_of(name: str) -> str | None:
    """Which kind of cloud mask a file's or an asset's name says that it is."""
    if name.lower().endswith(".gml"):
        return OUTLINES
    pattern = rf"(?<![a-z0-9])({'|'.join(cloud_codes())})(?![a-z0-9])"
    found = re.search(pattern, name.rpartition("/")[2].lower())
    return found[1] if found else None
