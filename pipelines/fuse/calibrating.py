"""Giving each scene of a camera the survey that holds for it, before any is fused.

A camera without a survey gets one. Then a few of its new scenes are looked at; where one no longer
fits, halving finds the first that does not, and the camera is surveyed anew from there.
"""

from collections import defaultdict
from itertools import groupby, product, takewhile

import pyarrow.compute as pc

from pipelines.cluster import Cluster
from pipelines.fuse.surveyor import Camera, Made, Stretch, Surveyor
from pipelines.output.cameras.surveys import Dated, stamp
from pipelines.output.output import Output
from pipelines.plan.plan import Plan
from pipelines.scenes.pooling import witnesses_among
from pipelines.spec import SceneSpec
from pipelines.words import natural_order

_SCENES_TO_SURVEY = (*range(8), *(2**n for n in range(3, 24)))  # Bad frames come in runs.
_EARLIER_SURVEYS_TRIED = 4
_EARLIER_WITNESSES = 4


def calibrate_cameras(plan: Plan, output: Output, cluster: Cluster, until: float) -> None:
    """Store the surveys that are needed, and update the plan with them.

    No camera is begun after `until`. Nor is a scene then, so none goes without its survey.
    """
    recipes = {recipe.label: recipe for recipe in plan.recipes}
    surveyor = Surveyor(plan.archive.store, recipes, output.store)
    made = _survey_first(plan, output, cluster, surveyor, until) if plan.has_work else set()
    has_news = bool(made)
    if plan.follows_cameras and not plan.refreshes_cameras:
        if has_news:
            plan.update(output)
        has_news = _follow(plan, output, cluster, surveyor, made, until)
    if has_news:
        plan.update(output)


def _survey_first(
    plan: Plan, output: Output, cluster: Cluster, surveyor: Surveyor, until: float
) -> set[str]:
    """From a camera's first scene that can be read; for a refresh, from its last."""
    refresh, surveys, unbound = plan.refreshes_cameras, output.surveys, _unbound(plan)
    wanted, keys = defaultdict(list), set()
    if refresh:
        for scene, recipe in product(plan.archive.scenes[::-1], plan.recipes):
            if scene.camera is not None:
                wanted[Camera.of(scene, recipe)].append(scene)
    for camera, keyed in () if refresh else unbound.items():
        if not surveys.of(camera.name, camera.digest):
            wanted[camera] = [scene for scene, _ in keyed]
    for position in _SCENES_TO_SURVEY:  # One at a time, since any may crash its process.
        work = [
            # A refresh is for a camera that has moved, and the earlier scenes would mislead.
            (camera, own[position], [] if refresh else witnesses_among(own[position:]))
            for camera, own in wanted.items()
            if position < len(own)
        ]
        for block in cluster.map(surveyor.survey, work, unit="cameras", until=until):
            for camera, made in filter(None, block):
                last, digest = wanted.pop(camera)[position], camera.digest
                scenes = [scene for scene, _ in unbound.get(camera, ())]
                is_first = not surveys.of(camera.name, digest)
                since = "" if is_first else min(stamp(s.taken_at) for s in (last, *scenes))
                keys.add(key := _store(output, camera, since, made))
                if refresh:
                    surveys.chosen |= {(scene.name, digest): key for scene in scenes}
    return keys


def _follow(
    plan: Plan,
    output: Output,
    cluster: Cluster,
    surveyor: Surveyor,
    made_now: set[str],
    until: float,
) -> bool:
    surveys, stretches, has_news = output.surveys, [], False
    for camera, keyed in _unbound(plan).items():
        keyed.sort(key=lambda pair: (stamp(pair[0].taken_at), natural_order(pair[0].name)))
        stored = surveys.of(camera.name, camera.digest)
        for key, own in groupby(keyed, key=lambda pair: pair[1]):
            for dated in (dated for dated in stored if dated.key == key):
                stretch = _stretch(camera, dated, stored, [scene for scene, _ in own])
                if dated.is_unsure and key not in made_now:
                    stretch = stretch._replace(witnesses=_witnesses(plan, stretch, dated.since))
                stretches.append(stretch)
    numbered = list(enumerate(stretches))
    for block in cluster.map(surveyor.follow, numbered, unit="cameras", until=until):
        for number, changes in block:
            camera, key, scenes, *_ = stretches[number]
            digest, start = camera.digest, 0
            dates = {dated.key: dated.since for dated in surveys.of(camera.name, digest)}
            since = dates.get(key, "")
            surveys.chosen |= {(scene.name, digest): key for scene in scenes}  # Until a change.
            for first, survey, settles in changes:
                has_news = True
                if settles and settles != key and isinstance(survey, Made):
                    if settles in dates:
                        _store(output, camera, dates[settles], survey)
                    continue
                if not settles:
                    start, since = first, stamp(scenes[first].taken_at)
                if isinstance(survey, Made):
                    survey = _store(output, camera, since, survey)
                surveys.chosen |= {(scene.name, digest): survey for scene in scenes[start:]}
    return has_news


def _stretch(camera: Camera, own: Dated, stored: list[Dated], scenes: list[SceneSpec]) -> Stretch:
    others = [each.key for each in stored[::-1] if each != own and not each.is_unsure]
    earlier = (each for each in stored[::-1] if each.since < own.since)
    unsure = [each.key for each in takewhile(lambda each: each.is_unsure, earlier)]
    return Stretch(camera, own.key, scenes, others[:_EARLIER_SURVEYS_TRIED], [], unsure)


def _witnesses(plan: Plan, stretch: Stretch, since: str) -> list[SceneSpec]:
    """Some that were fused on earlier nights, and then the new ones."""
    outline, new = plan.archive.outline, {scene.name for scene in stretch.scenes}
    names = outline.filter(pc.field("camera") == stretch.camera.name)["scene"].to_pylist()
    latest = sorted(set(names) - new, key=natural_order)[-_EARLIER_WITNESSES:]
    earlier = [s for s in map(plan.archive.describe, latest) if stamp(s.taken_at) >= since]
    return earlier + witnesses_among(stretch.scenes)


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
