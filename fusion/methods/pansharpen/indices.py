"""The field's indices of likeness between two images of (bands, rows, cols), from true zero."""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Floats, Mask
from fusion.methods.pansharpen.filters import Doubles

Sums = dict[str, Any]
"""Numbers and arrays by name, which add up over the parts of a scene."""

BLOCK_SIDE = 32
_FLAT = 1e-6  # A deviation this small beside the mean comes from rounding.


def spectral_sums(spectra: NDArray[np.floating], references: NDArray[np.floating]) -> Sums:
    """For `ergas` and `sam`. Both are (bands, pixels)."""
    spectra, references = spectra.astype(np.float64), references.astype(np.float64)
    errors = spectra - references
    lengths = np.sqrt(_dot(spectra, spectra) * _dot(references, references))
    cosines = _dot(spectra, references)[lengths > 0] / lengths[lengths > 0]
    return {
        "spectra": errors.shape[1],
        "references": references.sum(axis=1),
        "squared errors": np.einsum("bn,bn->b", errors, errors),
        "angles": len(cosines),
        "radians": np.arccos(cosines.clip(-1, 1)).sum(),
    }


def ergas(sums: Sums, ratio: float) -> float | None:
    """``100 / ratio * sqrt(mean (RMSE / the reference's mean)^2)``, over bands with a mean."""
    lit = sums["references"] != 0
    if not lit.any():
        return None
    relative = sums["spectra"] * sums["squared errors"][lit] / sums["references"][lit] ** 2
    return 100 / ratio * math.sqrt(relative.mean())


def sam(sums: Sums) -> float | None:
    """The mean angle in degrees between a spectrum and its reference, where neither is zero."""
    return math.degrees(sums["radians"] / sums["angles"]) if sums["angles"] else None


def whole_blocks(image: NDArray[Any], valid: Mask, side: int) -> Floats:
    """(blocks, bands, pixels), of the blocks that are valid throughout."""
    tall, wide = (min(side, size) for size in valid.shape)
    rows, cols = valid.shape[0] // tall, valid.shape[1] // wide

    def cut(planes: NDArray[Any]) -> NDArray[Any]:
        blocks = planes[:, : rows * tall, : cols * wide].reshape(-1, rows, tall, cols, wide)
        return blocks.transpose(1, 3, 0, 2, 4).reshape(rows * cols, len(planes), tall * wide)

    return cut(image) if valid.all() else cut(image)[cut(valid[None]).all(axis=(1, 2))]


def q_index(bands: Floats, reference: Floats) -> Doubles:
    """Wang and Bovik's Q of each band against one plane: (blocks whose plane varies, bands)."""
    reference, level = _centred(reference)
    bands, levels = _centred(bands)
    spread, spreads = _mean_product(reference, reference), _mean_product(bands, bands)
    varies = (spread > (_FLAT * level) ** 2)[:, 0]
    products = 4 * _mean_product(bands, reference) * levels * level
    norms = (spreads + spread) * (levels**2 + level**2)
    return np.divide(products, norms, out=np.zeros_like(norms), where=norms > 0)[varies]


def q2n(bands: Floats, references: Floats) -> Doubles:
    """Garzelli and Nencini's Q of spectra as hypercomplex numbers, for each block that varies.

    As in their code, both are first scaled so that each reference has a mean and a deviation of
    1, and the bands are filled up to a power of two with ones.
    """
    (bands, levels), (references, reference_levels) = _centred(bands), _centred(references)
    count, pixels = bands.shape[1:]
    deviations = np.sqrt(_mean_product(references, references) * pixels / max(pixels - 1, 1))
    varies = (deviations > _FLAT * np.abs(reference_levels)).all(axis=1)
    scales = 1 / deviations[varies]
    bands, references = (part[varies] * scales[..., None] for part in (bands, references))

    size = 1 << (count - 1).bit_length()
    covariances = references @ bands.transpose(0, 2, 1) / pixels * _signs(size)[:count, :count]
    product = np.zeros((len(scales), size))
    for band in range(count):
        product[:, band ^ np.arange(count)] += covariances[:, band]
    spread = (_mean_product(bands, bands) + _mean_product(references, references)).sum(axis=1)
    level = ((1 + (levels - reference_levels)[varies] * scales) ** 2).sum(axis=1) + size - count
    return 2 * np.linalg.norm(product, axis=1) / spread * 2 * np.sqrt(level * size) / (level + size)


@cache
def _signs(size: int) -> Doubles:
    """Unit i times the conjugate of unit j is ``signs[i, j]`` times unit ``i ^ j``."""
    table = np.ones((1, 1))
    while len(table) < size:  # Cayley and Dickson: (a, b)(c, d) = (ac - d*b, da + bc*)
        conjugate = _conjugation(len(table))
        table = np.block([[table, table.T], [table * conjugate, -table.T * conjugate]])
    return table * _conjugation(size)


def _conjugation(size: int) -> Doubles:
    return np.where(np.arange(size), -1.0, 1.0)


def _centred(blocks: Floats) -> tuple[Floats, Doubles]:
    levels = blocks.mean(axis=2)
    return blocks - levels[..., None], levels.astype(np.float64)


def _mean_product(left: Floats, right: Floats) -> Doubles:
    return np.vecdot(left, right).astype(np.float64) / left.shape[2]


def _dot(left: Doubles, right: Doubles) -> Doubles:
    return np.einsum("bn,bn->n", left, right)
