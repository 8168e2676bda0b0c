"""OMP for signals that share their atoms, and for atoms that come in groups.

Simultaneous OMP (Tropp, Gilbert and Strauss, 2006) and group OMP (Eldar, Kuppinger and Bolcskei,
2010) are one loop: it scores a group of atoms over a bundle of signals. As in `omp`, the chosen
atoms are made orthonormal through the Gram matrix, here once for the whole bundle.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Floats
from fusion._support.compiled import kernel
from fusion.methods.sparse.codes import Codes
from fusion.methods.sparse.correlation import Batch, correlated_batches
from fusion.methods.sparse.dictionary import Dictionary
from fusion.methods.sparse.omp import DEPENDENT, ROUNDING
from fusion.methods.sparse.rows import BLOCK, argmax, subtract_multiple, sum_squares
from fusion.methods.sparse.simd import aligned_zeros, load, splat, store

# Groups overlap, and an atom that is nearly in the span would take a huge coefficient for nothing.
_NEARLY_SPANNED = np.float32(0.05)


class _Problem(NamedTuple):
    gram: Floats
    group_starts: NDArray[np.intp]
    max_groups: int
    enough: np.float32  # The squared tolerance.
    dependent: np.float32


class _Scratch(NamedTuple):
    scores: Floats
    support: NDArray[np.intp]
    basis: Floats  # Q'D
    gains: Floats  # Q'y, of (members, places).


def simultaneous_omp(
    bundles: NDArray[np.floating], dictionary: Dictionary, *, max_atoms: int, tolerance: float = 0.0
) -> Codes:
    """Greedily solve ``min |X|_row,0  s.t.  |y_k - D x_k|_2 <= tolerance`` for each bundle.

    `bundles` are (members, count, length), and the members of one get the same atoms. The next
    atom has the largest sum of squared correlations with their residuals.
    """
    singles = np.arange(len(dictionary.atoms) + 1)
    problem = _Problem(dictionary.gram, singles, max_atoms, np.float32(tolerance**2), DEPENDENT)
    return _solve(bundles, dictionary, problem, max_atoms)


def group_omp(
    bundles: NDArray[np.floating],
    dictionary: Dictionary,
    *,
    max_groups: int,
    tolerance: float = 0.0,
) -> Codes:
    """Greedily solve ``min |x|_2,0  s.t.  |y - D x|_2 <= tolerance``, which counts groups in use.

    The groups are the dictionary's parts, and the next one has the largest ``|D_g' r|_2``. An atom
    with under 5% of its energy outside the chosen span is passed over. `bundles` are as for
    `simultaneous_omp`.
    """
    starts, enough = dictionary.part_starts, np.float32(tolerance**2)
    places = min(max_groups * int(np.diff(starts).max()), dictionary.atoms.shape[1])
    problem = _Problem(dictionary.gram, starts, max_groups, enough, _NEARLY_SPANNED)
    return _solve(bundles, dictionary, problem, places)


def _solve(
    bundles: NDArray[np.floating], dictionary: Dictionary, problem: _Problem, places: int
) -> Codes:
    codes = Codes.zeros(*bundles.shape[:2], places)
    rows = aligned_zeros(places + 1, len(problem.gram))
    gains = np.zeros((len(bundles), places), np.float32)
    scratch = _Scratch(rows[0], np.zeros(places, np.intp), rows[1:], gains)
    for batch in correlated_batches(bundles, dictionary):
        _code_batch(batch, problem, scratch, codes)
    return codes


@kernel(allocates=False)
def _code_batch(batch: Batch, problem: _Problem, scratch: _Scratch, codes: Codes) -> None:
    for slot in range(len(batch.energies)):
        correlations, energies = batch.correlations[slot], batch.energies[slot]
        floor, chosen = max(problem.enough, ROUNDING * _largest(energies)), int(np.intp(0))
        for _ in range(problem.max_groups):
            if _largest(energies) <= floor:
                break
            sum_squares(correlations, scratch.scores)
            group, before = _best_group(scratch.scores, problem.group_starts), chosen
            for atom in range(problem.group_starts[group], problem.group_starts[group + 1]):
                if chosen < len(scratch.support):
                    chosen += _take_atom(atom, chosen, correlations, energies, problem, scratch)
            if chosen == before:
                break
        _write_codes(batch.first + slot, chosen, scratch, codes)


@kernel(allocates=False)
def _largest(energies: Floats) -> np.float32:
    most = np.float32(0)
    for member in range(len(energies)):
        most = max(most, energies[member])
    return most


@kernel(allocates=False)
def _best_group(scores: Floats, starts: NDArray[np.intp]) -> Any:
    if starts[-1] == len(starts) - 1:  # Every atom is a group.
        return argmax(scores)
    best, best_score = 0, np.float32(0)
    for group in range(len(starts) - 1):
        score = np.float32(0)
        for atom in range(starts[group], starts[group + 1]):
            score += scores[np.uintp(atom)]
        if score > best_score:
            best, best_score = group, score
    return best


@kernel(allocates=False)
def _take_atom(
    atom: int,
    place: int,
    correlations: Floats,
    energies: Floats,
    problem: _Problem,
    scratch: _Scratch,
) -> bool:
    """Take an atom out of every member's residual, unless the chosen ones span it."""
    basis, pivot = scratch.basis, np.float32(1)
    for earlier in range(place):
        pivot -= basis[earlier, atom] * basis[earlier, atom]
    if not pivot > problem.dependent:
        return False
    scale = np.float32(1) / np.sqrt(pivot)
    for start in range(0, len(problem.gram), BLOCK):
        direction = load(problem.gram, (atom, start), BLOCK)
        for earlier in range(place):
            overlap = splat(basis[earlier, atom], BLOCK)
            direction = direction - overlap * load(basis, (earlier, start), BLOCK)
        store(basis, (place, start), direction * splat(scale, BLOCK))
    for member in range(len(energies)):
        gain = correlations[member, atom] * scale
        subtract_multiple(correlations[member], gain, basis[place])
        energies[member] -= gain * gain
        scratch.gains[member, place] = gain
    scratch.support[place] = atom
    return True


@kernel(allocates=False)
def _write_codes(row: int, chosen: int, scratch: _Scratch, codes: Codes) -> None:
    """Solve ``Q'D x = Q'y``, which is triangular on the support."""
    for member in range(len(scratch.gains)):
        for place in range(chosen - 1, -1, -1):
            atom = scratch.support[place]
            coefficient = scratch.gains[member, place] / scratch.basis[place, atom]
            codes.atoms[member, row, place] = atom
            codes.coefficients[member, row, place] = coefficient
            for earlier in range(place):
                scratch.gains[member, earlier] -= scratch.basis[earlier, atom] * coefficient
