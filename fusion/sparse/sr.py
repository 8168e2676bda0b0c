"""Fusion by sparse representation (Yang and Li, 2010; Liu, Liu and Wang, 2015)."""

import hashlib
from typing import Literal

import numpy as np
from pydantic import Field

from fusion import models
from fusion.method import Method, Plane, Window
from fusion.sparse.dictionary import load_dictionary
from fusion.sparse.omp import Codes, Pursuit, omp
from fusion.sparse.patches import PATCH_SIDE, Patches, fuse_patches


class SparseRepresentation(Method):
    """Sliding 8x8 patches are coded by OMP, and the code with the largest l1 norm wins.

    Each zero-mean patch y is coded by ``min |x|_0  s.t.  |y - D x|_2 <= tolerance``, and ties go
    to the first source. The papers code until next to nothing is left, which takes up to 64 atoms.
    Here a few atoms choose the winner, which keeps its residual too: no detail is lost either way.
    """

    class Settings(Method.Settings):
        step: int = Field(2, ge=1, le=PATCH_SIDE, description="pixels from one patch to the next")
        max_atoms: int = Field(5, ge=1, le=PATCH_SIDE**2, description="most atoms in a code")
        tolerance: float = Field(
            0.02, ge=0, le=1e6, description="residual norm at which a code ends; pixels in [0, 1]"
        )
        dictionary: str = Field("ksvd", description="ksvd, dct, or the path or URL of a file")
        pursuit: Pursuit = Field(
            "classic",
            description="next atom: classic (most correlated) or order-recursive (lowest residual)",
        )
        mean: Literal["winner", "largest", "average"] = Field(
            "winner", description="brightness of a fused patch: winner, largest or average"
        )
        rebuild: Literal["pixels", "codes"] = Field(
            "pixels", description="detail of a fused patch: the winner's pixels, or its codes alone"
        )

    settings: Settings
    halo = PATCH_SIDE

    def __init__(self, settings: Settings, read_model: models.Reader = models.read_local) -> None:
        super().__init__(settings)
        self.lattice = settings.step
        self.dictionary = load_dictionary(settings.dictionary, read_model)
        self.model_digest = hashlib.sha256(self.dictionary.atoms.tobytes()).hexdigest()

    def fuse(self, window: Window, context: None) -> Plane:
        return fuse_patches(window.planes, self.settings.step, self._keep_most_active)

    def _keep_most_active(self, patches: Patches) -> Patches:
        settings = self.settings
        sources, count = patches.means.shape
        details = patches.details.reshape(sources * count, -1)
        codes = omp(
            details,
            self.dictionary,
            max_atoms=settings.max_atoms,
            tolerance=settings.tolerance,
            pursuit=settings.pursuit,
        )
        activity = np.einsum("nk->n", np.abs(codes.coefficients)).reshape(sources, count)
        winners = activity.argmax(axis=0) * count + np.arange(count)

        if settings.rebuild == "pixels":
            detail = details.take(winners, axis=0)
        else:
            detail = Codes(*(part[winners] for part in codes)).rebuild(self.dictionary)
        match settings.mean:
            case "winner":
                return Patches(detail, patches.means.take(winners))
            case "largest":
                return Patches(detail, patches.means.max(axis=0))
            case "average":
                return Patches(detail, patches.means.mean(axis=0))
