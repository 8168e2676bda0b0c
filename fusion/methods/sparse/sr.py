"""Fusion by sparse representation (Yang and Li, 2010; Liu, Liu and Wang, 2015)."""

from typing import Literal

from pydantic import Field

from fusion._support.arrays import Floats
from fusion._support.gpu import on_gpu
from fusion.errors import SettingsError
from fusion.methods import models
from fusion.methods.sparse.activity import Coding
from fusion.methods.sparse.codes import Codes
from fusion.methods.sparse.dictionary import Dictionary
from fusion.methods.sparse.lasso import basis_pursuit
from fusion.methods.sparse.matching import matching_pursuit
from fusion.methods.sparse.method import MaxAtoms, Neighbours, SparseMethod, Tolerance
from fusion.methods.sparse.omp import Pursuit, omp
from fusion.methods.sparse.patches import Layout, Patches
from fusion.methods.sparse.shared_support import simultaneous_omp

_GPU_CHUNK_PATCHES = 2**17
_LIMITS = {"max_atoms", "tolerance"}


class SparseRepresentation(SparseMethod):
    """Sliding 8x8 patches are coded by OMP, and the code with the largest l1 norm wins.

    Each zero-mean patch y is coded by ``min |x|_0  s.t.  |y - D x|_2 <= tolerance``, and ties go
    to the first source. The papers code until next to nothing is left, which takes up to 64 atoms.
    Here a few atoms choose the winner, which keeps its residual too: no detail is lost either way.
    """

    class Settings(SparseMethod.Settings):
        max_atoms: MaxAtoms = 5
        tolerance: Tolerance = 0.02
        pursuit: Pursuit | Literal["matching", "simultaneous", "l1"] = Field(
            "classic",
            description="classic or order-recursive OMP, matching, simultaneous (sources share "
            "their atoms) or l1",
        )
        neighbours: Neighbours = 0

    settings: Settings

    def __init__(self, settings: Settings, read_model: models.Reader = models.read_local) -> None:
        super().__init__(settings, read_model)
        if settings.neighbours and settings.pursuit in ("order-recursive", "matching"):
            raise SettingsError(
                f"pursuit={settings.pursuit} codes each patch alone: with neighbours, "
                "choose classic, simultaneous or l1"
            )

    @property
    def layout(self) -> Layout:
        return Layout(self.offsets, _GPU_CHUNK_PATCHES) if on_gpu() else super().layout

    @property
    def codes_sources_apart(self) -> bool:
        return self.settings.pursuit != "simultaneous"

    def code(self, patches: Patches, dictionary: Dictionary) -> Coding:
        return Coding(dictionary, patches.details, self.pursue(patches.details, dictionary))

    def pursue(self, signals: Floats, dictionary: Dictionary) -> Codes:
        """Code signals of (members, sources, count, 64)."""
        members, sources, count, length = signals.shape
        pursuit, limits = self.settings.pursuit, self.settings.model_dump(include=_LIMITS)
        bundles = signals.reshape(members, sources * count, length)
        if pursuit == "simultaneous":
            codes = simultaneous_omp(signals.reshape(-1, count, length), dictionary, **limits)
        elif pursuit == "l1":
            codes = basis_pursuit(bundles, dictionary, **limits)
        elif pursuit == "matching":
            codes = matching_pursuit(bundles[0], dictionary, **limits)
        elif members > 1:
            codes = simultaneous_omp(bundles, dictionary, **limits)
        elif on_gpu():
            from fusion.methods.sparse.torch_omp import torch_omp

            codes = torch_omp(bundles[0], dictionary, pursuit=pursuit, device="cuda", **limits)
        else:
            codes = omp(bundles[0], dictionary, pursuit=pursuit, **limits)
        return codes.reshape(members, sources, count)
