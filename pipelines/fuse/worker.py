"""The work on a scene: read, fuse, score, publish, and tell how it went in rows."""

import hashlib
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from fusion.scene.survey import Survey, encode_survey
from pipelines.config.choices import STILLS
from pipelines.errors import ChangedError, ForeignFileError, StorageError
from pipelines.fuse.clock import working_time
from pipelines.fuse.rows import RowMaker, health_columns
from pipelines.output.cameras.surveys import read_survey
from pipelines.output.housekeeping import STAGING
from pipelines.output.ledger.claims import image_key, temperature_key
from pipelines.output.ledger.table import Row
from pipelines.output.output import Output
from pipelines.output.writing import NEWS, News
from pipelines.plan.corrections import FUSING, Remedy, due
from pipelines.plan.plan import Plan, Work
from pipelines.plan.steps import Step
from pipelines.scenes.interface import OpenScene, Piece, Rendered, Rendering, Staging
from pipelines.scenes.media import open_scene, refreshed
from pipelines.scenes.pooling import needs_aligning
from pipelines.spec import SceneSpec
from pipelines.storage import File, Spliced, signature_of

_MOST_PIXELS_IN_VAIN = 2**21


class Split(NamedTuple):
    """A result that is too large for one worker."""

    scene: SceneSpec
    step: Step
    survey: Survey
    folder: str
    """Where its pieces are staged."""


class Assembly(NamedTuple):
    split: Split
    pieces: list[Piece]
    seconds: float


class PieceWork(NamedTuple):
    split: Split
    piece: Piece

    @property
    def key(self) -> str:
        return f"{self.split.folder}/{self.piece.name}"


class Staged(NamedTuple):
    folder: str
    seconds: float
    failure: Row | None = None


class Outcome(NamedTuple):
    rows: list[Row]
    assemblies: list[Assembly]
    """What has to wait for its pieces."""


