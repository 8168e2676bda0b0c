"""Correlating signals with every atom, which is how each solver begins.

Unlike BLAS, this rounds alike wherever a signal stands in its batch, so tiles agree bit for bit.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Floats
from fusion._support.compiled import kernel
from fusion.methods.sparse.dictionary import Dictionary
from fusion.methods.sparse.simd import REGISTER, aligned_zeros, load, splat, store

_PANEL = 2 * REGISTER  # Six signals by two registers of atoms fill the register file.
_BATCH_SIGNALS = 120  # Their correlations stay in cache until the solver has used them.


class Batch(NamedTuple):
    """Bundles of signals that are coded together."""

    first: int
    """The number of the first bundle."""
    correlations: Floats
    """D'y, of (bundles, members, padded atoms). A solver may overwrite them."""
    energies: Floats
    """|y|^2, of (bundles, members)."""


def correlated_batches(bundles: NDArray[np.floating], dictionary: Dictionary) -> Iterator[Batch]:
    """Go through signals of (members, bundles, length), a few bundles at a time."""
    length, width = dictionary.atoms.shape[1], len(dictionary.gram)
    if bundles.ndim != 3 or bundles.shape[2] != length:
        raise ValueError(f"expected signals of (members, count, {length}), not {bundles.shape}")
    members, count, _ = bundles.shape
    signals = np.require(bundles.reshape(-1, length), np.float32, ["C", "W"])
    energies = np.einsum("nd,nd->n", signals, signals)
    rows = np.arange(members * count).reshape(members, count).T.copy()

    size = max(_BATCH_SIGNALS // members, 1)
    slots = np.zeros(size * members + 5, np.intp)
    correlations = aligned_zeros(len(slots), width)
    for first in range(0, count, size):
        batch = rows[first : first + size]
        slots[: batch.size] = batch.ravel()
        correlate(signals, slots, batch.size, dictionary.columns, width, correlations)
        yield Batch(first, correlations[: batch.size].reshape(*batch.shape, -1), energies[batch])


@kernel(allocates=False)
def correlate(
    signals: Floats,
    rows: NDArray[np.intp],
    count: int,
    columns: Floats,
    atom_count: int,
    correlations: Floats,
) -> None:
    """D'y for the signals in the first `count` of `rows`, which has room for whole sixes."""
    for atom in range(0, atom_count, _PANEL):
        for slot in range(0, count, 6):  # Spare slots hold earlier signals, which does no harm.
            y0, y1, y2 = signals[rows[slot]], signals[rows[slot + 1]], signals[rows[slot + 2]]
            y3, y4, y5 = signals[rows[slot + 3]], signals[rows[slot + 4]], signals[rows[slot + 5]]
            sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = splat(0, _PANEL)
            for sample in range(len(columns)):
                atoms = load(columns, (sample, atom), _PANEL)
                sum0 = sum0 + atoms * splat(y0[sample], _PANEL)
                sum1 = sum1 + atoms * splat(y1[sample], _PANEL)
                sum2 = sum2 + atoms * splat(y2[sample], _PANEL)
                sum3 = sum3 + atoms * splat(y3[sample], _PANEL)
                sum4 = sum4 + atoms * splat(y4[sample], _PANEL)
                sum5 = sum5 + atoms * splat(y5[sample], _PANEL)
            store(correlations, (slot, atom), sum0)
            store(correlations, (slot + 1, atom), sum1)
            store(correlations, (slot + 2, atom), sum2)
            store(correlations, (slot + 3, atom), sum3)
            store(correlations, (slot + 4, atom), sum4)
            store(correlations, (slot + 5, atom), sum5)
