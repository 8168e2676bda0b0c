"""A dictionary of atoms, the forms of it that solvers need, and where dictionaries come from."""

import hashlib
from collections.abc import Mapping
from functools import cache, cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fusion.errors import SettingsError
from fusion.methods import models
from fusion.methods.sparse import fixed_atoms
from fusion.methods.sparse.patches import PATCH_SIDE
from fusion.methods.sparse.simd import WIDEST_REGISTER, aligned_zeros

Kind = Literal["plain", "non-negative", "grouped", "oriented", "joint", "coupled"]
Tensors = Mapping[str, NDArray[Any]]

# The same on every processor, so that a dictionary laid out on one node suits them all.
ATOM_MULTIPLE = 4 * WIDEST_REGISTER
MAX_DICTIONARY_ATOMS = 4096
ORIENTATIONS = 6

# One tensor beside the atoms may give a dictionary a structure. Sizes cut the atoms into parts.
_KINDS: dict[str, Kind] = {
    "group_sizes": "grouped",
    "orientation_sizes": "oriented",  # One part for each orientation, and a last for none.
    "component_sizes": "joint",  # The common part, and the innovations'.
    "sharp_atoms": "coupled",  # What each atom stands for at twice the resolution.
}
_TENSORS = {"atoms", *_KINDS}
_PART_COUNTS = {"oriented": ORIENTATIONS + 1, "joint": 2}

_FIXED = {"dct": fixed_atoms.cosines, "hybrid": fixed_atoms.hybrid}
LEARNED = (
    *("ksvd", "ksvd-128", "ksvd-256", "ksvd-512", "ksvd-1024", "mod", "mod-joint"),
    *("clustered-pca", "oriented", "non-negative", "coupled", "data"),
)


class Dictionary:
    """Atoms of unit norm, one in each row, and at most one tensor of `structure`."""

    def __init__(self, atoms: ArrayLike, **structure: ArrayLike) -> None:
        self.atoms = np.array(atoms, np.float32, order="C")
        if self.atoms.ndim != 2 or not 0 < len(self.atoms) <= MAX_DICTIONARY_ATOMS:
            raise SettingsError(
                f"a dictionary has 1 to {MAX_DICTIONARY_ATOMS} atoms, one in each row; "
                f"this one has the shape {self.atoms.shape}"
            )
        if not np.allclose(np.linalg.norm(self.atoms, axis=1), 1, atol=1e-5):
            raise SettingsError("every atom of a dictionary must have unit norm")
        if len(structure) > 1 or structure.keys() - _KINDS.keys():
            raise SettingsError(f"beside its atoms, a dictionary has one of {', '.join(_KINDS)}")
        self.atoms.flags.writeable = False

        self.kind: Kind = "non-negative" if self.atoms.min() >= 0 else "plain"
        self.tensors: dict[str, NDArray[Any]] = {"atoms": self.atoms}
        for name, tensor in structure.items():
            self.kind = _KINDS[name]
            check = self._check_sharp_atoms if self.kind == "coupled" else self._check_sizes
            self.tensors[name] = check(np.asarray(tensor))

    @classmethod
    def normalised(cls, atoms: NDArray[np.floating], **structure: ArrayLike) -> "Dictionary":
        return cls(atoms / np.linalg.norm(atoms, axis=1, keepdims=True), **structure)

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Dictionary":
        return cls(**tensors)

    def __reduce__(self) -> tuple[Any, tuple[Tensors]]:
        return Dictionary.from_tensors, (self.tensors,)  # Cached forms would lose their alignment.

    @property
    def fused_atoms(self) -> NDArray[np.float32]:
        """The atoms that a fused patch is built from."""
        return self.tensors.get("sharp_atoms", self.atoms)

    @cached_property
    def part_starts(self) -> NDArray[np.intp]:
        """Where each part begins, and where the last one ends."""
        sizes = (tensor for name, tensor in self.tensors.items() if name.endswith("_sizes"))
        return np.cumsum([0, *next(sizes, [len(self.atoms)])], dtype=np.intp)

    @cached_property
    def parts(self) -> list["Dictionary"]:
        return [Dictionary(atoms) for atoms in np.split(self.atoms, self.part_starts[1:-1])]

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

    @property
    def digest(self) -> str:
        contents = b"".join(tensor.tobytes() for tensor in self.tensors.values())
        return hashlib.sha256(contents).hexdigest()

    def to_bytes(self, recipe: str) -> bytes:
        return models.encode("dictionary", self.tensors, recipe)

    def _check_sharp_atoms(self, sharp: NDArray[Any]) -> NDArray[np.float32]:
        if sharp.shape != self.atoms.shape or not np.isfinite(sharp).all():
            raise SettingsError("a coupled dictionary needs one finite sharp atom for each atom")
        sharp = np.array(sharp, np.float32, order="C")
        sharp.flags.writeable = False
        return sharp

    def _check_sizes(self, sizes: NDArray[Any]) -> NDArray[np.int64]:
        is_counts = sizes.ndim == 1 and sizes.dtype.kind in "iu"
        if not is_counts or sum(sizes.tolist()) != len(self.atoms) or sizes.min() < 1:
            raise SettingsError(f"the sizes of the parts must add up to {len(self.atoms)} atoms")
        if len(sizes) != (count := _PART_COUNTS.get(self.kind, len(sizes))):
            raise SettingsError(f"{self.kind} dictionaries have {count} parts, not {len(sizes)}")
        return sizes.astype(np.int64)


def load_dictionary(name: str, read: models.Reader = models.read_local) -> Dictionary:
    """Find a dictionary of 8x8 patches by its bundled name, or else in the file at `name`."""
    if name in _FIXED or name in LEARNED:
        return _bundled("ksvd-512" if name == "ksvd" else name)
    models.require_model_file("dictionary", name, [*LEARNED, *_FIXED])
    return _decode(read(name), name)


@cache
def _bundled(name: str) -> Dictionary:
    if name in _FIXED:
        return Dictionary.normalised(_FIXED[name]())
    return _decode(models.read_bundled(name), name)


def _decode(data: bytes, name: str) -> Dictionary:
    tensors = models.decode("dictionary", data, name)
    if "atoms" not in tensors or tensors["atoms"].shape[1:] != (PATCH_SIDE**2,):
        raise SettingsError(f"{name}: needs a tensor 'atoms' with {PATCH_SIDE**2} columns")
    try:
        return Dictionary.from_tensors({key: tensors[key] for key in tensors if key in _TENSORS})
    except SettingsError as error:
        raise SettingsError(f"{name}: {error}") from None
