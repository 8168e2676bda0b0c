"""Giving each scene of a camera the survey that holds for it, before any is fused.

A camera without a survey gets one. Then a few of its new scenes are looked at; where one no longer
fits, halving finds the first that does not, and the camera is surveyed anew from there.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby, islice, product
from typing import NamedTuple

import numpy as np

from fusion.errors import InputError, NightfuseError
from fusion.scene.following import followed, observed
from fusion.scene.scene import Calibration
from fusion.scene.survey import Survey, encode_survey
from pipelines.cluster import Cluster
from pipelines.output.cameras.surveys import read_survey, stamp
from pipelines.output.output import Output
from pipelines.plan.plan import Plan
from pipelines.plan.recipes import Recipe, survey_digest
from pipelines.scenes.interface import OpenScene
from pipelines.scenes.media import open_scene
from pipelines.spec import SceneSpec
from pipelines.storage import Store
from pipelines.words import natural_order

_SCENES_TO_SURVEY = (*range(8), *(2**n for n in range(3, 24)))  # Bad frames come in runs.
_SCENES_LOOKED_AT = 5
_STEPS_BACK = (1, 2, 3, *(2**n for n in range(2, 12)))
_MOST_CHANGES = 16  # In one run. A camera that never holds still is left to the doubts.
_EARLIER_SURVEYS_TRIED = 4


class Camera(NamedTuple):
    name: str
    label: str
    digest: str

    @classmethod
    def of(cls, scene: SceneSpec, recipe: Recipe) -> "Camera":
        return cls(scene.camera or "", recipe.label, survey_digest(recipe.choices_for(scene)) or "")


class Made(NamedTuple):
    """A survey that is not stored yet."""

    content: str
    data: bytes
    is_unsure: bool

    @classmethod
    def of(cls, survey: Survey) -> "Made":
        return cls(*encode_survey(survey), survey.calibration.is_unsure)


class Stretch(NamedTuple):
    """A camera's scenes, in their order, that go by one survey unless they are found not to."""

    camera: Camera
    key: str
    scenes: list[SceneSpec]
    others: list[str]
    """Surveys that it may have gone back to."""


class Change(NamedTuple):
    first: int
    survey: Made | str
    mends_unsure: bool = False
    """Then it holds for the scenes before the first too."""


def calibrate_cameras(plan: Plan, output: Output, cluster: Cluster) -> None:
    """Store the surveys that are needed, and update the plan with them."""
    recipes = {recipe.label: recipe for recipe in plan.recipes}
    surveyor = _Surveyor(plan.archive.store, recipes, output.store)
    has_news = plan.has_work and _survey_first(plan, output, cluster, surveyor)
    if plan.follows_cameras and not plan.refreshes_cameras:
        if has_news:
            plan.update(output)
        has_news = _follow(plan, output, cluster, surveyor)
    if has_news:
        plan.update(output)


def _survey_first(plan: Plan, output: Output, cluster: Cluster, surveyor: "_Surveyor") -> bool:
    """From a camera's first scene that can be read; for a refresh, from its last."""
    refresh, surveys, unbound = plan.refreshes_cameras, output.surveys, _unbound(plan)
    wanted, has_news = defaultdict(list), False
    if refresh:
        for scene, recipe in product(plan.archive.scenes[::-1], plan.recipes):
            if scene.camera is not None:
                wanted[Camera.of(scene, recipe)].append(scene)
    for camera, keyed in () if refresh else unbound.items():
        if not surveys.of(camera.name, camera.digest):
            wanted[camera] = [scene for scene, _ in keyed]
    for position in _SCENES_TO_SURVEY:  # One at a time, since any may crash its process.
        work = [(camera, own[position]) for camera, own in wanted.items() if position < len(own)]
        for block in cluster.map(surveyor.survey, work, unit="cameras"):
            for camera, made in filter(None, block):
                last, digest = wanted.pop(camera)[position], camera.digest
                scenes = [scene for scene, _ in unbound.get(camera, ())]
                is_first = not surveys.of(camera.name, digest)
                since = "" if is_first else min(stamp(s.taken_at) for s in (last, *scenes))
                key, has_news = _store(output, camera, since, made), True
                if refresh:
                    surveys.chosen |= {(scene.name, digest): key for scene in scenes}
    return has_news


