"""K-SVD dictionary learning."""

import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Floats
from fusion.methods.sparse.codes import Codes
from fusion.methods.sparse.dictionary import Dictionary
from fusion.methods.sparse.learning.common import Rounds, pick_signals
from fusion.methods.sparse.omp import omp

_TWIN_CORRELATION = 0.99
_FEWEST_USES = 4


def ksvd(signals: Floats, *, atom_count: int, max_atoms: int, rounds: int, seed: int = 0) -> Rounds:
    """Lower ``|Y - D X|_F  s.t.  |x_i|_0 <= max_atoms``, for signals in the rows of Y.

    Yields the dictionary and the root-mean-square residual norm after each round. As in the
    approximate K-SVD of Rubinstein, Zibulevsky and Elad (2008), one power step stands in for each
    atom's SVD. Atoms that are hardly used, or that repeat another, start again as the residuals
    that are left largest.
    """
    signals = signals[np.linalg.norm(signals, axis=1) > 1e-6]
    dictionary = Dictionary.normalised(pick_signals(signals, atom_count, seed))
    for rounds_left in reversed(range(rounds)):
        codes = omp(signals, dictionary, max_atoms=max_atoms)
        residuals = signals - codes.rebuild(dictionary)
        atoms = dictionary.atoms.copy()
        uses = _update_atoms(atoms, codes, residuals)
        errors = np.linalg.norm(residuals, axis=1)
        if rounds_left:
            _restart_idle_atoms(atoms, uses, residuals, errors)
        dictionary = Dictionary.normalised(atoms)
        yield dictionary, float(np.sqrt(np.mean(errors**2)))


def _update_atoms(atoms: Floats, codes: Codes, residuals: Floats) -> NDArray[np.intp]:
    """Refit each atom and its coefficients in place, and return how many signals use it."""
    rows, places = np.nonzero(codes.coefficients)
    used = codes.atoms[rows, places]
    uses = np.bincount(used, minlength=len(atoms))
    for atom, entries in enumerate(np.split(np.argsort(used), np.cumsum(uses)[:-1])):
        if len(entries) == 0:
            continue
        users = rows[entries]
        coefficients = codes.coefficients[users, places[entries]]
        without_atom = residuals[users] + np.outer(coefficients, atoms[atom])
        direction = coefficients @ without_atom
        atoms[atom] = direction / np.linalg.norm(direction)
        residuals[users] = without_atom - np.outer(without_atom @ atoms[atom], atoms[atom])
    return uses


def _restart_idle_atoms(
    atoms: Floats, uses: NDArray[np.intp], residuals: Floats, errors: Floats
) -> None:
    has_twin = np.abs(np.tril(atoms @ atoms.T, -1)).max(axis=1) > _TWIN_CORRELATION
    idle = np.flatnonzero(has_twin | (uses < _FEWEST_USES))
    for atom, worst in zip(idle, np.argsort(-errors), strict=False):
        if errors[worst] > 0:
            atoms[atom] = residuals[worst] / errors[worst]
