"""The main job: fuse what is stale in an archive, and record it."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from fusion.metrics import select_metrics
from pipelines.archive import open_archive
from pipelines.cluster.fan_out import fan_out
from pipelines.cluster.nodes import NodeCheck, product_version, require_lasting
from pipelines.cluster.session import Demand, ray_session
from pipelines.config import FuseConfig
from pipelines.ledger import Ledger
from pipelines.planning import Work, make_plan
from pipelines.recipes import build_recipes
from pipelines.summary import RunSummary
from pipelines.table import Row
from pipelines.worker import SceneWorker

_RECORD_EVERY_SECONDS = 2.0
_SECONDS_PER_SCENE, _SECONDS_PER_PIXEL = 0.02, 0.4e-6
_LOSSY_SUFFIXES = (".jpg", ".jpeg", ".webp")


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
            outputs = self.output.list()
        with summary.timing("plan"):
            self.ledger = Ledger(self.output, outputs)
            self.recipes = build_recipes(config, self.archive.reader, self._default_method())
            scenes, table = self.archive.scenes, self.ledger.table
            self.plan = make_plan(
                scenes, self.recipes, summary.metrics, table, outputs, force=config.force
            )
        self._describe_plan()

    def execute(self, on_progress: Callable[[int], None] = lambda scenes: None) -> RunSummary:
        summary = self.summary
        if self.config.dry_run:
            summary.status = "dry-run"
            return summary
        self._publish_summary()  # Shows that the output can be written, before any work.
        try:
            if self.plan.work:
                with summary.timing("fuse"), ray_session(), closing(self._fuse()) as results:
                    self._record(results, on_progress)
            summary.status = "failed" if summary.failed_scenes > self.config.max_failures else "ok"
        except BaseException:
            summary.status = "aborted"
            raise
        finally:
            with summary.timing("commit"):
                self.ledger.commit()
            self._publish_summary()
        return summary

    def _fuse(self) -> Generator[list[list[Row]], None, None]:
        config, summary = self.config, self.summary
        recipes = {recipe.label: recipe for recipe in self.recipes}
        worker = SceneWorker(
            self.archive.reader, self.output, recipes, summary.metrics, summary.run
        )
        demand = Demand(config.workers, config.gpus_per_worker or 0, config.wait)
        visible = (*self.archive.witness(), (self.output, self._summary_key))
        check = NodeCheck(product_version(), visible)
        yield from fan_out(worker, self.plan.work, _estimate_seconds, demand, check)

    def _record(
        self, results: Iterator[list[list[Row]]], on_progress: Callable[[int], None]
    ) -> None:
        only_scored = {
            (work.scene.name, step.label)
            for work in self.plan.work
            for step in work.steps
            if step.row_to_score
        }
        pending: list[Row] = []
        due = 0.0
        try:
            for block in results:
                rows = [row for scene_rows in block for row in scene_rows]
                pending += rows
                for row in rows:
                    self.summary.count(row, only_scored=(row["scene"], row["label"]) in only_scored)
                if time.monotonic() >= due:
                    self.ledger.append(pending)
                    pending, due = [], time.monotonic() + _RECORD_EVERY_SECONDS
                on_progress(len(block))
        finally:
            self.ledger.append(pending)

    def _default_method(self) -> str:
        """The default that this output was first made with, so that upgrades move no results."""
        task = self.archive.reader.task
        if not (self.config.method or self.config.variants):
            self.ledger.keep_default_method(task.name, task.default_method)
        return self.ledger.default_methods.get(task.name, task.default_method)

    def _describe_plan(self) -> None:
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


def _estimate_seconds(work: Work) -> float:
    """A listing has no image sizes, so this goes by file sizes. It only packs blocks."""
    pixels = sum(
        stored.size * (6 if key.lower().endswith(_LOSSY_SUFFIXES) else 1)
        for key, stored in zip(work.scene.keys, work.scene.stored, strict=True)
    )
    return len(work.steps) * (_SECONDS_PER_SCENE + _SECONDS_PER_PIXEL * pixels)
