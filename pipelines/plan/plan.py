"""Deciding what to do, from two listings and the ledger."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from pipelines.archive.listing import Archive
from pipelines.config.choices import CLIPS
from pipelines.memory import collector_paused
from pipelines.output.ledger.table import Row
from pipelines.output.output import Output
from pipelines.plan.joining import unsettled
from pipelines.plan.recipes import EXCERPTS, Recipe
from pipelines.plan.steps import StalenessCheck, Step
from pipelines.plan.withdrawing import withdrawn_rows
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
        output.ledger.restate(withdrawn_rows(archive, output))
        return cls(archive, recipes, **how).update(output)

    @collector_paused()
    def update(self, output: Output) -> Self:
        """Find what is stale. That is also counted in the summary, beside what is not."""
        summary, recipes = output.summary, {recipe.label: recipe for recipe in self.recipes}
        summary.current, summary.failures, summary.kept = 0, [], []
        check = StalenessCheck(self.archive, output, self.refreshes_cameras)
        works: dict[str, Work] = {}
        check.know_former_surveys(self.recipes)

        def restated() -> Iterator[Row]:
            for name, recipe, row in unsettled(check, recipes):
                work = works.get(name) or Work(self.archive.describe(name), [])
                if recipe.only_events and work.scene.medium != CLIPS:  # A still has no excerpts.
                    recipe = recipes[recipe.label.removesuffix(EXCERPTS)]
                if step := check.step(work.scene, recipe, row):
                    works.setdefault(name, work).steps.append(step)
                while check.restated:
                    yield check.restated.pop()

        output.ledger.restate(restated())
        self.stale, labels = [works[name] for name in sorted(works)], list(recipes)
        for work in self.stale:
            work.steps.sort(key=lambda step: labels.index(step.label))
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
