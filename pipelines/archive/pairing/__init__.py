"""Turn a listing of file names into scenes, without touching storage or opening an image.

`keys` are paths relative to the archive's root, with "/" between parts. `roles` names a task's
sources in order; a single role stands for a stack of two or more frames.
"""

from pipelines.archive.pairing.bands import band_of
from pipelines.archive.pairing.draft import Pairing
from pipelines.archive.pairing.layout import pair_by_layout
from pipelines.archive.pairing.manifest import pair_by_manifest
from pipelines.archive.pairing.patterns import pair_by_patterns
from pipelines.archive.pairing.products import product_nodata, sensor_of

__all__ = [
    "Pairing",
    "band_of",
    "pair_by_layout",
    "pair_by_manifest",
    "pair_by_patterns",
    "product_nodata",
    "sensor_of",
]
