"""Fusion by pooled features, after Nejati, Samavi and Shirani (2015)."""

from fusion.methods.sparse.method import ActivityName, DictionaryName, RuleName
from fusion.methods.sparse.sr import SparseRepresentation


class Pooled(SparseRepresentation):
    """Atoms count by how much they speak of focus in this scene, and a map copies the pixels.

    The paper codes the stacked focus maps of a pair and smooths by a graph cut. Here each frame is
    coded apart, which serves any number of them, and the smoothing is local, so tiles agree.
    """

    class Settings(SparseRepresentation.Settings):
        dictionary: DictionaryName = "scene:ksvd-128"
        activity: ActivityName = "pooled"
        rule: RuleName = "map"

    tasks = ("multi-focus",)
