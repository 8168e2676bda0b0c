"""The joint sparse model: what the sources have in common, and what each adds."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from fusion.errors import InputError
from fusion.methods.sparse.codes import Codes
from fusion.methods.sparse.dictionary import MAX_DICTIONARY_ATOMS, Dictionary
from fusion.methods.sparse.omp import omp


def joint_omp(
    signals: NDArray[np.floating], dictionary: Dictionary, *, max_atoms: int, tolerance: float = 0.0
) -> tuple[Codes, Codes]:
    """Greedily solve ``min |c|_0 + sum_k |u_k|_0  s.t.  y_k = D_c c + D_u u_k``, by OMP.

    `signals` are (sources, count, length), and `tolerance` bounds their root-mean-square residual.
    D_c and D_u are the two parts of a joint dictionary, and otherwise both are the whole of it.
    Returns the common codes c of (count,), and the innovations u of (sources, count).
    """
    sources, count, length = signals.shape
    stacked, owners, originals = _stack(dictionary, sources)
    codes = omp(
        signals.transpose(1, 0, 2).reshape(count, sources * length),
        stacked,
        max_atoms=max_atoms,
        tolerance=tolerance * np.sqrt(sources),
        pursuit="classic",
    )
    is_owned = owners[codes.atoms] == np.arange(sources + 1)[:, None, None]
    split = Codes(originals[codes.atoms] * is_owned, codes.coefficients * is_owned)
    return split.at(0).scaled(np.sqrt(np.float32(1 / sources))), split.at(np.s_[1:])


@lru_cache(maxsize=2)
def _stack(
    dictionary: Dictionary, sources: int
) -> tuple[Dictionary, NDArray[np.intp], NDArray[np.int32]]:
    """The stacked system, and for each of its atoms the owner (0 if common) and the original."""
    common = own = np.arange(len(dictionary.atoms), dtype=np.int32)
    if dictionary.kind == "joint":
        common, own = np.split(common, dictionary.part_starts[1:2])
    if sources > (most := (MAX_DICTIONARY_ATOMS - len(common)) // len(own)):
        raise InputError(
            f"the joint model takes {most} sources with a dictionary of this size, not {sources}"
        )
    shared = np.tile(dictionary.atoms[common], sources)
    separate = np.kron(np.eye(sources, dtype=np.float32), dictionary.atoms[own])
    return (
        Dictionary.normalised(np.concatenate([shared, separate])),
        np.repeat(np.arange(sources + 1), [len(common), *[len(own)] * sources]),
        np.concatenate([common, *[own] * sources]),
    )
