"""Scoring the images that another tool fused from an archive, into the same ledger."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from fusion.errors import SettingsError
from pipelines.archive.external import match_results
from pipelines.archive.listing import SceneFiles
from pipelines.cluster.nodes import NodeCheck
from pipelines.cluster.session import Demand
from pipelines.config.jobs import ScoreConfig
from pipelines.errors import StorageError
from pipelines.fuse.job import ArchiveRun
from pipelines.fuse.rows import RowMaker
from pipelines.fuse.stages import Progress, Spread, scene_seconds
from pipelines.output.cameras import StoredSurveys
from pipelines.output.housekeeping import Orphan
from pipelines.output.summary import RunSummary
from pipelines.output.table import Row
from pipelines.plan.plan import Work, make_plan
from pipelines.plan.recipes import EXTERNAL, external_recipe
from pipelines.scenes.media import start_rendering
from pipelines.scenes.stills import File
from pipelines.storage import Store


def score_archive(
    input: str | Path, fused: str | Path, output: str | Path, **options: Any
) -> RunSummary:
    """Do what `nightfuse score INPUT FUSED OUTPUT` does, as `fuse_archive` does for `fuse`."""
    locations = {"input": str(input), "fused": str(fused), "output": str(output)}
    return ScoreRun(ScoreConfig.load(None, locations | options)).execute()


class ScoreRun(ArchiveRun[ScoreConfig]):
    def _plan(self) -> None:
        config, archive, table = self.config, self.archive, self.ledger.table
        store = config.fused_store
        self.recipes = [recipe] = [external_recipe(config, archive.reader)]
        own = table.select(["scene", "label", "method"]).filter(pc.field("label") == recipe.label)
        if set(own["method"].unique().to_pylist()) - {EXTERNAL}:
            raise SettingsError(
                f"{self.output.url} has results of its own under {recipe.label!r}: "
                "choose another --label"
            )
        if not (listing := store.list()):
            raise StorageError(f"{store.url} does not exist, or holds no files")
        keys, left_over = match_results(archive.pairing.scenes, listing, config.pattern)
        if not keys:
            raise SettingsError(
                f"no file of {store.url} is named after a scene, such as "
                f"{archive.scenes[0].name!r}: describe their names with --pattern"
            )

        scenes = [
            scene._replace(result=(key, listing[key]))
            for scene in archive.scenes
            if (key := keys.get(scene.name))
        ]
        images = {store.locate(key): listing[key] for key in keys.values()}
        self.plan = make_plan(
            scenes, self.recipes, self.ledger, images, StoredSurveys(()), force=config.force
        )
        lacking = {scene.name for scene in archive.scenes} - keys.keys()
        self.summary.orphans += _of_scenes(lacking, own["scene"].to_pylist(), recipe.label)
        self.summary.unpaired = (
            archive.pairing.unpaired
            | dict.fromkeys(sorted(lacking), f"{store.url} has no image for it")
            | {store.locate(key): why for key, why in left_over.items()}
        )

    def _witnesses(self) -> tuple[tuple[Store, str], ...]:
        ends = (self.plan.work[end].scene.result for end in (0, -1))
        theirs = ((self.config.fused_store, result[0]) for result in ends if result)
        return (*super()._witnesses(), *theirs)

    def _work(self, check: NodeCheck, progress: Progress) -> Generator[list[Row], None, None]:
        config, [recipe] = self.config, self.recipes
        scorer = _Scorer(
            self.archive.reader, {recipe.label: recipe}, self.summary.run, config.fused_store
        )
        spread = Spread(Demand(config.workers, 0, config.wait, config.timeout), check, progress)
        yield from spread("scenes", self.plan.work, scorer.score, scorer.give_up, scene_seconds)


def _of_scenes(names: set[str], scored: list[str], label: str) -> Iterator[Orphan]:
    return (Orphan(scene, label) for scene in scored if scene in names)


@dataclass(frozen=True)
class _Scorer(RowMaker):
    fused: Store

    def score(self, work: Work) -> Row:
        scene, [step] = work
        image = self.files(scene)[0]
        try:
            rendering = start_rendering(self.reader.open(scene), self.recipes[step.label])
            rows, cols = rendering.survey.calibration.shapes[self.reader.task.grid]
            facts = {"output": str(image), "output_version": image.version}
            row = step.row_to_score or self.row(scene, step) | facts
            scores = rendering.score(image, self.missing_metrics(row))
        except Exception as error:
            return self.give_up(work, error)
        return self.with_scores(row | {"width": cols, "height": rows}, scores)

    def files(self, scene: SceneFiles) -> list[File]:
        """The other tool's image, and then the sources."""
        assert scene.result
        key, stored = scene.result
        return [File(self.fused, key, stored.size, stored.version), *super().files(scene)]

    def give_up(self, work: Work, error: Exception) -> Row:
        return self.failed_row(work.scene, work.steps[0], error)
