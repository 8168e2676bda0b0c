"""Deciding what to do, from two listings and the ledger. No image is opened."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache
from itertools import zip_longest
from typing import NamedTuple, Self

import pyarrow.compute as pc

from pipelines.archive.listing import Archive, SceneFiles
from pipelines.gc_pause import collector_paused
from pipelines.output.cameras import StoredSurveys
from pipelines.output.ledger import Ledger
from pipelines.output.output import Output, image_keys
from pipelines.output.summary import Failure
from pipelines.output.table import Row
from pipelines.plan.recipes import Recipe
from pipelines.storage import File, Stored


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
    former_images: tuple[str, ...] = ()
    """In any format. Those that the new result does not replace are removed."""
    row_to_score: Row | None = None
    """Set when the image is current, and only metrics or checks are missing."""


class Work(NamedTuple):
    scene: SceneFiles
    steps: list[Step]


@dataclass
class Plan:
    archive: Archive
    recipes: Sequence[Recipe]
    stale: list[Work] = field(default_factory=list)
    only_scored: set[tuple[str, str]] = field(default_factory=set)
    """The scenes and labels that are not fused: they lack only metrics, or are another tool's."""
    tile: int | None = None
    refreshes_cameras: bool = False

    @classmethod
    @collector_paused()
    def of(
        cls,
        archive: Archive,
        recipes: Sequence[Recipe],
        output: Output,
        surveys: StoredSurveys | None = None,
    ) -> Self:
        """Also counts, in the output's summary, what is current, stale, or bad input as before."""
        plan, steps, summary = cls(archive, recipes), defaultdict(list), output.summary
        ledger, surveys, force = output.ledger, surveys or output.surveys, output.config.force
        summary.current, summary.failures = 0, []
        for recipe in recipes:
            label = recipe.label
            for scene, position, entry in _with_entries(archive.scenes, ledger, label):
                camera_key = recipe.camera_key(surveys, scene.camera) if scene.camera else None
                cause = Cause.FORCED if entry and force else None
                if entry and not force:
                    image = scene.external or output.files.get(entry.output or "")
                    cause = _why_stale(entry, recipe.fingerprint(scene, camera_key), image)
                if cause or not entry:
                    former = tuple(filter(output.files.__contains__, image_keys(scene.name, label)))
                    steps[scene.name].append(Step(label, cause or Cause.NEW, camera_key, former))
                elif entry.error is not None:
                    summary.failures.append(Failure(scene.name, label, entry.error))
                elif lack := _what_it_lacks(entry, recipe, wants_checks=output.config.check):
                    [row] = ledger.table.slice(position, 1).to_pylist()
                    steps[scene.name].append(Step(label, lack, camera_key, (), row))
                else:
                    summary.current += 1
        plan.stale = [Work(s, steps[s.name]) for s in archive.scenes if s.name in steps]
        every = [(work.scene, step) for work in plan.stale for step in work.steps]
        plan.only_scored = {
            (s.name, step.label) for s, step in every if s.external or step.row_to_score
        }
        summary.stale = dict(Counter(step.cause.value for _, step in every))
        summary.settings = {r.label: {"method": r.method_name, **r.settings} for r in recipes}
        return plan


class _Entry(NamedTuple):
    """The columns of a row that planning reads."""

    scene: str
    label: str
    fingerprint: str
    error: str | None
    bad_input: bool
    output: str | None
    output_version: str | None
    doubts: bool
    """Whether it has a list of them, and so was checked."""
    scored: str
    """Names with commas between, which are far quicker to take out of a table."""


def _with_entries(
    scenes: Sequence[SceneFiles], ledger: Ledger, label: str
) -> Iterator[tuple[SceneFiles, int, _Entry | None]]:
    """Each scene, with the position and the entry of its row under the label, if it has one."""
    unseen, first = {scene.name: scene for scene in scenes}, 0
    for batch in ledger.batches(_Entry._fields):
        positions = pc.indices_nonzero(pc.equal(batch["label"], label))
        *plain, doubts, scored = batch.take(positions).columns
        plain += [doubts.is_valid(), pc.binary_join(scored, ",")]
        columns = [column.to_pylist() for column in plain]
        entries = map(_Entry._make, zip(*columns, strict=True))
        for position, entry in zip(positions.to_pylist(), entries, strict=True):
            if scene := unseen.pop(entry.scene, None):
                yield scene, first + position, entry
        first += len(batch)
    yield from ((scene, -1, None) for scene in unseen.values())


def _what_it_lacks(entry: _Entry, recipe: Recipe, *, wants_checks: bool) -> Cause | None:
    if _lacks_metrics(entry.scored, tuple(recipe.metrics)):
        return Cause.METRICS
    return Cause.UNCHECKED if wants_checks and not entry.doubts else None


@cache
def _lacks_metrics(scored: str, wanted: tuple[str, ...]) -> bool:
    return not set(wanted).issubset(scored.split(","))


def _why_stale(entry: _Entry, fingerprint: str, image: Stored | File | None) -> Cause | None:
    if entry.fingerprint != fingerprint:
        parts = zip_longest(entry.fingerprint.split("-"), fingerprint.split("-"))
        causes = (Cause.SOURCES, Cause.SETTINGS, Cause.CAMERA)
        return next(cause for cause, (then, now) in zip(causes, parts, strict=False) if then != now)
    if entry.error is not None:
        return None if entry.bad_input else Cause.FAILED
    if image is None:
        return Cause.OUTPUT_MISSING
    return None if image.version == entry.output_version else Cause.OUTPUT_CHANGED
