"""A picture of a dictionary."""

import math

import numpy as np
from numpy.typing import NDArray

from fusion.methods.sparse.dictionary import Dictionary
from fusion.methods.sparse.patches import PATCH_SIDE

_ZOOM = 3
_BORDER = 2


def mosaic(dictionary: Dictionary) -> NDArray[np.uint8]:
    """The atoms in reading order, each at full contrast around mid-grey, in white frames."""
    atoms = dictionary.fused_atoms
    peaks = np.maximum(np.abs(atoms).max(axis=1, keepdims=True), 1e-12)
    across = 2 ** math.ceil(math.log2(len(atoms)) / 2)  # Parts then tend to begin a row.
    down = math.ceil(len(atoms) / across)
    cells = np.full((down * across, PATCH_SIDE**2), 255, np.uint8)
    cells[: len(atoms)] = np.rint(127.5 * (1 + atoms / peaks))
    grid = cells.reshape(down, across, PATCH_SIDE, PATCH_SIDE).repeat(_ZOOM, 2).repeat(_ZOOM, 3)
    framed = np.pad(grid, [(0, 0), (0, 0), *[(_BORDER, _BORDER)] * 2], constant_values=255)
    return framed.transpose(0, 2, 1, 3).reshape(down * framed.shape[2], -1)
