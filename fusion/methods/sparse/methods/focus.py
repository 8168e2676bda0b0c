"""`sr` for focus stacks: its patches vote, and a decision map copies the pixels."""

from pydantic import Field

from fusion._support.arrays import Floats
from fusion.method import Plane
from fusion.methods import models
from fusion.methods.sparse.method import RuleName, SparseContext, Step, Tolerance
from fusion.methods.sparse.sr import SparseRepresentation
from fusion.scene.stacks import glow


class Focus(SparseRepresentation):
    """The codes of `sr` vote on the frame in focus, whose pixels are copied region by region."""

    class Settings(SparseRepresentation.Settings):
        step: Step = 4
        rule: RuleName = "map"
        tolerance: Tolerance = 0.0  # Faint texture has a vote too.
        remove_glow: bool = Field(
            False, description="take off the halo that blurred frames leave beside a highlight"
        )

    settings: Settings

    tasks = ("multi-focus",)  # Between other sensors, a map cuts the picture into blotches.

    def __init__(self, settings: Settings, read_model: models.Reader = models.read_local) -> None:
        super().__init__(settings, read_model)
        if settings.remove_glow:
            self.halo = glow.reach(self.halo)

    def fuse_planes(self, planes: Floats, context: SparseContext | None) -> Plane:
        fused = super().fuse_planes(planes, context)
        return glow.without_glow(fused, planes) if self.settings.remove_glow else fused