@dataclass(frozen=True)
class SceneWorker(RowMaker):
    """Doing any of this twice does no harm, so Ray may retry it."""

    tile: int | None = None
    _surveys: dict[str, Survey] = field(default_factory=dict)
    _open_split: dict[str, Rendering] = field(default_factory=dict)
    _warmed_up_on: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, plan: Plan, output: Output) -> Self:
        recipes = {r.label: r for r in plan.recipes}
        return cls(plan.archive.store, recipes, output.summary.run, output.store, plan.tile)

    def fuse(self, work: Work) -> Outcome:
        """Finish the scene's results that are small, and cut the others into pieces."""
        started = working_time()
        try:
            adopted = self.adopted_rows(*work)
            if not (steps := [step for step in work.steps if step.label not in adopted]):
                return Outcome([*adopted.values()], [])
            (scene, steps), sources = self._open(Work(work.scene, steps))
        except Exception as error:
            return self.give_up(work, error)
        reading_share = (working_time() - started) / len(steps)
        if len(steps) > 1 and scene.medium == STILLS and not steps[0].row_to_score:
            self._warm_up(scene, steps[0], sources)

        rows, assemblies = outcome = Outcome([*adopted.values()], [])
        for step in steps:
            try:
                started = working_time() - reading_share
                rendering = self._rendering(scene, step, sources)
                if scene.external:
                    rows.append(self._score(scene, step, rendering))
                elif step.row_to_score and (
                    row := self._inspected(scene, step, sources, rendering)
                ):
                    rows.append(row)
                elif len(pieces := rendering.pieces(self.tile)) > 1:
                    split = Split(scene, step, rendering.survey, self._staging(scene, step))
                    assemblies.append(Assembly(split, pieces, working_time() - started))
                else:
                    rows.append(self._publish(scene, step, rendering.render, started))
            except Exception as error:
                rows.append(self.failed_row(scene, step, error))
        return outcome

    def give_up(self, work: Work, error: Exception) -> Outcome:
        return Outcome([self.failed_row(work.scene, step, error) for step in work.steps], [])

    def stage(self, work: PieceWork) -> Staged:
        started = working_time()
        try:
            self.output.publish(work.key, self._reopen(work.split).render_piece(work.piece))
        except Exception as error:
            return self.give_up_piece(work, error)
        return Staged(work.split.folder, working_time() - started)

    def give_up_piece(self, work: PieceWork, error: Exception) -> Staged:
        self._open_split.clear()  # A file whose read has failed is opened afresh.
        split = work.split
        return Staged(split.folder, 0, self.failed_row(split.scene, split.step, error))

    def assemble(self, assembly: Assembly) -> Row:
        split, started = assembly.split, working_time() - assembly.seconds
        pieces = Staging(self.output, split.folder, assembly.pieces)
        try:
            finish = partial(self._reopen(split).assemble, pieces)
            row = self._publish(split.scene, split.step, finish, started)
        except Exception as error:
            row = self.give_up_assembly(assembly, error)
        self._open_split.clear()
        return row

    def give_up_assembly(self, assembly: Assembly, error: Exception) -> Row:
        return self.failed_row(assembly.split.scene, assembly.split.step, error)

    def _warm_up(self, scene: SceneSpec, step: Step, sources: OpenScene) -> None:
        """Fuse a small scene in vain, or the first of several methods pays for fresh memory."""
        if self._warmed_up_on:
            return
        self._warmed_up_on.add(scene.name)
        # A failure is told of when it happens again.
        with suppress(Exception), tempfile.TemporaryDirectory(prefix="nightfuse-") as folder:
            rendering = self._rendering(scene, step, sources)
            if sum(piece.pixels for piece in rendering.pieces(None)) <= _MOST_PIXELS_IN_VAIN:
                rendering.render(Path(folder))

    def _open(self, work: Work) -> tuple[Work, OpenScene]:
        try:
            return work, open_scene(work.scene, self.input)
        except ChangedError:  # Hours may have passed since the listing.
            scene = refreshed(work.scene, self.input)
            steps = [step._replace(row_to_score=None) for step in work.steps]
            return Work(scene, steps), open_scene(scene, self.input)

    def _rendering(self, scene: SceneSpec, step: Step, sources: OpenScene) -> Rendering:
        """With the survey of the scene's camera, if it has one."""
        recipe, key = self.recipe(scene, step), step.camera_key
        if scene.camera is None or not sources.has_every_source:
            return sources.rendering(recipe)
        if key is None:
            encode_survey(sources.rendering(recipe).survey)  # It says why, if it can.
            raise StorageError(
                f"the camera {scene.camera} has no survey yet; the next run tries again"
            )
        if key not in self._surveys:
            method = None if scene.external else recipe.method
            self._surveys[key] = read_survey(self.output, key, method)
        if not scene.external:
            return sources.rendering(recipe, self._surveys[key])
        # The survey may be of a recipe that lines the sources up otherwise.
        sources.assume_ranges(self._surveys[key].calibration.ranges)
        return sources.rendering(recipe)

    def _reopen(self, split: Split) -> Rendering:
        """A worker mostly gets pieces of one scene in a row, so that one stays open."""
        if split.folder not in self._open_split:
            self._open_split.clear()
            sources, recipe = (
                open_scene(split.scene, self.input),
                self.recipe(split.scene, split.step),
            )
            self._open_split[split.folder] = sources.rendering(recipe, split.survey)
        return self._open_split[split.folder]

    def _staging(self, scene: SceneSpec, step: Step) -> str:
        owner = hashlib.sha256(f"{step.label}/{scene.name}".encode()).hexdigest()[:16]
        return f"{STAGING}/{owner}-{self.recipe(scene, step).fingerprint(scene, step.camera_key)}"

    def _publish(
        self, scene: SceneSpec, step: Step, render: Callable[[Path], Rendered], started: float
    ) -> Row:
        with tempfile.TemporaryDirectory(prefix="nightfuse-") as folder:
            result = render(Path(folder))
            key = image_key(scene.name, step.label, result.file.suffix)
            files, degrees = {key: result.file}, {}
            if found := result.temperatures:
                files[raster := temperature_key(scene.name, step.label)] = found.raster
                degrees = {"t_min_c": found.lowest, "t_max_c": found.highest, "temperature": raster}
            for taken in files.keys() & step.foreign_images:
                self._require_equal(taken, files[taken])
            signature = self.signature(scene)
            if found:
                self.output.publish_file(raster, found.raster)
            version = self.output.publish_file(key, result.file)
            for former in set(step.own_images) - files.keys():
                self.output.delete(former)
        seconds = working_time() - started
        return self.row(scene, step) | {
            "warnings": list(result.warnings),
            "mended": list(result.mended),
            "source_signature": signature,
            "output": key,
            "output_version": version,
            "taken_at": result.taken_at or scene.taken_at,
            "width": result.shape[1],
            "height": result.shape[0],
            "seconds": seconds,
            "scored": list(result.scores),
            **degrees,
            **result.columns,
            **result.scores,
            **health_columns(scene, result.health),
        }

    def _require_equal(self, key: str, result: Path | Spliced) -> None:
        """A file that is this very result is ours, whatever became of its row."""
        ours = Spliced.of_file(result) if isinstance(result, Path) else result
        if File.at(self.output, key).signature() != signature_of(ours.open(), ours.size):
            raise ForeignFileError(
                f"{self.output.locate(key)} is a file that no row records: move it away, "
                "or give --adopt to replace it"
            )

    def _inspected(
        self, scene: SceneSpec, step: Step, sources: OpenScene, rendering: Rendering
    ) -> Row | None:
        """The stored result's row. None if that shows that it is to be fused again at once."""
        row, then = self._score(scene, step, rendering), step.row_to_score or {}
        if Remedy.CHECK in step.remedies:
            remarks = (*row["warnings"], *sources.warnings, *rendering.warnings)
            row["warnings"] = list(dict.fromkeys(remarks))
        found = row | {"revision": then["revision"], "has_negative": sources.has_negative}
        found["needed_cures"] = sources.mended
        found["needs_aligning"] = Remedy.CHECK in step.remedies and needs_aligning(sources)
        if scene.camera and (later := due(scene, found, Remedy.SURVEY)):
            # The next run surveys it first, and knows only what the row says.
            said = dict.fromkeys([*row["warnings"], *(each.reason for each in later)])
            return row | {"revision": then["revision"], "warnings": list(said)}
        return None if due(scene, found, *FUSING) else row

    def _score(self, scene: SceneSpec, step: Step, rendering: Rendering) -> Row:
        """Add the missing metrics and checks of a stored result: ours, or another tool's."""
        row = step.row_to_score or self.row(scene, step)
        image = scene.external or File.at(self.output, row["output"])
        if not step.row_to_score:
            rows, cols = rendering.survey.calibration.shapes[scene.options.task.grid]
            row |= {"output": str(image), "output_version": image.version}
            row |= {"width": cols, "height": rows}
        missing = step.metrics if step.row_to_score else self.recipe(scene, step).metrics
        scores = rendering.score(image, missing) if missing else {}
        if Remedy.CHECK in step.remedies or not step.row_to_score:
            row = row | health_columns(scene, rendering.check(image))
            if not scene.external:
                row |= rendering.locate(image)
        if Remedy.WATCH in step.remedies:
            row = row | dict(rendering.watch((row["height"], row["width"])))
        scored = list(dict.fromkeys([*row["scored"], *scores]))
        done = {"run": self.run, "revision": self.recipe(scene, step).revision, "scored": scored}
        return row | scores | done | {NEWS: News.SCORED}
