"""How much each source's patch has to offer, judged from its code."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from fusion._support.arrays import Floats
from fusion.methods.sparse.codes import Codes
from fusion.methods.sparse.dictionary import Dictionary
from fusion.methods.sparse.patches import PATCH_SIDE

Activity = Literal["l0", "l1", "l2", "sparseness", "error", "pooled"]

_CLEARLY_SHARPER = 2  # As a ratio of gradient energies.
_CONTRAST = 4  # Shares lie between 0.5 and 1, and this power spreads them.


class Coding(NamedTuple):
    """What a model made of some patches: ``signals = D (common + codes) + residuals``."""

    dictionary: Dictionary
    signals: Floats
    """(members, sources, count, 64): the patch itself first, and then any neighbours."""
    codes: Codes
    """(members, sources, count)."""
    common: Codes | None = None
    """(count,): the part that all sources share."""

    @classmethod
    def apart(
        cls, solve: Callable[..., Codes], signals: Floats, dictionary: Dictionary, **options: Any
    ) -> "Coding":
        """Code each source by itself, with a solver of (members, count, length)."""
        codes = solve(signals.reshape(len(signals), -1, signals.shape[3]), dictionary, **options)
        return cls(dictionary, signals, codes.reshape(*signals.shape[:3]))

    def residuals(self) -> Floats:
        residuals = self.signals - self.codes.rebuild(self.dictionary)
        if self.common is not None:
            residuals -= self.common.rebuild(self.dictionary)
        return residuals


def measure_activity(coding: Coding, activity: Activity, pooled: Floats | None = None) -> Floats:
    """One number for each of (sources, count). A patch's neighbours count as part of its code."""
    sizes = np.abs(coding.codes.coefficients)
    match activity:
        case "l0":
            return _total(np.sign(sizes))
        case "l1":
            return _total(sizes)
        case "l2":
            return np.sqrt(_total(sizes**2))
        case "sparseness":  # The l1 norm, times 1 plus Hoyer's sparseness.
            l1, l2 = _total(sizes), np.sqrt(_total(sizes**2))
            root = np.sqrt(np.float32(max(len(coding.dictionary.atoms) * len(sizes), 2)))
            return l1 * (1 + (root - l1 / np.maximum(l2, 1e-30)) / (root - 1))
        case "error":
            return np.sqrt(_total(coding.residuals() ** 2))
        case "pooled":
            assert pooled is not None
            return _total(sizes * pooled[coding.codes.atoms])


def pool_features(coding: Coding) -> Floats:
    """For each atom, how much its use speaks of focus: a weight in (0, 1).

    Where one source is clearly sharper than another, their codes are pooled into a sharp and a
    blurred feature. An atom's weight grows with its share in the first. With no such place all
    weights are alike, and the activity is the l1 norm.
    """
    patches = coding.signals[0].reshape(*coding.signals.shape[1:3], PATCH_SIDE, PATCH_SIDE)
    sharpness = sum(np.square(np.diff(patches, axis=axis)).sum(axis=(2, 3)) for axis in (2, 3))
    places = np.flatnonzero(np.max(sharpness, 0) > _CLEARLY_SHARPER * np.min(sharpness, 0))

    def pool(sources: np.ndarray) -> np.ndarray:
        used, coefficients = coding.codes.at((0, sources[places], places))
        return np.bincount(used.ravel(), np.abs(coefficients).ravel(), len(coding.dictionary.atoms))

    sharp, blurred = pool(np.argmax(sharpness, 0)), pool(np.argmin(sharpness, 0))
    prior = 0.1 * sharp.mean() + 1e-6  # Keeps a rare atom from being judged by a few patches.
    share = (sharp + prior) / (sharp + blurred + 2 * prior)
    return (share**_CONTRAST).astype(np.float32)


def _total(values: Floats) -> Floats:
    """Sum over the first and the last axis. einsum is much the fastest on short rows."""
    rows = np.einsum("nk->n", values.reshape(-1, values.shape[-1]))
    return rows.reshape(values.shape[:-1]).sum(axis=0)
