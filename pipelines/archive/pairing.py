"""Turn a listing of file names into scenes, without touching storage or opening an image.

`keys` are paths relative to the archive's root, with "/" between parts. `roles` names a task's
sources in order; a single role stands for a stack of two or more frames.
"""

from pipelines.archive.declared.manifest import pair_by_manifest
from pipelines.archive.declared.patterns import pair_by_patterns
from pipelines.archive.draft import Pairing
from pipelines.archive.layouts.layout import pair_by_layout

__all__ = ["Pairing", "pair_by_layout", "pair_by_manifest", "pair_by_patterns"]
