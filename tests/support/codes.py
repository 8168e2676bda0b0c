"""Planted sparse problems, and real patches."""

import numpy as np

from fusion.methods.sparse.dictionary import Dictionary
from fusion.methods.sparse.patches import sample_patches
from support.images import photograph


def random_dictionary(count=96, length=64, seed=0, **structure):
    atoms = np.random.default_rng(seed).normal(size=(count, length))
    return Dictionary.normalised(atoms, **structure)


def planted_codes(rows, atom_count, sizes=(2, -1.2, 0.7), seed=1):
    random, codes = np.random.default_rng(seed), np.zeros((rows, atom_count))
    for code in codes:
        code[random.choice(atom_count, len(sizes), replace=False)] = random.permutation(sizes)
    return codes


def dense(codes, dictionary):
    """X, with a column for every atom."""
    return codes.combine(np.eye(len(dictionary.atoms), dtype=np.float32))


def real_patches(count, least_norm=0.1, with_means=False):
    plane = photograph()[..., 1].astype(np.float32) / 255
    details, means = sample_patches(plane, 4 * count, np.random.default_rng(0))
    patches = details + with_means * means[:, None]
    return patches[np.linalg.norm(details, axis=1) > least_norm][:count]
