"""Sparse codes of patches that each have a small dictionary of their own, and their rebuilding."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Floats
from fusion._support.compiled import kernel
from fusion.methods.pansharpen.filters import Doubles

Indices = NDArray[np.intp]


class Codes(NamedTuple):
    """Both are (patch rows, patch columns, signals, max_atoms)."""

    atoms: Indices
    coefficients: Floats


class Ridge(NamedTuple):
    """The price of an atom's squared coefficient: ``fixed + relative * |atom|^2``."""

    fixed: Doubles
    relative: float


class Blend(NamedTuple):
    """Along one axis, which pixels each patch rebuilds, and how much it counts in each."""

    starts: Indices
    stops: Indices
    weights: Floats
    """(patches, the most pixels in one)"""


def code_patches(
    signals: Floats,
    atoms: Floats,
    ridge: Ridge,
    rows: Indices,
    cols: Indices,
    taper: Doubles,
    max_atoms: int,
) -> Codes:
    """Greedily solve ``min |y - D x|^2 + sum ridge x^2  s.t.  |x|_0 <= max_atoms`` for patches.

    Patch (i, j) is the pixels ``rows[i]`` by ``cols[j]``, whose squared errors are weighted by
    `taper` along each axis. Its y is cut from a plane of `signals`, and its D from the planes of
    `atoms` at the same place. The pursuit is order-recursive, on the Gram matrix.
    """
    shape = len(rows), len(cols), len(signals), min(max_atoms, len(atoms))
    codes = Codes(np.zeros(shape, np.intp), np.zeros(shape, np.float32))
    planes = np.concatenate([atoms, signals])
    weights = np.sqrt(np.outer(taper, taper)).astype(np.float32)
    patches = np.empty((len(planes), weights.size), np.float32)
    products = np.empty((len(planes), len(atoms)))
    scratch = np.empty((shape[-1] + 2, len(atoms)))
    _code_all(planes, ridge, rows, cols, weights, patches, products, scratch, codes)
    return codes


@kernel(allocates=False)
def add_patches(
    result: Floats, planes: Floats, corners: Indices, codes: Codes, rows: Blend, cols: Blend
) -> None:
    """Add the blend of all patches' D x to `result`, a plane for each signal.

    Atom k is the plane ``corners[k, 0]`` of `planes`, read from row and column ``corners[k, 1:]``.
    """
    for signal in range(len(result)):
        for i in range(len(rows.starts)):
            for j in range(len(cols.starts)):
                start, stop, shares = cols.starts[j], cols.stops[j], cols.weights[j]
                for place in range(codes.atoms.shape[3]):
                    corner = corners[codes.atoms[i, j, signal, place]]
                    coefficient = codes.coefficients[i, j, signal, place]
                    for row in range(rows.starts[i], rows.stops[i]):
                        gain = coefficient * rows.weights[i, row - rows.starts[i]]
                        atom = planes[corner[0], corner[1] + row, corner[2] + start :]
                        target = result[signal, row, start:stop]
                        for col in range(len(target)):
                            target[col] += gain * shares[col] * atom[col]


@kernel(allocates=False)
def _code_all(
    planes: Floats,
    ridge: Ridge,
    rows: Indices,
    cols: Indices,
    weights: Floats,
    patches: Floats,
    products: Doubles,
    scratch: Doubles,
    codes: Codes,
) -> None:
    side, atom_count = len(weights), len(ridge.fixed)
    for i in range(len(rows)):
        for j in range(len(cols)):
            for plane in range(len(planes)):
                for row in range(side):
                    for col in range(side):
                        pixel = planes[plane, rows[i, row], cols[j, col]]
                        patches[plane, row * side + col] = weights[row, col] * pixel
            _multiply(patches, ridge, products)
            for signal in range(len(planes) - atom_count):
                atoms, coefficients = codes.atoms[i, j, signal], codes.coefficients[i, j, signal]
                _pursue(products, products[atom_count + signal], scratch, atoms, coefficients)


@kernel(allocates=False, reorder_sums=True)
def _multiply(patches: Floats, ridge: Ridge, products: Doubles) -> None:
    """D'D + diag(ridge), and under it y'D for each signal."""
    atom_count = len(ridge.fixed)
    for first in range(len(patches)):
        for second in range(min(first + 1, atom_count)):
            total = 0.0  # Neighbouring atoms are too much alike for float32.
            for pixel in range(patches.shape[1]):
                total += np.float64(patches[first, pixel]) * np.float64(patches[second, pixel])
            products[first, second] = total
            if first < atom_count:
                products[second, first] = total
        if first < atom_count:
            products[first, first] += ridge.fixed[first] + ridge.relative * products[first, first]


@kernel(allocates=False)
def _pursue(
    gram: Doubles, correlations: Doubles, scratch: Doubles, atoms: Indices, coefficients: Floats
) -> None:
    """With Q the chosen atoms made orthonormal, `basis` is Q'D and `gains` Q'y."""
    basis, outside, gains = scratch[:-2], scratch[-2], scratch[-1]
    for atom in range(len(outside)):
        outside[atom] = gram[atom, atom]  # The squared norm of its part outside Q's span.

    for place in range(len(atoms)):
        best, best_score = 0, -1.0
        for atom in range(len(outside)):
            if outside[atom] > 0 and correlations[atom] ** 2 / outside[atom] > best_score:
                best, best_score = atom, correlations[atom] ** 2 / outside[atom]
        atoms[place], norm = best, np.sqrt(outside[best])
        gains[place] = correlations[best] / norm
        for atom in range(len(outside)):
            overlap = gram[best, atom]
            for earlier in range(place):
                overlap -= basis[earlier, best] * basis[earlier, atom]
            basis[place, atom] = overlap / norm
            correlations[atom] -= gains[place] * basis[place, atom]
            outside[atom] -= basis[place, atom] ** 2
        outside[best] = 0

    for place in range(len(atoms) - 1, -1, -1):
        coefficient = gains[place] / basis[place, atoms[place]]
        coefficients[place] = coefficient
        for earlier in range(place):
            gains[earlier] -= basis[earlier, atoms[place]] * coefficient
