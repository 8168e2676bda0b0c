"""Non-negative sparse coding (Hoyer, 2002), with the atom update of Mairal et al. (2010)."""

import numpy as np

from fusion._support.arrays import Floats
from fusion.methods.sparse.dictionary import Dictionary
from fusion.methods.sparse.lasso import non_negative_lasso
from fusion.methods.sparse.learning.common import Rounds, as_matrix, pick_signals

PENALTY = 0.05
_MAX_ATOMS = 32


def non_negative(signals: Floats, *, atom_count: int, rounds: int, seed: int = 0) -> Rounds:
    """Lower ``|Y - D X|_F^2 / 2 + 0.05 sum(X)  s.t.  D >= 0, X >= 0``, on patches with their means.

    The first atoms are patches less their darkest pixel: whole ones are all nearly flat.
    """
    signals = np.maximum(signals, 0)
    start = pick_signals(signals - signals.min(axis=1, keepdims=True), atom_count, seed)
    start[0] = 1
    dictionary = Dictionary.normalised(start)
    for _ in range(rounds):
        found = non_negative_lasso(signals[None], dictionary, max_atoms=_MAX_ATOMS, penalty=PENALTY)
        codes, atoms = as_matrix(found, atom_count), dictionary.atoms.astype(float)
        gram, products = (codes.T @ codes).toarray(), codes.T @ signals
        for index, atom in enumerate(atoms):
            best = np.maximum(products[index] - gram[index] @ atoms + gram[index, index] * atom, 0)
            if best.any():
                atom[:] = best / np.linalg.norm(best)
        dictionary = Dictionary.normalised(atoms)
        objective = np.square(signals - codes @ atoms).sum() / 2 + PENALTY * codes.sum()
        yield dictionary, float(objective / len(signals))
