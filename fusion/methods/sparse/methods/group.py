"""Group sparse representation (Li, Yin and Fang, 2012)."""

from pydantic import Field

from fusion.methods.sparse.activity import Coding
from fusion.methods.sparse.dictionary import Dictionary
from fusion.methods.sparse.method import DictionaryName, Neighbours, SparseMethod, Tolerance
from fusion.methods.sparse.patches import PATCH_SIDE, Patches
from fusion.methods.sparse.shared_support import group_omp


class GroupSparse(SparseMethod):
    """Patches are coded by whole groups of atoms, each group a cluster's principal components."""

    class Settings(SparseMethod.Settings):
        dictionary: DictionaryName = "clustered-pca"
        max_groups: int = Field(2, ge=1, le=PATCH_SIDE**2, description="most groups in a code")
        tolerance: Tolerance = 0.02
        neighbours: Neighbours = 0

    settings: Settings
    dictionary_kinds = ("grouped",)

    def code(self, patches: Patches, dictionary: Dictionary) -> Coding:
        limits = self.settings.model_dump(include={"max_groups", "tolerance"})
        return Coding.apart(group_omp, patches.details, dictionary, **limits)
