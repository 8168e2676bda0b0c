"""What one result needs, from its row, its sources' versions and its image. No file is opened."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from itertools import repeat, zip_longest
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pipelines.archive.listing import Archive
from pipelines.output.ledger.claims import image_keys
from pipelines.output.ledger.ledger import Ledger
from pipelines.output.ledger.table import Row
from pipelines.output.output import Output
from pipelines.output.runs.summary import Failure, Orphan
from pipelines.plan.recipes import Recipe
from pipelines.spec import NO_PARTNER, SceneSpec

_RARELY_READ = ("sources", "source_versions", "kept_output", "warnings", "sidecars")


class Cause(StrEnum):
    """Why a result is stale."""

    NEW = "new"
    SOURCES = "sources changed"
    SETTINGS = "settings changed"
    CAMERA = "camera changed"
    FAILED = "failed last time"
    OUTPUT_MISSING = "output missing"
    OUTPUT_CHANGED = "output changed"
    FORCED = "forced"
    METRICS = "metrics missing"
    UNCHECKED = "not checked"


class Step(NamedTuple):
    """What one label of a scene needs."""

    label: str
    cause: Cause
    camera_key: str | None = None
    is_bound: bool = False
    """Whether an earlier result was made with that survey, and so none other is looked for."""
    own_images: tuple[str, ...] = ()
    """In any format. Those that the new result does not replace are removed."""
    foreign_images: tuple[str, ...] = ()
    """Files with a name that the result may get, which are not ours to replace."""
    has_good_result: bool = False
    row_to_score: Row | None = None
    """Set when the image is current, and only metrics or checks are missing."""
    row_to_adopt: Row | None = None
    """Set when the image is current if the sources are copies of the row's."""
    is_kept: bool = False
    """Whether that row has lost sources, so that the rest must be taken for copies unseen."""


class Entry(NamedTuple):
    """The columns of a row that planning always reads, and where its others are."""

    scene: str
    fingerprint: str
    error: str | None
    bad_input: bool
    output: str | None
    output_version: str | None
    doubts: int | None
    """How many. None if it was not checked."""
    scored: str
    """Names with commas between, which are far quicker to take out of a table."""
    position: int
    batch: pa.RecordBatch
    first: int
    """The place of the batch in the table."""

    def rest(self, column: str) -> Any:
        return self.batch[column][self.position].as_py()


def with_entries(
    scenes: Sequence[SceneSpec], ledger: Ledger, label: str
) -> Iterator[tuple[SceneSpec, Entry | None]]:
    """Each scene, with the entry of its row under the label, if it has one."""
    unseen, first, names = {scene.name: scene for scene in scenes}, 0, Entry._fields[:-3]
    is_asked = pc.is_in(
        ledger.column("scene"), pa.array(list(unseen), pa.string())
    ).combine_chunks()
    for batch in ledger.batches([*names, "label", *_RARELY_READ]):
        is_wanted = pc.and_(is_asked.slice(first, len(batch)), pc.equal(batch["label"], label))
        positions = pc.indices_nonzero(is_wanted)
        *plain, doubts, scored = batch.select(names).take(positions).columns
        plain += [pc.list_value_length(doubts), pc.binary_join(scored, ","), positions]
        columns = (*(column.to_pylist() for column in plain), repeat(batch), repeat(first))
        for entry in map(Entry._make, zip(*columns, strict=False)):
            if scene := unseen.pop(entry.scene, None):
                yield scene, entry
        first += len(batch)
    yield from ((scene, None) for scene in unseen.values())


