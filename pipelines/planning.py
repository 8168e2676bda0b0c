"""Deciding what to do, from two listings and the ledger. No image is opened."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import zip_longest
from typing import NamedTuple

import pyarrow as pa

from pipelines.archive import SceneFiles
from pipelines.cameras import StoredSurveys
from pipelines.recipes import Recipe
from pipelines.storage import Stored
from pipelines.table import Row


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
    former_output: str | None = None
    """To be removed if the new result gets another name."""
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
    scored: list[str]


def make_plan(
    scenes: Sequence[SceneFiles],
    recipes: Sequence[Recipe],
    table: pa.Table,
    outputs: Mapping[str, Stored],
    surveys: StoredSurveys,
    *,
    force: bool = False,
) -> Plan:
    columns = (table[name].to_pylist() for name in _Entry._fields)
    entries = list(map(_Entry._make, zip(*columns, strict=True)))
    positions = {(entry.scene, entry.label): n for n, entry in enumerate(entries)}
    plan = Plan()
    for scene in scenes:
        steps = []
        for recipe in recipes:
            camera_key = surveys.key(scene.camera, recipe.digest) if scene.camera else None
            position = positions.get((scene.name, recipe.label))
            if position is None:
                steps.append(Step(recipe.label, Cause.NEW, camera_key))
                continue
            entry = entries[position]
            fingerprint = recipe.fingerprint(scene, camera_key)
            cause = Cause.FORCED if force else _why_stale(entry, fingerprint, outputs)
            if cause:
                steps.append(Step(recipe.label, cause, camera_key, former_output=entry.output))
            elif entry.error is not None:
                plan.still_failed.append(Failure(scene.name, recipe.label, entry.error))
            elif not set(recipe.metrics).issubset(entry.scored):
                [row] = table.slice(position, 1).to_pylist()
                steps.append(Step(recipe.label, Cause.METRICS, camera_key, row_to_score=row))
            else:
                plan.current += 1
        if steps:
            plan.work.append(Work(scene, steps))
    return plan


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
