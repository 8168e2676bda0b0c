"""Non-negative sparse representation (Wang, Peng, Feng, He and Fan, 2014)."""

import numpy as np
from pydantic import Field

from fusion._support.arrays import Floats
from fusion.methods.sparse.activity import Coding
from fusion.methods.sparse.dictionary import Dictionary
from fusion.methods.sparse.lasso import non_negative_lasso
from fusion.methods.sparse.method import ActivityName, DictionaryName, MaxAtoms, SparseMethod, Step
from fusion.methods.sparse.patches import PATCH_SIDE, Patches


class NonNegative(SparseMethod):
    """Patches keep their brightness and are sums of non-negative atoms, so bright ones win."""

    class Settings(SparseMethod.Settings):
        step: Step = 4
        dictionary: DictionaryName = "non-negative"
        activity: ActivityName = "sparseness"
        max_atoms: MaxAtoms = 24
        penalty: float = Field(0.05, gt=0, le=1e6, description="weight of a code's l1 norm")

    settings: Settings
    dictionary_kinds = ("non-negative",)

    def energies(self, patches: Patches) -> Floats:
        return super().energies(patches) + np.square(PATCH_SIDE * patches.means).sum(axis=0)

    def code(self, patches: Patches, dictionary: Dictionary) -> Coding:
        pixels = patches.details + patches.means[..., None]
        limits = self.settings.model_dump(include={"max_atoms", "penalty"})
        return Coding.apart(non_negative_lasso, pixels, dictionary, **limits)
