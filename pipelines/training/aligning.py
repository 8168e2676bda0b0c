"""Lining a training's pairs up as `fuse` does. That takes a while, so a run keeps what it finds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from fusion.errors import InputError
from fusion.methods import models
from fusion.scene.following import aligned_as, followed, may_stand_still
from fusion.scene.lining_up import Verdict, look_over
from fusion.scene.scene import Alignment, Calibration, Scene
from fusion.scene.survey import Survey, decode_survey, encode_survey
from pipelines.scenes.pooling import learnt, open_whole, unaligned
from pipelines.spec import SceneSpec
from pipelines.storage import Store
from pipelines.training.names import digest


@dataclass(frozen=True)
class Aligner:
    """Of one archive's scenes."""

    input: Store
    witnesses: Mapping[str, Sequence[SceneSpec]]
    """By camera: the scenes that together tell how its sensors lie."""
    notes: Store

    def scene(self, spec: SceneSpec, share: float | None) -> Scene:
        """A pair that is known to be out of line is refused: a network would learn its ghosts."""
        opened = open_whole(unaligned(spec), self.input)
        plain = opened.scene(share=share)
        if not spec.options.preparation.search_for(plain.task):
            return plain
        found = self._kept(("scene", spec.name), partial(self._of_scene, spec))
        scene = Scene(plain.task, plain.originals, aligned_as(plain.calibration, found))
        is_off = found.is_unsure and look_over(scene) is Verdict.OFF
        if is_off or found.alignment is Alignment.UNSURE:
            problem = "its sources do not line up, and no alignment was found: give --register"
            raise InputError(f"{self.input.locate(spec.keys[0])}: {problem}")
        return scene

    def _of_scene(self, spec: SceneSpec) -> Calibration:
        """Its camera's, unless that has moved."""
        opened = open_whole(unaligned(spec), self.input)
        if spec.camera is None or not may_stand_still(plain := opened.scene()):
            return open_whole(spec, self.input).scene().calibration
        camera = self._kept(("camera", spec.camera), partial(self._of_camera, spec))
        return followed(camera, plain, spec.options.preparation, opened.clues) or camera

    def _of_camera(self, spec: SceneSpec) -> Calibration:
        opened = open_whole(spec, self.input)
        others = self.witnesses[spec.camera or ""]
        return learnt(opened, opened.scene().calibration, others, self.input)

    def _kept(self, name: tuple[str, str], find: Callable[[], Calibration]) -> Calibration:
        key = f"alignments/{digest(self.input.url, name)}{models.SUFFIX}"
        if self.notes.trouble_with(key):
            self.notes.publish(key, encode_survey(Survey(find(), None))[1])
        return decode_survey(self.notes.read(key), self.notes.locate(key), None).calibration