def _follow(plan: Plan, output: Output, cluster: Cluster, surveyor: "_Surveyor") -> bool:
    surveys, stretches, has_news = output.surveys, [], False
    for camera, keyed in _unbound(plan).items():
        keyed.sort(key=lambda pair: (stamp(pair[0].taken_at), natural_order(pair[0].name)))
        stored = surveys.of(camera.name, camera.digest)
        for key, own in groupby(keyed, key=lambda pair: pair[1]):
            others = [each.key for each in stored[::-1] if each.key != key and not each.is_unsure]
            if key:
                others = others[:_EARLIER_SURVEYS_TRIED]
                stretches.append(Stretch(camera, key, [scene for scene, _ in own], others))
    for block in cluster.map(surveyor.follow, list(enumerate(stretches)), unit="cameras"):
        for number, changes in block:
            camera, key, scenes, _ = stretches[number]
            digest, start = camera.digest, 0
            since = next((d.since for d in surveys.of(camera.name, digest) if d.key == key), "")
            surveys.chosen |= {(scene.name, digest): key for scene in scenes}  # Until a change.
            for first, survey, mends_unsure in changes:
                if not mends_unsure:
                    start, since = first, stamp(scenes[first].taken_at)
                if isinstance(survey, Made):
                    survey = _store(output, camera, since, survey)
                surveys.chosen |= {(scene.name, digest): survey for scene in scenes[start:]}
                has_news = True
    return has_news


def _unbound(plan: Plan) -> dict[Camera, list[tuple[SceneSpec, str | None]]]:
    """The stale scenes that no earlier result ties to a survey, with the one of their date."""
    found, recipes = defaultdict(list), {recipe.label: recipe for recipe in plan.recipes}
    for scene, steps in plan.stale:
        for step in steps if scene.camera else ():
            if not step.is_bound:
                found[Camera.of(scene, recipes[step.label])].append((scene, step.camera_key))
    return found


def _store(output: Output, camera: Camera, since: str, made: Made) -> str:
    key = output.surveys.next_key(camera.name, camera.digest, since, made.is_unsure, made.content)
    output.store.publish(key, made.data)
    output.surveys.add(key)
    return key


@dataclass(frozen=True)
class _Surveyor:
    """A scene that cannot be read here says why in its row, when it is fused."""

    input: Store
    recipes: dict[str, Recipe]
    output: Store

    def survey(self, work: tuple[Camera, SceneSpec]) -> tuple[Camera, Made] | None:
        camera, files = work
        try:
            return camera, Made.of(self._surveyed(files, camera, None))
        except NightfuseError:
            return None

    def follow(self, work: tuple[int, Stretch]) -> tuple[int, list[Change]]:
        changes: list[Change] = []
        with suppress(NightfuseError):
            changes.extend(islice(self._changes(work[1]), _MOST_CHANGES))
        return work[0], changes

    def _changes(self, stretch: Stretch) -> Iterator[Change]:
        options, scenes = stretch.scenes[0].options, stretch.scenes

        @cache
        def own(position: int) -> Calibration | None:
            try:
                return observed(self._open(scenes[position]).scene())
            except NightfuseError:
                return None

        def mended(stored: Calibration, position: int) -> Calibration | None:
            seen = own(position)
            return seen and followed(stored, seen, options.task, options.preparation)

        # The newest may still be written, or lack a sensor.
        lasts = (len(scenes) - back for back in _STEPS_BACK if back <= len(scenes))
        stop = 1 + next((last for last in lasts if own(last)), len(scenes) - 1)
        stored, start = read_survey(self.output, stretch.key, None).calibration, 0
        while (first := _first_misfit(partial(mended, stored), start, stop)) is not None:
            needed, start = mended(stored, first), first + 1
            for key in stretch.others:
                if not mended(earlier := read_survey(self.output, key, None).calibration, first):
                    yield Change(first, key)
                    stored = earlier
                    break
            else:
                survey = self._surveyed(scenes[first], stretch.camera, needed)
                mends_unsure = stored.is_unsure and not survey.calibration.is_unsure
                yield Change(first, Made.of(survey), mends_unsure)
                stored = survey.calibration

    def _open(self, scene: SceneSpec) -> OpenScene:
        if not (opened := open_scene(scene, self.input)).has_every_source:
            raise InputError("it lacks a sensor")
        return opened

    def _surveyed(self, files: SceneSpec, camera: Camera, given: Calibration | None) -> Survey:
        opened, recipe = self._open(files), self.recipes[camera.label].of(files)
        if given:
            return Survey(given, recipe.method.survey(opened.scene(given)))
        calibration, context = opened.rendering(recipe).survey
        return Survey(observed(opened.scene(calibration)), context)


def _first_misfit(misfits: Callable[[int], object], start: int, stop: int) -> int | None:
    """One odd scene is no change: the next must bear it out, unless there is none."""
    fitting = start - 1
    probes = np.linspace(start, stop - 1, min(_SCENES_LOOKED_AT, stop - start), dtype=int)
    for probe in probes.tolist():
        if misfits(probe) and (probe == stop - 1 or misfits(probe + 1)):
            between = range(fitting + 1, probe)
            return fitting + 1 + bisect_left(between, True, key=lambda n: bool(misfits(n)))
        fitting = probe
    return None