@dataclass(frozen=True)
class StalenessCheck:
    """Counts in the output's summary the results that need nothing."""

    archive: Archive
    output: Output
    refreshes_cameras: bool

    def step(self, scene: SceneSpec, recipe: Recipe, entry: Entry | None) -> Step | None:
        config, summary, label = self.output.config, self.output.summary, recipe.label
        camera = self._survey(scene, recipe, entry) if scene.camera else (None, False)
        if entry is None:
            return self._fusing(Step(label, Cause.NEW, *camera), scene, None)
        image = scene.external or self.output.files.get(entry.output or "")
        is_good = entry.error is None and image and image.version == entry.output_version
        fingerprint = recipe.fingerprint(scene, camera[0])
        if config.force or entry.fingerprint != fingerprint:
            cause = Cause.FORCED if config.force else _what_changed(entry.fingerprint, fingerprint)
            step = Step(label, cause, *camera, has_good_result=bool(is_good))
            if cause is Cause.SOURCES and is_good:
                has_same_recipe = entry.fingerprint.endswith(fingerprint.partition("-")[2])
                if has_same_recipe and self._has_only_gained_neighbours(scene, entry):
                    summary.current += 1
                    return None
                if self._has_lost_sources(scene, entry):
                    if _others_are_unchanged(scene, entry):
                        summary.current += 1
                        summary.kept.append(Orphan(scene.name, label))
                        return None
                    if config.adopt:
                        return step._replace(row_to_adopt=self._row(entry), is_kept=True)
                if config.adopt and has_same_recipe:
                    step = step._replace(row_to_adopt=self._row(entry))
            return self._fusing(step, scene, entry)
        if entry.error is not None and entry.bad_input:
            summary.failures.append(Failure(scene.name, label, entry.error))
        elif not is_good:
            spoilt = Cause.OUTPUT_CHANGED if image else Cause.OUTPUT_MISSING
            cause = spoilt if entry.error is None else Cause.FAILED
            return self._fusing(Step(label, cause, *camera), scene, entry)
        elif lack := _what_it_lacks(entry, recipe, wants_checks=config.check):
            step = Step(label, lack, *camera, has_good_result=True, row_to_score=self._row(entry))
            return self._fusing(step, scene, entry)  # Its sources may yet change.
        else:
            summary.current += 1
        return None

    def _survey(
        self, scene: SceneSpec, recipe: Recipe, entry: Entry | None
    ) -> tuple[str | None, bool]:
        """A result stays with the survey that it was made with, unless a refresh may mend it."""
        surveys, camera, digest = (
            self.output.surveys,
            scene.camera or "",
            recipe.of(scene).survey_digest,
        )
        is_suspect = not entry or entry.doubts or entry.error or self.output.config.force
        if entry and not (self.refreshes_cameras and is_suspect):
            content = entry.fingerprint.rpartition("-")[2]
            if key := surveys.key_with(camera, digest, content):
                return key, True
        if chosen := surveys.chosen.get((scene.name, recipe.of(scene).digest)):
            return chosen, False
        if self.refreshes_cameras:
            return None, False
        return surveys.key(camera, digest, scene.taken_at), False

    def _fusing(self, step: Step, scene: SceneSpec, entry: Entry | None) -> Step:
        """With the files that lie where its result may go."""
        there = tuple(filter(self.output.files.__contains__, image_keys(scene.name, step.label)))
        if not there or scene.external:
            return step
        recorded = entry and (entry.output or entry.rest("kept_output"))
        if entry and recorded is None:  # A failure of release 0.1 forgot the image that it left.
            past, files = self.output.ledger.past_images, self.output.files
            recorded = next((key for key in there if (key, files[key].version) in past), None)
        own = tuple(key for key in there if key == recorded or key in self.output.strays)
        foreign = () if self.output.config.adopt else tuple(key for key in there if key not in own)
        return step._replace(own_images=own, foreign_images=foreign)

    def _has_only_gained_neighbours(self, scene: SceneSpec, entry: Entry) -> bool:
        """A segment that came late does not touch a result in which every frame had a partner."""
        if not scene.is_timeline or entry.doubts != 0:
            return False
        then = set(zip(entry.rest("sources"), entry.rest("source_versions") or (), strict=False))
        return _is_complete(entry) and set() < then < set(
            zip(scene.keys, scene.versions, strict=True)
        )

    def _has_lost_sources(self, scene: SceneSpec, entry: Entry) -> bool:
        """As to retention: some frames of a stack, a segment, or a product's metadata."""
        then, now = set(entry.rest("sources")), set(scene.keys)
        if scene.sensor:
            then, now = then.union(entry.rest("sidecars") or ()), now.union(scene.sidecars)
        gains_nothing = now < then or (scene.is_timeline and _is_complete(entry))
        return gains_nothing and bool(then - now) and all(map(self.archive.has_lost, then - now))

    def _row(self, entry: Entry) -> Row:
        [row] = self.output.ledger.table.slice(entry.first + entry.position, 1).to_pylist()
        return row


def _is_complete(entry: Entry) -> bool:
    return not any(NO_PARTNER in warning for warning in entry.rest("warnings"))


def _others_are_unchanged(scene: SceneSpec, entry: Entry) -> bool:
    then = dict(zip(entry.rest("sources"), entry.rest("source_versions") or (), strict=False))
    return all(then.get(k, now) == now for k, now in zip(scene.keys, scene.versions, strict=True))


def _what_changed(then: str, now: str) -> Cause:
    parts = zip_longest(then.split("-"), now.split("-"))
    causes = (Cause.SOURCES, Cause.SETTINGS, Cause.CAMERA)
    return next(cause for cause, (old, new) in zip(causes, parts, strict=False) if old != new)


def _what_it_lacks(entry: Entry, recipe: Recipe, *, wants_checks: bool) -> Cause | None:
    if lacks_metrics(entry.scored, tuple(recipe.metrics)):
        return Cause.METRICS
    return Cause.UNCHECKED if wants_checks and entry.doubts is None else None


@cache
def lacks_metrics(scored: str, wanted: tuple[str, ...]) -> bool:
    return not set(wanted).issubset(scored.split(","))
