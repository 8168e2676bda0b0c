"""Matching pursuit (Mallat and Zhang, 1993)."""

import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Floats
from fusion._support.compiled import kernel
from fusion.methods.sparse.codes import Codes
from fusion.methods.sparse.correlation import Batch, correlated_batches
from fusion.methods.sparse.dictionary import Dictionary
from fusion.methods.sparse.omp import ROUNDING
from fusion.methods.sparse.rows import argmax, subtract_multiple, sum_squares

_TURNS_PER_ATOM = 4


def matching_pursuit(
    signals: NDArray[np.floating], dictionary: Dictionary, *, max_atoms: int, tolerance: float = 0.0
) -> Codes:
    """Greedily solve ``min |x|_0  s.t.  |y - D x|_2 <= tolerance`` for each row y of `signals`.

    Each turn takes the atom most correlated with the residual out of it, and refits no other, so
    an atom may come again. A code also ends before it would hold more than `max_atoms` different
    atoms, or after four turns for each of them.
    """
    codes = Codes.zeros(len(signals), max_atoms)
    scores = np.zeros(len(dictionary.gram), np.float32)
    for batch in correlated_batches(signals[None], dictionary):
        _code_batch(batch, dictionary.gram, np.float32(tolerance**2), scores, codes)
    return codes


@kernel(allocates=False)
def _code_batch(
    batch: Batch, gram: Floats, enough: np.float32, scores: Floats, codes: Codes
) -> None:
    max_atoms = codes.atoms.shape[1]
    for slot in range(len(batch.energies)):
        row, energy, used = batch.first + slot, batch.energies[slot, 0], 0
        floor = max(enough, ROUNDING * energy)
        for _ in range(_TURNS_PER_ATOM * max_atoms):
            sum_squares(batch.correlations[slot], scores)
            atom, place = argmax(scores), 0
            while place < used and codes.atoms[row, place] != atom:
                place += 1
            if energy <= floor or scores[atom] == 0 or place == max_atoms:
                break
            gain = batch.correlations[slot, 0, atom]
            subtract_multiple(batch.correlations[slot, 0], gain, gram[atom])
            codes.atoms[row, place] = atom
            codes.coefficients[row, place] += gain
            energy -= gain * gain
            used = max(used, place + 1)
