"""The main job: fuse what is stale in an archive."""

from collections.abc import Generator
from pathlib import Path
from typing import Any

from pipelines.cluster.gpus import fusing_demand
from pipelines.cluster.nodes import NodeCheck
from pipelines.config.jobs import FuseConfig
from pipelines.fuse.job import ArchiveRun
from pipelines.fuse.stages import Passes, Progress, Spread
from pipelines.fuse.worker import SceneWorker
from pipelines.output.cameras import StoredSurveys
from pipelines.output.summary import RunSummary
from pipelines.output.table import Row
from pipelines.plan.plan import make_plan
from pipelines.plan.recipes import build_recipes


def fuse_archive(input: str | Path, output: str | Path, **options: Any) -> RunSummary:
    """Do what `nightfuse fuse INPUT OUTPUT` does. `options` are the keys of a config file.

    Raises a `fusion.NightfuseError` if nothing can start. Scenes that fail raise nothing: they
    are in the summary's `failures`.
    """
    config = FuseConfig.load(None, {"input": str(input), "output": str(output), **options})
    return FuseRun(config).execute()


class FuseRun(ArchiveRun[FuseConfig]):
    def _plan(self) -> None:
        self.recipes = build_recipes(self.config, self.archive.reader, self._default_method())
        self._surveys = StoredSurveys(self.outputs)
        self._staging_to_keep: set[str] = set()
        # Until they are made anew, the surveys to refresh count as missing.
        self._plan_with(StoredSurveys(()) if self.config.refresh_cameras else self._surveys)

    def _work(self, check: NodeCheck, progress: Progress) -> Generator[list[Row], None, None]:
        config, archive = self.config, self.archive
        recipes = {recipe.label: recipe for recipe in self.recipes}
        demand = fusing_demand(config, (recipe.method for recipe in self.recipes))
        passes = Passes(
            SceneWorker(archive.reader, recipes, self.summary.run, self.output, config.tile),
            Spread(demand._replace(timeout_seconds=config.timeout), check, progress),
            self._staging_to_keep,
        )
        if config.camera:
            passes.survey_cameras(archive.scenes, self._surveys, refresh=config.refresh_cameras)
            self._plan_with(self._surveys)
            self.summary.note_plan(self.plan, self.recipes, len(archive.scenes))
        yield from passes.fuse(self.plan.work, staged=() if config.force else self.outputs)

    def _unfinished_staging(self) -> set[str] | None:
        return None if self.config.only or self.config.limit else self._staging_to_keep

    def _default_method(self) -> str:
        """The default that this output was first made with, so that upgrades move no results."""
        task = self.archive.reader.task
        if not (self.config.method or self.config.variants):
            self.ledger.keep_default_method(task.name, task.default_method)
        return self.ledger.default_methods.get(task.name, task.default_method)

    def _plan_with(self, surveys: StoredSurveys) -> None:
        scenes, force = self.archive.scenes, self.config.force
        self.plan = make_plan(scenes, self.recipes, self.ledger, self.outputs, surveys, force=force)
