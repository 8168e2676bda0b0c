"""Deciding what to do, from two listings and the ledger. No image is opened."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache
from itertools import zip_longest
from typing import NamedTuple

import pyarrow.compute as pc

from pipelines.archive.listing import SceneFiles
from pipelines.gc_pause import collector_paused
from pipelines.output.cameras import StoredSurveys
from pipelines.output.ledger import Ledger
from pipelines.output.table import Row
from pipelines.plan.recipes import Recipe
from pipelines.storage import Stored

_IMAGE_SUFFIXES = (".png", ".jpg", ".tif", ".mp4")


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


class Step(NamedTuple):
    """What one label of a scene needs."""

    label: str
    cause: Cause
    camera_key: str | None = None
    former_images: tuple[str, ...] = ()
    """In any format. Those that the new result does not replace are removed."""
    row_to_score: Row | None = None
    """Set when the image is current, and only metrics are missing."""


class Work(NamedTuple):
    scene: SceneFiles
    steps: list[Step]


class Failure(NamedTuple):
    scene: str
    label: str
    error: str


@dataclass
class Plan:
    work: list[Work] = field(default_factory=list)
    current: int = 0
    """Results, one for each scene and label, that need nothing."""
    still_failed: list[Failure] = field(default_factory=list)
    """Bad input that has not changed since it failed."""
    only_scored: set[tuple[str, str]] = field(default_factory=set)
    """The scenes and labels that lack nothing but metrics."""

    @property
    def causes(self) -> Counter[Cause]:
        return Counter(step.cause for work in self.work for step in work.steps)


class _Entry(NamedTuple):
    """The columns of a row that planning reads."""

    scene: str
    label: str
    fingerprint: str
    error: str | None
    bad_input: bool
    output: str | None
    output_version: str | None
    scored: str
    """Names with commas between, which are far quicker to take out of a table."""


@collector_paused()
def make_plan(
    scenes: Sequence[SceneFiles],
    recipes: Sequence[Recipe],
    ledger: Ledger,
    outputs: Mapping[str, Stored],
    surveys: StoredSurveys,
    *,
    force: bool = False,
) -> Plan:
    plan, steps = Plan(), defaultdict(list)
    for recipe in recipes:
        for scene, position, entry in _with_entries(scenes, ledger, recipe.label):
            camera_key = surveys.key(scene.camera, recipe.digest) if scene.camera else None
            fingerprint = recipe.fingerprint(scene, camera_key) if entry else ""
            cause = entry and (Cause.FORCED if force else _why_stale(entry, fingerprint, outputs))
            if cause or not entry:
                former = tuple(
                    key for key in image_keys(scene.name, recipe.label) if key in outputs
                )
                steps[scene.name].append(Step(recipe.label, cause or Cause.NEW, camera_key, former))
            elif entry.error is not None:
                plan.still_failed.append(Failure(scene.name, recipe.label, entry.error))
            elif _lacks_metrics(entry.scored, tuple(recipe.metrics)):
                [row] = ledger.table.slice(position, 1).to_pylist()
                steps[scene.name].append(Step(recipe.label, Cause.METRICS, camera_key, (), row))
                plan.only_scored.add((scene.name, recipe.label))
            else:
                plan.current += 1
    plan.work = [Work(scene, steps[scene.name]) for scene in scenes if scene.name in steps]
    return plan


def image_key(scene: str, label: str, suffix: str) -> str:
    return f"fused/{label}/{scene}{suffix}"


def image_keys(scene: str, label: str) -> list[str]:
    """Every name that a result can have."""
    return [image_key(scene, label, suffix) for suffix in _IMAGE_SUFFIXES]


def _with_entries(
    scenes: Sequence[SceneFiles], ledger: Ledger, label: str
) -> Iterator[tuple[SceneFiles, int, _Entry | None]]:
    """Each scene, with the position and the entry of its row under the label, if it has one."""
    unseen, first = {scene.name: scene for scene in scenes}, 0
    for batch in ledger.batches(_Entry._fields):
        positions = pc.indices_nonzero(pc.equal(batch["label"], label))
        *plain, scored = batch.take(positions).columns
        columns = [column.to_pylist() for column in (*plain, pc.binary_join(scored, ","))]
        entries = map(_Entry._make, zip(*columns, strict=True))
        for position, entry in zip(positions.to_pylist(), entries, strict=True):
            if scene := unseen.pop(entry.scene, None):
                yield scene, first + position, entry
        first += len(batch)
    yield from ((scene, -1, None) for scene in unseen.values())


@cache
def _lacks_metrics(scored: str, wanted: tuple[str, ...]) -> bool:
    return not set(wanted).issubset(scored.split(","))


def _why_stale(entry: _Entry, fingerprint: str, outputs: Mapping[str, Stored]) -> Cause | None:
    if entry.fingerprint != fingerprint:
        parts = zip_longest(entry.fingerprint.split("-"), fingerprint.split("-"))
        causes = (Cause.SOURCES, Cause.SETTINGS, Cause.CAMERA)
        return next(cause for cause, (then, now) in zip(causes, parts, strict=False) if then != now)
    if entry.error is not None:
        return None if entry.bad_input else Cause.FAILED
    if entry.output is None or entry.output not in outputs:
        return Cause.OUTPUT_MISSING
    return None if outputs[entry.output].version == entry.output_version else Cause.OUTPUT_CHANGED
