"""Deciding what to do, from two listings and the ledger."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from pipelines.archive.listing import Archive
from pipelines.gc_pause import collector_paused
from pipelines.output.output import Output
from pipelines.plan.recipes import Recipe
from pipelines.plan.steps import StalenessCheck, Step, with_entries
from pipelines.spec import SceneSpec


class Work(NamedTuple):
    scene: SceneSpec
    steps: list[Step]


@dataclass
class Plan:
    archive: Archive
    recipes: Sequence[Recipe]
    tile: int | None = None
    refreshes_cameras: bool = False
    follows_cameras: bool = False
    stale: list[Work] = field(default_factory=list)

    @classmethod
    def of(cls, archive: Archive, recipes: Sequence[Recipe], output: Output, **how: Any) -> Self:
        return cls(archive, recipes, **how).update(output)

    @collector_paused()
    def update(self, output: Output) -> Self:
        """Find what is stale. That is also counted in the summary, beside what is not."""
        summary, scenes, steps = output.summary, self.archive.scenes, defaultdict(list)
        summary.current = 0
        summary.failures, summary.kept = [], []
        check = StalenessCheck(self.archive, output, self.refreshes_cameras)
        for recipe in self.recipes:
            for scene, entry in with_entries(scenes, output.ledger, recipe.label):
                if step := check.step(scene, recipe, entry):
                    steps[scene.name].append(step)
        self.stale = [Work(scene, steps[scene.name]) for scene in scenes if scene.name in steps]
        summary.stale = dict(Counter(s.cause.value for work in self.stale for s in work.steps))
        summary.settings = {r.label: {"method": r.method_name, **r.settings} for r in self.recipes}
        return self

    @property
    def has_work(self) -> bool:
        return bool(self.stale) or self.refreshes_cameras

    @property
    def claims(self) -> tuple[list[tuple[str, str]], list[str]]:
        """The scenes and labels that may get an image, and the files that stand in their way."""
        steps = [
            (w.scene.name, step) for w in self.stale if not w.scene.external for step in w.steps
        ]
        foreign = [key for _, step in steps for key in step.foreign_images]
        return [(scene, step.label) for scene, step in steps], foreign
