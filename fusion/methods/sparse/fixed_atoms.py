"""Atoms that are given by a formula, one 8x8 patch in each row and not yet of unit norm."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from fusion.methods.sparse.patches import PATCH_SIDE

Atoms = NDArray[np.floating]

_DOWN, _ACROSS = np.indices((PATCH_SIDE, PATCH_SIDE)).reshape(2, -1) - (PATCH_SIDE - 1) / 2
_ANGLES = np.arange(8) * np.pi / 8


def cosines(row_frequencies: int = 16, column_frequencies: int = 32) -> Atoms:
    """Products of cosines: atom j of L along an axis is cos(pi j t / L), centred unless j = 0."""

    def along_axis(count: int) -> Atoms:
        atoms = np.cos(np.pi * np.outer(np.arange(count), np.arange(PATCH_SIDE)) / count)
        atoms[1:] -= atoms[1:].mean(axis=1, keepdims=True)
        return atoms

    return np.kron(along_axis(row_frequencies), along_axis(column_frequencies))


def hybrid() -> Atoms:
    """64 each of cosines, Haar wavelets, Gabor patches and ridgelets (Yang and Li, 2012)."""
    oriented = np.concatenate([_gabor_patches(), _ridgelets()])
    oriented -= oriented.mean(axis=1, keepdims=True)
    return np.concatenate([cosines(PATCH_SIDE, PATCH_SIDE), _haar_wavelets(), oriented])


def _haar_wavelets() -> Atoms:
    line = np.ones((1, 1))
    while len(line) < PATCH_SIDE:
        line = np.concatenate([np.kron(line, [1, 1]), np.kron(np.eye(len(line)), [1, -1])])
    return np.kron(line, line)


def _gabor_patches() -> Atoms:
    envelope = np.exp(-(_DOWN**2 + _ACROSS**2) / (2 * 2.5**2))
    return np.array(
        [
            envelope * wave(2 * np.pi * _distance_along(angle) / period)
            for angle, period, wave in product(_ANGLES, (12, 6, 4, 3), (np.cos, np.sin))
        ]
    )


def _ridgelets() -> Atoms:
    squares = np.array(
        [
            ((_distance_along(angle) - offset) / width) ** 2
            for angle, width, offset in product(_ANGLES, (1, 2), (-3, -1, 1, 3))
        ]
    )
    return (1 - squares) * np.exp(-squares / 2)  # A Mexican hat across each ridge.


def _distance_along(angle: float) -> Atoms:
    return _ACROSS * np.cos(angle) + _DOWN * np.sin(angle)
