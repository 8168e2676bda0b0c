"""Checking a result before it is called good. The checks are the same for every method."""

from fusion.quality.health.checks import check_scene
from fusion.quality.health.clips import ClipWatch, check_clip
from fusion.quality.health.findings import Doubt, Health, codes_of
from fusion.quality.health.repeats import NOTHING_SHOWN, pixel_hashes

__all__ = [
    "NOTHING_SHOWN",
    "ClipWatch",
    "Doubt",
    "Health",
    "check_clip",
    "check_scene",
    "codes_of",
    "pixel_hashes",
]
