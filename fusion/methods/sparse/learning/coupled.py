"""Coupled dictionaries, which tie enlarged patches to sharp ones (Yang et al., 2010)."""

import numpy as np

from fusion._support.arrays import Floats
from fusion.methods.sparse.dictionary import Dictionary
from fusion.methods.sparse.learning.common import Rounds, as_matrix, fit_atoms, root_mean_square
from fusion.methods.sparse.learning.ksvd import ksvd
from fusion.methods.sparse.omp import omp


def coupled(
    pairs: Floats, *, atom_count: int, max_atoms: int, rounds: int, seed: int = 0
) -> Rounds:
    """Lower ``|Y_L - D_L X|_F^2 + |Y_H - D_H X|_F^2``, by K-SVD on the stacked pairs.

    `pairs` are (count, 2, length): a patch that was reduced and enlarged again, and its original.
    Fusion can code only the first, so D_H is then refitted to the codes that D_L alone gives.
    """
    enlarged, lost = pairs[:, 0], pairs[:, 1] - pairs[:, 0]
    stacked = pairs.reshape(len(pairs), -1)
    for both, _ in ksvd(
        stacked, atom_count=atom_count, max_atoms=max_atoms, rounds=rounds, seed=seed
    ):
        low = Dictionary.normalised(both.atoms[:, : enlarged.shape[1]] + np.float32(1e-12))
        codes = as_matrix(omp(enlarged, low, max_atoms=max_atoms, pursuit="classic"), atom_count)
        sharpening = fit_atoms(codes, lost, ridge=1e-2)
        error = root_mean_square(lost - codes @ sharpening)
        yield Dictionary(low.atoms, sharp_atoms=low.atoms + sharpening), error
