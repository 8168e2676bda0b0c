"""The dominant direction of a patch's gradients, by which the adaptive model picks its atoms."""

import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Floats
from fusion._support.compiled import kernel
from fusion.methods.sparse.dictionary import ORIENTATIONS
from fusion.methods.sparse.patches import PATCH_SIDE

_DOMINANT_SHARE = 1.5 / ORIENTATIONS
# Directions between the bins, so that level and upright edges lie in the middle of theirs.
_BORDERS = (np.arange(ORIENTATIONS) + 0.5) * np.pi / ORIENTATIONS
_SINES, _COSINES = np.sin(_BORDERS).astype(np.float32), np.cos(_BORDERS).astype(np.float32)


def orientations(patches: Floats) -> NDArray[np.intp]:
    """Bin k holds gradients within 15 degrees of 30 k; `ORIENTATIONS` stands for no clear one.

    Sobel magnitudes vote, from the 6x6 pixels whose neighbours are all in the patch.
    """
    votes = np.zeros((len(patches), ORIENTATIONS), np.float32)
    _vote(np.require(patches, np.float32, ["C", "W"]).reshape(-1, PATCH_SIDE, PATCH_SIDE), votes)
    is_clear = votes.max(axis=1) > _DOMINANT_SHARE * votes.sum(axis=1)
    return np.where(is_clear, votes.argmax(axis=1), ORIENTATIONS)


@kernel(allocates=False)
def _vote(patches: Floats, votes: Floats) -> None:
    for index in range(len(patches)):
        for row in range(PATCH_SIDE - 2):
            for col in range(PATCH_SIDE - 2):
                falling = patches[index, row + 2, col + 2] - patches[index, row, col]
                rising = patches[index, row, col + 2] - patches[index, row + 2, col]
                level = patches[index, row + 1, col + 2] - patches[index, row + 1, col]
                upright = patches[index, row + 2, col + 1] - patches[index, row, col + 1]
                dx, dy = falling + rising + level + level, falling - rising + upright + upright
                dx, dy = (-dx if dy < 0 else dx), abs(dy)
                passed = 0
                for border in range(ORIENTATIONS):
                    passed += dy * _COSINES[border] > dx * _SINES[border]
                votes[index, passed % ORIENTATIONS] += np.sqrt(dx * dx + dy * dy)
