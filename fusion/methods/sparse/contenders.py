"""Which patches are worth coding, where only the most active one counts.

A code grows with its patch, so a patch that is clearly smaller than another all but never wins.
"""

import numpy as np

from fusion._support.arrays import Floats, Mask
from fusion._support.compiled import kernel
from fusion.methods.sparse.activity import Activity
from fusion.methods.sparse.patches import PATCH_SIDE, Patches
from fusion.methods.sparse.simd import load, splat, total

GROWING_ACTIVITIES: tuple[Activity, ...] = ("l1", "l2", "sparseness")
# As a ratio of norms. Up to 0.3% of places then get another winner, which was nearly as active.
_CLEAR_LEAD = 1.35


def detail_energies(patches: Patches) -> Floats:
    """The squared norm of each bundle of (members, sources, count): (sources, count)."""
    energies = np.zeros(patches.means.shape[1:], np.float32)
    _add_energies(patches.details, energies)
    return energies


def contenders(energies: Floats, tolerance: float) -> Mask:
    """Of (sources, count). Where all are too faint to have a code, none has the lead."""
    largest = energies.max(axis=0)
    return (np.float32(_CLEAR_LEAD**2) * energies >= largest) | (largest <= tolerance**2)


def only(patches: Patches, kept: Mask) -> Patches:
    """With all others blank, which costs a solver next to nothing."""
    if kept.all():
        return patches
    return Patches(patches.details * kept[..., None], patches.means * kept)


@kernel(allocates=False)
def _add_energies(details: Floats, energies: Floats) -> None:
    members, sources, count, length = details.shape
    for member in range(members):
        for source in range(sources):
            for patch in range(count):
                squares = splat(0, PATCH_SIDE)
                for start in range(0, length, PATCH_SIDE):
                    line = load(details, (member, source, patch, start), PATCH_SIDE)
                    squares = squares + line * line
                energies[source, patch] += total(squares)
