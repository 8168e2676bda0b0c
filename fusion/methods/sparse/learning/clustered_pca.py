"""Joint patch clustering with PCA (Kim, Han and Ko, 2016)."""

import numpy as np

from fusion._support.arrays import Floats
from fusion.methods.sparse.dictionary import Dictionary
from fusion.methods.sparse.learning.common import Rounds, pick_signals

GROUP_SIZE = 8


def clustered_pca(signals: Floats, *, atom_count: int, rounds: int, seed: int = 0) -> Rounds:
    """Lower ``sum_i min_g |y_i - D_g D_g' y_i|^2``, for orthonormal groups D_g of eight atoms.

    Patches are scaled to unit norm, so that they cluster by structure and not by contrast. Each
    round takes every cluster's principal components, and then moves each patch to the cluster that
    describes it best. Unlike k-means, this sees an edge and its negative as alike.
    """
    centres = pick_signals(signals, max(atom_count // GROUP_SIZE, 1), seed)
    signals = signals / np.maximum(np.linalg.norm(signals, axis=1, keepdims=True), 1e-6)
    clusters = np.abs(signals @ Dictionary.normalised(centres).atoms.T).argmax(axis=1)
    for _ in range(rounds):
        groups = [_components(signals[clusters == cluster]) for cluster in range(len(centres))]
        kept = np.array([np.square(signals @ group.T).sum(axis=1) for group in groups])
        clusters = kept.argmax(axis=0)
        lost = np.square(signals).sum(axis=1) - kept.max(axis=0)
        sizes = [GROUP_SIZE] * len(groups)
        dictionary = Dictionary.normalised(np.concatenate(groups), group_sizes=sizes)
        yield dictionary, float(np.sqrt(max(lost.mean(), 0)))


def _components(signals: Floats) -> Floats:
    _, vectors = np.linalg.eigh(signals.T @ signals)
    return vectors.T[::-1][:GROUP_SIZE].astype(np.float32)
