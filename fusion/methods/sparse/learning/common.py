"""What the learners share."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fusion._support.arrays import Floats
from fusion.errors import InputError
from fusion.methods.sparse.codes import Codes
from fusion.methods.sparse.dictionary import Dictionary

# After each round: the dictionary so far, and the objective that its learner lowers.
Rounds = Iterator[tuple[Dictionary, float]]


def pick_signals(signals: Floats, count: int, seed: int) -> Floats:
    """Some of the signals that are not zero, to start from."""
    signals = signals[np.linalg.norm(signals, axis=1) > 1e-6]
    if len(signals) < count:
        raise InputError(f"{count} atoms need as many patches that are not flat")
    return np.random.default_rng(seed).choice(signals, count, replace=False)


def root_mean_square(residuals: Floats) -> float:
    """Of the norms along the last axis."""
    return float(np.sqrt(np.mean(np.square(residuals).sum(axis=-1), dtype=float)))


def as_matrix(codes: Codes, atom_count: int) -> sparse.csr_array:
    """X, with one code in each row."""
    used, coefficients = codes.reshape(-1)
    rows = np.arange(used.size + 1, step=used.shape[1])
    entries = coefficients.ravel().astype(float), used.ravel().copy(), rows
    matrix = sparse.csr_array(entries, shape=(len(used), atom_count))
    matrix.eliminate_zeros()
    return matrix


def fit_atoms(codes: sparse.csr_array, targets: Floats, ridge: float) -> NDArray[Any]:
    """Solve ``min |targets - X A|^2 + r |A|^2``, for r a share of an atom's mean energy in X."""
    gram = (codes.T @ codes).toarray()
    gram += (ridge * gram.diagonal().mean() + 1e-12) * np.eye(len(gram))
    return np.linalg.solve(gram, codes.T @ targets)
