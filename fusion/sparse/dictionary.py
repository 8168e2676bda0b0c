"""A dictionary of atoms, the forms of it that solvers need, and where dictionaries come from."""

from functools import cache, cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fusion import models
from fusion.errors import SettingsError
from fusion.sparse.patches import PATCH_SIDE
from fusion.sparse.simd import WIDEST_REGISTER, aligned_zeros

# The same on every processor, so that a dictionary laid out on one node suits them all.
ATOM_MULTIPLE = 4 * WIDEST_REGISTER
MAX_DICTIONARY_ATOMS = 4096


class Dictionary:
    """Atoms of unit norm, one in each row."""

    def __init__(self, atoms: ArrayLike) -> None:
        self.atoms = np.array(atoms, np.float32, order="C")
        if self.atoms.ndim != 2 or not 0 < len(self.atoms) <= MAX_DICTIONARY_ATOMS:
            raise SettingsError(
                f"a dictionary has 1 to {MAX_DICTIONARY_ATOMS} atoms, one in each row; "
                f"this one has the shape {self.atoms.shape}"
            )
        if not np.allclose(np.linalg.norm(self.atoms, axis=1), 1, atol=1e-5):
            raise SettingsError("every atom of a dictionary must have unit norm")
        self.atoms.flags.writeable = False

    @classmethod
    def normalised(cls, atoms: NDArray[np.floating]) -> "Dictionary":
        return cls(atoms / np.linalg.norm(atoms, axis=1, keepdims=True))

    def __reduce__(self) -> tuple[type, tuple[NDArray[np.float32]]]:
        return Dictionary, (self.atoms,)  # The cached forms would lose their alignment.

    @cached_property
    def columns(self) -> NDArray[np.float32]:
        """D, of (signal length, atoms), with zero atoms added to fill whole vectors."""
        count, length = self.atoms.shape
        # One spare cache line a row keeps the rows from competing for the same cache sets.
        columns = aligned_zeros(length, count + -count % ATOM_MULTIPLE + WIDEST_REGISTER)
        columns[:, :count] = self.atoms.T
        return columns

    @cached_property
    def gram(self) -> NDArray[np.float32]:
        """The Gram matrix of the atoms, padded likewise."""
        count = len(self.atoms)
        gram = aligned_zeros(*[count + -count % ATOM_MULTIPLE] * 2)
        exact = self.atoms.astype(np.float64)
        gram[:count, :count] = exact @ exact.T
        return gram

    def to_bytes(self, recipe: str) -> bytes:
        return models.encode("dictionary", {"atoms": self.atoms}, recipe)


def overcomplete_dct(row_frequencies: int = 16, column_frequencies: int = 32) -> Dictionary:
    """Products of cosines: atom j of L along an axis is cos(pi j t / L), centred unless j = 0."""

    def cosines(count: int) -> NDArray[np.float64]:
        atoms = np.cos(np.pi * np.outer(np.arange(count), np.arange(PATCH_SIDE)) / count)
        atoms[1:] -= atoms[1:].mean(axis=1, keepdims=True)
        return atoms

    return Dictionary.normalised(np.kron(cosines(row_frequencies), cosines(column_frequencies)))


def load_dictionary(name: str, read: models.Reader = models.read_local) -> Dictionary:
    """Find a dictionary of 8x8 patches by its bundled name, or else in the file at `name`."""
    if name in _BUNDLED:
        return _BUNDLED[name]()
    models.require_model_file("dictionary", name, _BUNDLED)
    return _decode(read(name), name)


def _decode(data: bytes, name: str) -> Dictionary:
    atoms = models.decode("dictionary", data, name).get("atoms")
    if atoms is None or atoms.shape[1:] != (PATCH_SIDE**2,):
        raise SettingsError(f"{name}: needs a tensor 'atoms' with {PATCH_SIDE**2} columns")
    try:
        return Dictionary(atoms)
    except SettingsError as error:
        raise SettingsError(f"{name}: {error}") from None


_BUNDLED = {
    "ksvd": cache(lambda: _decode(models.read_bundled("ksvd-512"), "ksvd")),
    "dct": cache(overcomplete_dct),
}
