"""How well a sharpened image, reduced again, gives back the bands that it was made from."""

import math

import numpy as np
from numpy.typing import NDArray

from fusion.arrays import Floats
from fusion.method import Window
from fusion.pansharpen.filters import Doubles
from fusion.pansharpen.grids import Grids


class SpectralError:
    """ERGAS and SAM of spectra against their references, summed up in any number of parts.

    ``ERGAS = 100 / ratio * sqrt(mean over bands of (RMSE / the reference's mean)^2)``, and SAM is
    the mean angle in degrees between a spectrum and its reference. Zero must be true zero.
    Bands whose mean is zero are left out of ERGAS, and spectra that are all zero out of SAM.
    """

    def __init__(self) -> None:
        self._pixels = self._angles = 0
        self._angle_sum = 0.0
        self._reference_sums: Doubles = np.zeros(())
        self._squared_errors: Doubles = np.zeros(())

    def add(self, spectra: NDArray[np.floating], references: NDArray[np.floating]) -> None:
        """Both are (bands, pixels)."""
        spectra, references = spectra.astype(np.float64), references.astype(np.float64)
        errors = spectra - references
        self._pixels += errors.shape[1]
        self._reference_sums = self._reference_sums + references.sum(axis=1)
        self._squared_errors = self._squared_errors + np.einsum("bn,bn->b", errors, errors)

        lengths = np.sqrt(_dot(spectra, spectra) * _dot(references, references))
        cosines = _dot(spectra, references)[lengths > 0] / lengths[lengths > 0]
        self._angles += len(cosines)
        self._angle_sum += np.arccos(cosines.clip(-1, 1)).sum()

    def ergas(self, ratio: float) -> float | None:
        lit = self._reference_sums != 0
        if not lit.any():
            return None
        relative = self._pixels * self._squared_errors[lit] / self._reference_sums[lit] ** 2
        return 100 / ratio * math.sqrt(relative.mean())

    def sam(self) -> float | None:
        return math.degrees(self._angle_sum / self._angles) if self._angles else None


class Consistency:
    """The error of a result, averaged over each coarse pixel, against the coarse bands."""

    def __init__(self) -> None:
        self._error = SpectralError()
        self._ratio = 1.0

    def add(self, fused: Floats, window: Window, keep: tuple[slice, slice]) -> None:
        """Count the coarse pixels centred in `keep`, the part of the window that a tile owns.

        `fused` covers the window, in the units of its coarse bands.
        """
        grids = Grids(window)
        owned = [
            axis.centred_in(axis.fine[part])
            for axis, part in zip((grids.rows, grids.cols), keep, strict=True)
        ]
        counted = (grids.comparable & np.outer(*owned)).ravel()
        zero = np.float32(window.zeros[-1] if window.zeros else 0)
        spectra, references = (
            image.reshape(len(image), -1).compress(counted, axis=1) - zero
            for image in (grids.reducer()(fused), grids.bands)
        )
        self._error.add(spectra, references)
        self._ratio = grids.ratio

    def scores(self) -> dict[str, float | None]:
        return {"ergas": self._error.ergas(self._ratio), "sam": self._error.sam()}


def _dot(left: Doubles, right: Doubles) -> Doubles:
    return np.einsum("bn,bn->n", left, right)
