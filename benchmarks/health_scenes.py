"""Real scenes of every task, as arrays, for `benchmarks.health`."""

from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

import numpy as np
import rasterio

from benchmarks.common import data_set, read_scenes
from fusion.engine.tiles import whole
from fusion.sources.source import Image


class Case(NamedTuple):
    group: str
    """The set that it is from."""
    task: str
    sources: list[Image]


_PHOTOGRAPHS = {
    "infrared-visible": ("roadscene-test", "tno-test", "msrs", "m3fd", "people"),
    "multi-focus": ("lytro", "multifocus-gray", "mffw", "mfi-whu"),
    "multi-exposure": ("exposure-pairs", "exposure-sequences"),
    "medical": ("harvard-medical",),
}
_TRAINING = ("roadscene-train", "msrs-train", "m3svd-train")
_RASTERS = [
    ("pansharpen", "pansharpen-4x", "pan.tif", "ms.tif"),
    ("pansharpen", "pansharpen-harbour", "pan2.tif", "ms2.tif"),
    ("pansharpen", "pansharpen-landsat", "pan_*.tif", "ms_*.tif"),
    ("pansharpen", "landsat8-l1", "*_B8.TIF", "*_B[2-4].TIF"),
    ("pansharpen", "ssl4eo-sar-optical", "B[2348].tif", "B11.tif"),
    ("sar-optical", "ssl4eo-sar-optical", "V[VH].tif", "B[234].tif"),
]


def cases(task: str, every: int = 1, *, training: bool = False) -> Iterator[Case]:
    """With `training`, cameras come from the sets that thresholds may be tried on."""
    names = _TRAINING if training and task == "infrared-visible" else _PHOTOGRAPHS.get(task, ())
    for name in names:
        for scene in islice(read_scenes(name, task), 0, None, every):
            sources = [source.read(whole(source.shape)).values for source in scene.originals]
            yield Case(name, task, sources)
    for own_task, name, *patterns in _RASTERS:
        if own_task == task:
            sources = [_read_bands(name, pattern) for pattern in patterns]
            yield from (Case(name, task, part) for part in (sources, *_quarters(sources)))


def _read_bands(name: str, pattern: str) -> Image:
    """Zero is fill in all of these, though no tag says so."""
    parts = []
    for path in sorted(data_set(name).rglob(pattern)):
        with rasterio.open(path) as raster:
            parts.append(raster.read())
    return np.ma.masked_equal(np.concatenate(parts).transpose(1, 2, 0), 0)


def _quarters(sources: list[Image]) -> Iterator[list[Image]]:
    """There are few satellite scenes, so each also counts as four."""
    ratio = round(sources[0].shape[0] / sources[1].shape[0])
    rows, cols = (side // (2 * ratio) for side in sources[0].shape[:2])
    for down, across in product(range(2), repeat=2):
        yield [
            source[
                k * down * rows : k * (down + 1) * rows, k * across * cols : k * (across + 1) * cols
            ]
            for source, k in zip(sources, (ratio, 1), strict=True)
        ]
