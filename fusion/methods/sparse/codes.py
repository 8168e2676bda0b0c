"""Sparse codes, as every solver returns them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Floats
from fusion._support.compiled import kernel
from fusion.methods.sparse.dictionary import Dictionary


class Codes(NamedTuple):
    """Both of (..., places). No atom has two places in a code, and unused places hold zeros."""

    atoms: NDArray[np.int32]
    coefficients: Floats

    @classmethod
    def zeros(cls, *shape: int) -> "Codes":
        return cls(np.zeros(shape, np.int32), np.zeros(shape, np.float32))

    def at(self, index: Any) -> "Codes":
        return Codes(self.atoms[index], self.coefficients[index])

    def reshape(self, *leading: int) -> "Codes":
        shape = (*leading, self.atoms.shape[-1])
        return Codes(self.atoms.reshape(shape), self.coefficients.reshape(shape))

    def scaled(self, weights: NDArray[Any]) -> "Codes":
        return Codes(self.atoms, (self.coefficients * weights).astype(np.float32, copy=False))

    def rebuild(self, dictionary: Dictionary) -> Floats:
        """D x for each code."""
        return self.combine(dictionary.atoms)

    def combine(self, atoms: Floats) -> Floats:
        """Each code's sum of the rows of `atoms`."""
        if self.atoms.max(initial=0) >= len(atoms):
            raise ValueError(f"these codes are of a dictionary with more than {len(atoms)} atoms")
        flat = self.reshape(-1)
        used, coefficients = flat.atoms.copy(), flat.coefficients.copy()  # In C order.
        signals = np.zeros((len(used), atoms.shape[1]), np.float32)
        _add_atoms(used, coefficients, atoms, signals)
        return signals.reshape(*self.atoms.shape[:-1], atoms.shape[1])


@kernel(allocates=False)
def _add_atoms(
    used: NDArray[np.int32], coefficients: Floats, atoms: Floats, signals: Floats
) -> None:
    for row in range(len(signals)):
        signal = signals[row]
        for place in range(used.shape[1]):
            coefficient, atom = coefficients[row, place], atoms[used[row, place]]
            if coefficient != 0:
                for sample in range(len(signal)):
                    signal[sample] += coefficient * atom[sample]
