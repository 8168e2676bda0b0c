"""Turn a listing of file names into scenes, without touching storage or opening an image.

`keys` are paths relative to the archive's root, with "/" between parts. `roles` names a task's
sources in order; a single role stands for a stack of two or more frames.
"""

from pipelines.pairing.bands import band_of
from pipelines.pairing.layout import pair_by_layout
from pipelines.pairing.manifest import pair_by_manifest
from pipelines.pairing.patterns import pair_by_patterns
from pipelines.pairing.products import product_nodata
from pipelines.pairing.result import Pairing

__all__ = [
    "Pairing",
    "band_of",
    "pair_by_layout",
    "pair_by_manifest",
    "pair_by_patterns",
    "product_nodata",
]
