"""Learning how a fixed camera's sensors lie from several of its scenes at once."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fusion.errors import InputError, NightfuseError
from fusion.scene.following import may_stand_still
from fusion.scene.lining_up import lined_up, polished
from fusion.scene.registration.clues import Film
from fusion.scene.scene import Alignment, Calibration
from fusion.sources.source import Source
from pipelines.scenes.interface import OpenScene
from pipelines.scenes.media import open_scene
from pipelines.spec import SceneSpec
from pipelines.storage import Store

_SPREAD_OUT, _BUSIEST = 7, 2


def witnesses_among(scenes: Sequence[SceneSpec]) -> list[SceneSpec]:
    """A few from all over their time, by day and by night; and the clips in which most moves."""
    places = np.linspace(0, len(scenes) - 1, min(_SPREAD_OUT, len(scenes))).round().astype(int)
    return list(dict.fromkeys([*(scenes[place] for place in places), *_busiest(scenes)]))


def learnt(
    opened: OpenScene, own: Calibration, others: Sequence[SceneSpec], store: Store
) -> Calibration:
    """A scene's calibration, with the alignment that it and the others tell together."""
    scene = opened.scene(own)
    kind = opened.options.preparation.search_for(scene.task)
    others = [spec for spec in others if spec.name != opened.spec.name]

    def moments() -> Iterator[Sequence[Source]]:
        for spec in others:
            with suppress(NightfuseError):
                yield open_whole(unaligned(spec), store).scene().originals

    def films() -> Iterator[tuple[Film, Film]]:
        for spec in _busiest([opened.spec, *others]):
            with suppress(NightfuseError):
                other = open_whole(unaligned(spec), store)
                if other.scene().calibration.shapes == own.shapes:
                    yield from other.clues.films()

    if not (kind and others and may_stand_still(scene)):
        return own
    clues = opened.clues._replace(moments=moments, films=films)
    if own.is_unsure:
        return lined_up(scene, kind, clues)
    return polished(scene, kind, clues) if own.alignment is Alignment.FOUND else own


def needs_aligning(opened: OpenScene) -> bool:
    """Whether a result that took its sources as they lay is wrong. A camera's may be, unseen."""
    options = opened.options
    if options.preparation.search_for(options.task) != "auto" or not opened.has_every_source:
        return False
    alignment = opened.scene().calibration.alignment
    return alignment is Alignment.FOUND or bool(
        opened.spec.camera and alignment is Alignment.UNSURE
    )


def open_whole(spec: SceneSpec, store: Store) -> OpenScene:
    if not (opened := open_scene(spec, store)).has_every_source:
        raise InputError("it lacks a sensor")
    return opened


def unaligned(spec: SceneSpec) -> SceneSpec:
    """So that opening it looks for no transform."""
    if not isinstance((preparation := spec.options.preparation).register, str):
        return spec
    options = replace(spec.options, preparation=replace(preparation, register=None))
    return replace(spec, options=options)


def _busiest(scenes: Sequence[SceneSpec]) -> list[SceneSpec]:
    """Motion takes bytes. Noise does too, but seldom in both sensors at once."""
    clips = [scene for scene in scenes if scene.medium == "clips" and len(scene.keys) > 1]
    by_other = sorted(clips, key=lambda scene: -max(each.size for each in scene.stored[:-1]))
    by_leading = sorted(clips, key=lambda scene: -scene.stored[-1].size)
    return list(dict.fromkeys([*by_leading[:_BUSIEST], *by_other[:_BUSIEST]]))
