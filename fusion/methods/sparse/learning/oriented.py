"""The sub-dictionaries of the adaptive model (Liu and Wang, 2015)."""

import numpy as np

from fusion._support.arrays import Floats
from fusion.errors import InputError
from fusion.methods.sparse.dictionary import ORIENTATIONS, Dictionary
from fusion.methods.sparse.learning.common import Rounds
from fusion.methods.sparse.learning.ksvd import ksvd
from fusion.methods.sparse.orientation import orientations


def oriented(
    signals: Floats, *, atom_count: int, max_atoms: int, rounds: int, seed: int = 0
) -> Rounds:
    """K-SVD on the patches of each orientation, with a seventh of the atoms for each.

    The general dictionary learns from every seventh patch, whatever its orientation, because few
    patches have none.
    """
    bins, size = orientations(signals), max(atom_count // (ORIENTATIONS + 1), 1)
    subsets = [signals[bins == orientation] for orientation in range(ORIENTATIONS)]
    subsets.append(signals[:: ORIENTATIONS + 1])
    counts = [len(subset) for subset in subsets]
    if min(counts) < size:
        raise InputError(f"each orientation needs {size} patches, and one has {min(counts)}")
    learners = [
        ksvd(subset, atom_count=size, max_atoms=max_atoms, rounds=rounds, seed=seed)
        for subset in subsets
    ]
    for results in zip(*learners, strict=True):
        atoms = np.concatenate([part.atoms for part, _ in results])
        error = np.sqrt(np.average([error**2 for _, error in results], weights=counts))
        yield Dictionary(atoms, orientation_sizes=[size] * len(subsets)), float(error)
