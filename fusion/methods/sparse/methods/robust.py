"""Robust sparse representation, and its multi-task form (Zhang and Levine, 2016)."""

import math

from pydantic import Field

from fusion.methods.sparse.activity import Coding
from fusion.methods.sparse.dictionary import Dictionary
from fusion.methods.sparse.lasso import robust_lasso
from fusion.methods.sparse.method import (
    ActivityName,
    DictionaryName,
    MaxAtoms,
    Neighbours,
    SparseMethod,
    Step,
)
from fusion.methods.sparse.patches import Patches


class Robust(SparseMethod):
    """The dictionary explains what is blurred, and the patch that leaves the largest error wins."""

    class Settings(SparseMethod.Settings):
        step: Step = 4
        dictionary: DictionaryName = "scene:data"
        activity: ActivityName = "error"
        max_atoms: MaxAtoms = 16
        error_weight: float = Field(
            2.5, gt=0, le=1e6, description="weight of the error against the code's l1 norm"
        )
        neighbours: Neighbours = 0

    settings: Settings

    def code(self, patches: Patches, dictionary: Dictionary) -> Coding:
        # A joint error grows as the root of the number of tasks, and their codes as the number.
        weight = self.settings.error_weight * math.sqrt(len(patches.details))
        limits = {"max_atoms": self.settings.max_atoms, "error_weight": weight}
        return Coding.apart(robust_lasso, patches.details, dictionary, **limits)


class MultiTaskRobust(Robust):
    """As `rsr`, with one joint error for a patch and its neighbours."""

    class Settings(Robust.Settings):
        neighbours: Neighbours = 8
