"""A worker's part in calibrating cameras: surveying one, and finding where that stops fitting."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from fusion.errors import NightfuseError
from fusion.scene.following import aligned_as, followed, observed
from fusion.scene.scene import Alignment, Calibration
from fusion.scene.survey import Survey, encode_survey
from pipelines.output.cameras.surveys import content_hash, read_survey
from pipelines.plan.recipes import Recipe, survey_digest
from pipelines.scenes.pooling import learnt, open_whole, unaligned
from pipelines.spec import SceneSpec
from pipelines.storage import Store

_SCENES_LOOKED_AT = 5
_STEPS_BACK = (1, 2, 3, *(2**n for n in range(2, 12)))
_MOST_CHANGES = 16  # In one run. A camera that never holds still is left to the doubts.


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
    witnesses: list[SceneSpec]
    """Scenes that together may settle an alignment which that survey leaves open."""
    unsure: list[str]
    """The surveys just before it that leave the alignment open too."""


class Change(NamedTuple):
    first: int
    survey: Made | str
    settles: str | None = None
    """The key of an unsure survey. The new one then holds wherever that did."""


@dataclass(frozen=True)
class Surveyor:
    """A scene that cannot be read here says why in its row, when it is fused."""

    input: Store
    recipes: dict[str, Recipe]
    output: Store

    def survey(self, work: tuple[Camera, SceneSpec, list[SceneSpec]]) -> tuple[Camera, Made] | None:
        """Of one scene, with the alignment that it and the others tell."""
        camera, spec, witnesses = work
        is_shaken = spec.options.task.is_stack and spec.options.preparation.register == "auto"
        try:
            opened = open_whole(unaligned(spec) if is_shaken else spec, self.input)
            own, context = opened.rendering(self.recipes[camera.label].of(spec)).survey
            calibration = observed(opened.scene(learnt(opened, own, witnesses, self.input)))
            if calibration.transforms != own.transforms:
                return camera, Made.of(self._surveyed(spec, camera, calibration))
            return camera, Made.of(Survey(calibration, context))
        except NightfuseError:
            return None

    def follow(self, work: tuple[int, Stretch]) -> tuple[int, list[Change]]:
        changes: list[Change] = []
        with suppress(NightfuseError):
            changes.extend(islice(self._changes(work[1]), _MOST_CHANGES))
        return work[0], changes

    def _changes(self, stretch: Stretch) -> Iterator[Change]:
        scenes, key = stretch.scenes, stretch.key

        @cache
        def looked_at(stored: Calibration, position: int) -> tuple[bool, Calibration | None]:
            """Whether it can be read, and what the calibration must become for it."""
            preparation = scenes[position].options.preparation
            try:
                opened = open_whole(unaligned(scenes[position]), self.input)
                return True, followed(stored, opened.scene(), preparation, opened.clues)
            except NightfuseError:
                return False, None

        def mended(stored: Calibration, position: int) -> Calibration | None:
            return looked_at(stored, position)[1]

        stored = read_survey(self.output, key, None).calibration
        if pooled := self._pooled(stored, stretch.witnesses):
            if stored.alignment is Alignment.UNTOLD and pooled.transforms == stored.transforms:
                # Its results are right. They stay current, since the content is the same.
                yield Change(0, Made(content_hash(key), self.output.read(key), False), key)
            else:
                yield from self._settled(stretch, [*stretch.unsure, key], pooled)
            stored = aligned_as(stored, pooled)

        # The newest may still be written, or lack a sensor.
        lasts = (len(scenes) - back for back in _STEPS_BACK if back <= len(scenes))
        stop = 1 + next((last for last in lasts if looked_at(stored, last)[0]), len(scenes) - 1)
        start = 0
        while (first := _first_misfit(partial(mended, stored), start, stop)) is not None:
            needed, start = mended(stored, first) or stored, first + 1
            for other in stretch.others:
                if not mended(earlier := read_survey(self.output, other, None).calibration, first):
                    yield Change(first, other)
                    stored = earlier
                    break
            else:
                made = Made.of(self._surveyed(scenes[first], stretch.camera, needed))
                settles = (
                    stored.is_unsure and not needed.is_unsure and stored.shapes == needed.shapes
                )
                if settles:
                    yield from self._settled(stretch, stretch.unsure, needed)
                yield Change(first, made, key if settles else None)
                stored = needed

    def _pooled(self, stored: Calibration, witnesses: Sequence[SceneSpec]) -> Calibration | None:
        """The alignment that the scenes tell together, if they do."""
        for number, spec in enumerate(witnesses):
            with suppress(NightfuseError):
                opened, others = open_whole(spec, self.input), witnesses[number + 1 :]
                pooled = learnt(opened, stored, others, self.input)
                return None if pooled.is_unsure else pooled
        return None

    def _settled(self, stretch: Stretch, keys: list[str], found: Calibration) -> Iterator[Change]:
        method = self.recipes[stretch.camera.label].of(stretch.scenes[0]).method
        for key in keys:
            survey = read_survey(self.output, key, method)
            if survey.calibration.shapes == found.shapes:
                settled = survey._replace(calibration=aligned_as(survey.calibration, found))
                yield Change(0, Made.of(settled), key)

    def _surveyed(self, spec: SceneSpec, camera: Camera, given: Calibration) -> Survey:
        scene = open_whole(spec, self.input).scene(given)
        return Survey(given, self.recipes[camera.label].of(spec).method.survey(scene))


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
