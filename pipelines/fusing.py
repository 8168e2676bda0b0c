"""The main job: fuse what is stale in an archive, and record it."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from fusion.metrics import select_metrics
from pipelines.archive import open_archive
from pipelines.cameras import StoredSurveys
from pipelines.cluster.gpus import fusing_demand
from pipelines.cluster.nodes import NodeCheck, product_version, require_lasting
from pipelines.cluster.session import ray_session
from pipelines.config import FuseConfig
from pipelines.ledger import Ledger
from pipelines.passes import Passes, Progress, no_progress
from pipelines.planning import make_plan
from pipelines.recipes import build_recipes
from pipelines.summary import RunSummary
from pipelines.table import Row
from pipelines.worker import SceneWorker

_RECORD_EVERY_SECONDS = 2.0


def fuse_archive(input: str | Path, output: str | Path, **options: Any) -> RunSummary:
    """Do what `nightfuse fuse INPUT OUTPUT` does. `options` are the keys of a config file.

    Raises a `fusion.NightfuseError` if nothing can start. Scenes that fail raise nothing: they
    are in the summary's `failures`.
    """
    config = FuseConfig.load(None, {"input": str(input), "output": str(output), **options})
    return FuseRun(config).execute()


class FuseRun:
    """Made by planning, which writes nothing and starts no Ray."""

    def __init__(self, config: FuseConfig) -> None:
        self.config, self.output = config, config.output_store
        self.summary = summary = RunSummary(metrics=select_metrics(config.metrics))
        require_lasting(self.output)
        with summary.timing("list"):
            self.archive = open_archive(config)
            self._outputs = self.output.list()
        with summary.timing("plan"):
            self.ledger = Ledger(self.output, self._outputs)
            self.recipes = build_recipes(config, self.archive.reader, self._default_method())
            self._surveys = StoredSurveys(self._outputs)
            # Until they are made anew, the surveys to refresh count as missing.
            self._make_plan(StoredSurveys(()) if config.refresh_cameras else self._surveys)

    def execute(self, progress: Progress = no_progress) -> RunSummary:
        summary = self.summary
        if self.config.dry_run:
            summary.status = "dry-run"
            return summary
        self._publish_summary()  # Shows that the output can be written, before any work.
        try:
            if self.plan.work:
                with summary.timing("fuse"), ray_session(), closing(self._fuse(progress)) as rows:
                    self._record(rows)
            summary.status = "failed" if summary.failed_scenes > self.config.max_failures else "ok"
        except BaseException:
            summary.status = "aborted"
            raise
        finally:
            with summary.timing("commit"):
                self.ledger.commit()
            self._publish_summary()
        return summary

    def _fuse(self, progress: Progress) -> Generator[list[Row], None, None]:
        config, archive = self.config, self.archive
        recipes = {recipe.label: recipe for recipe in self.recipes}
        passes = Passes(
            SceneWorker(archive.reader, self.output, recipes, self.summary.run, config.tile),
            fusing_demand(config, (recipe.method for recipe in self.recipes)),
            NodeCheck(product_version(), (*archive.witness(), (self.output, self._summary_key))),
            progress,
        )
        if config.camera:
            passes.survey_cameras(archive.scenes, self._surveys, refresh=config.refresh_cameras)
            self._make_plan(self._surveys)
        yield from passes.fuse(self.plan.work, staged=() if config.force else self._outputs)

    def _record(self, results: Iterator[list[Row]]) -> None:
        pending: list[Row] = []
        due = 0.0
        try:
            for rows in results:
                pending += rows
                for row in rows:
                    self.summary.count(
                        row, only_scored=(row["scene"], row["label"]) in self._to_score
                    )
                if time.monotonic() >= due:
                    self.ledger.append(pending)
                    pending, due = [], time.monotonic() + _RECORD_EVERY_SECONDS
        finally:
            self.ledger.append(pending)

    def _default_method(self) -> str:
        """The default that this output was first made with, so that upgrades move no results."""
        task = self.archive.reader.task
        if not (self.config.method or self.config.variants):
            self.ledger.keep_default_method(task.name, task.default_method)
        return self.ledger.default_methods.get(task.name, task.default_method)

    def _make_plan(self, surveys: StoredSurveys) -> None:
        scenes, table = self.archive.scenes, self.ledger.table
        self.plan = make_plan(
            scenes, self.recipes, table, self._outputs, surveys, force=self.config.force
        )
        self._to_score = {
            (work.scene.name, step.label)
            for work in self.plan.work
            for step in work.steps
            if step.row_to_score
        }
        summary, pairing = self.summary, self.archive.pairing
        summary.run, summary.warnings = self.ledger.run, self.ledger.warnings
        summary.input, summary.output = self.archive.reader.store.url, self.output.url
        summary.task = self.config.task
        summary.settings = {
            recipe.label: {"method": recipe.method_name, **recipe.settings}
            for recipe in self.recipes
        }
        summary.scenes, summary.current = len(self.archive.scenes), self.plan.current
        summary.stale = {cause.value: count for cause, count in self.plan.causes.items()}
        summary.failures = list(self.plan.still_failed)
        summary.unpaired, summary.ignored = pairing.unpaired, len(pairing.ignored)

    @property
    def _summary_key(self) -> str:
        return f"runs/{self.summary.run}.json"

    def _publish_summary(self) -> None:
        self.output.publish(self._summary_key, self.summary.to_json(product_version()))
