"""The method of optimal directions for the joint model (Zhang, Fu, Li and Zou, 2013)."""

import numpy as np

from fusion._support.arrays import Floats
from fusion.methods.sparse.activity import Coding
from fusion.methods.sparse.dictionary import Dictionary
from fusion.methods.sparse.joint import joint_omp
from fusion.methods.sparse.learning.common import (
    Rounds,
    as_matrix,
    fit_atoms,
    pick_signals,
    root_mean_square,
)


def mod(pairs: Floats, *, atom_count: int, max_atoms: int, rounds: int, seed: int = 0) -> Rounds:
    """Lower ``sum_k |Y_k - D (C + U_k)|_F^2``, with `max_atoms` for C and the U_k together.

    `pairs` are (count, 2, length): the patches of two sources at one place.
    """
    start = pick_signals(pairs.reshape(-1, pairs.shape[2]), atom_count, seed)
    return _improve(Dictionary.normalised(start), pairs, max_atoms, rounds)


def mod_joint(
    pairs: Floats, *, atom_count: int, max_atoms: int, rounds: int, seed: int = 0
) -> Rounds:
    """Lower ``sum_k |Y_k - D_c C - D_u U_k|_F^2``, with half of the atoms in each dictionary."""
    sizes = [atom_count // 2, atom_count - atom_count // 2]
    common = pick_signals(pairs.sum(axis=1), sizes[0], seed)
    own = pick_signals(pairs.reshape(-1, pairs.shape[2]), sizes[1], seed)
    start = Dictionary.normalised(np.concatenate([common, own]), component_sizes=sizes)
    return _improve(start, pairs, max_atoms, rounds)


def _improve(dictionary: Dictionary, pairs: Floats, max_atoms: int, rounds: int) -> Rounds:
    """Alternate joint coding with the update ``D H = W``.

    It is solved for the change of D, with a trace of ridge. Where H is singular, that gives the
    point which the paper's Landweber steps approach, and an unused atom stays as it is.
    """
    signals = np.ascontiguousarray(pairs.transpose(1, 0, 2))
    atom_count = len(dictionary.atoms)
    for _ in range(rounds):
        common, own = joint_omp(signals, dictionary, max_atoms=max_atoms)
        coding = Coding(dictionary, signals[None], own.at(None), common)
        residuals = coding.residuals().reshape(-1, signals.shape[2])
        repeated = common.at(np.tile(np.arange(len(pairs)), len(signals)))
        codes = as_matrix(repeated, atom_count) + as_matrix(own, atom_count)
        change = fit_atoms(codes, residuals, ridge=1e-6)
        dictionary = Dictionary.normalised(
            **dictionary.tensors | {"atoms": dictionary.atoms + change}
        )
        yield dictionary, root_mean_square(residuals - codes @ change)
