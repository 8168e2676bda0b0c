"""Joint sparse representation (Yu, Qiu, Bi and Wang, 2011; Zhang, Fu, Li and Zou, 2013)."""

from typing import ClassVar

from fusion.methods.sparse.activity import Coding
from fusion.methods.sparse.dictionary import Dictionary, Kind
from fusion.methods.sparse.joint import joint_omp
from fusion.methods.sparse.method import DictionaryName, MaxAtoms, RuleName, SparseMethod, Tolerance
from fusion.methods.sparse.patches import Patches


class Joint(SparseMethod):
    """What the sources share is kept once, and what each has of its own is added to it."""

    class Settings(SparseMethod.Settings):
        dictionary: DictionaryName = "mod"
        rule: RuleName = "sum"
        max_atoms: MaxAtoms = 10
        tolerance: Tolerance = 0.02

    settings: Settings
    dictionary_kinds: ClassVar[tuple[Kind, ...]] = ("plain", "non-negative", "grouped", "oriented")

    @property
    def codes_sources_apart(self) -> bool:
        return False

    def code(self, patches: Patches, dictionary: Dictionary) -> Coding:
        limits = self.settings.model_dump(include={"max_atoms", "tolerance"})
        common, own = joint_omp(patches.details[0], dictionary, **limits)
        return Coding(dictionary, patches.details, own.at(None), common)


class GeneralisedJoint(Joint):
    """As `jsr`, with one dictionary for what is shared and another for the rest."""

    class Settings(Joint.Settings):
        dictionary: DictionaryName = "mod-joint"

    dictionary_kinds = ("joint",)
