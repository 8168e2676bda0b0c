"""A range of frames, as scenes of luminance on the result's grid, and fused."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import cv2
import numpy as np

from fusion._support.arrays import Bytes
from fusion.engine.colouring import Chroma, Colouring
from fusion.engine.eight_bit import as_bytes
from fusion.engine.tiles import whole
from fusion.engine.video.colouring import FrameColourer
from fusion.engine.video.fusing import FrameFuser
from fusion.engine.video.gain import Steadier
from fusion.engine.video.planes import LEVELS, plane_of, rescaled, resized
from fusion.method import Method, Toning
from fusion.quality.health.cures import Cure
from fusion.scene.preparation import prepare_scene
from fusion.scene.scene import Calibration, Scene
from fusion.sources.masks import Masked, Rectangle, without_mask
from fusion.sources.resampling import Affine
from fusion.sources.source import ArraySource, Source
from pipelines.formats.clips.pictures import Planes, frame_of, planes_of
from pipelines.scenes.clips.footage import Footage
from pipelines.scenes.clips.frame_plan import FrameRange
from pipelines.scenes.clips.setup import Setup


class Frame(NamedTuple):
    time: float
    decoded: Any
    planes: Planes
    """Of the leading clip, as the result codes them."""
    scene: Scene | None
    colouring: Colouring | None = None
    """Known once it is fused."""
    stand_in: Scene | None = None
    """For a frame without a `scene`, if the method has a tone to give it."""


@dataclass
class Frames:
    clips: Footage
    calibration: Calibration
    setup: Setup
    method: Method
    _colourer: FrameColourer | None = None

    def of(self, frame_range: FrameRange) -> Iterator[Frame]:
        leading = self.clips.clip(len(self.clips.files) - 1).frames(frame_range.leading)
        others = self._others(self.clips.frames(frame_range.others))
        for time, is_matched, decoded in zip(
            frame_range.times, frame_range.is_matched, leading, strict=True
        ):
            planes, valid = self._planes(decoded)
            scene = stand_in = None
            if is_matched:
                scene = self._scene([next(others), self._luminance(planes, valid)], self._on_grid)
            elif other := self.setup.stand_in:
                stand_in = self._scene([other, self._luminance(planes, valid)], self._on_grid)
            yield Frame(time, decoded, planes, scene, stand_in=stand_in)

    def fused(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Bytes | None]]:
        """Each with its fused luminance. The frames are a group, and depend on no other."""
        lighting, changes = self.setup.lighting, 0

        def kind_of(frame: Frame) -> tuple[bool, int]:
            nonlocal lighting, changes
            scene = frame.scene or frame.stand_in
            if lighting and scene and not lighting.holds_for(scene):
                sources = [scene.originals[0], self.setup.readers[-1](frame.decoded)]
                in_colour = Scene(scene.task, sources, self.calibration)
                lighting, changes = lighting.adapted(self.method, in_colour, scene), changes + 1
            return frame.scene is not None, changes

        for (is_matched, _), run in groupby(frames, kind_of):
            if lighting and is_matched:
                yield from self._fused_run(run, lighting.context)
            else:
                toning = self.method.toning(lighting.context) if lighting else None
                yield from ((self._toned(frame, toning), None) for frame in run)

    def picture(self, frame: Frame, fused: Bytes) -> Planes:
        """The frame with its fused luminance, as the result codes it."""
        luma, (_, blue, red) = rescaled(fused, LEVELS, self.setup.look.levels), frame.planes
        if not (frame.scene and frame.colouring):
            return Planes(luma, blue, red)
        self._colourer = self._colourer or FrameColourer(frame.scene, blue.shape, self.setup.usual)
        own = Chroma(blue, red, self.setup.look.to_chroma)
        return Planes(luma, *self._colourer(frame.colouring, frame.scene, fused, own)[:2])

    def _fused_run(self, run: Iterable[Frame], context: Any) -> Iterator[tuple[Frame, Bytes]]:
        waiting: deque[Frame] = deque()
        own, marks = self.method.colouring(context), self.setup.marks
        colouring = marks.beside(own) if marks else own

        def scenes() -> Iterator[Scene]:
            for frame in run:
                waiting.append(frame._replace(colouring=colouring))
                yield from filter(None, [frame.scene])

        return ((waiting.popleft(), fused) for fused in self._fuser(scenes(), context))

    def _toned(self, frame: Frame, toning: Toning | None) -> Frame:
        """Under the visible's masks it stays as it is, as a fused frame does."""
        if not (toning and frame.stand_in):
            return frame
        own, levels = frame.planes.luma, self.setup.look.levels
        table = as_bytes(255 * toning(levels.to_unit(np.arange(256, dtype=np.uint8))))
        luma = np.asarray(cv2.LUT(own, rescaled(table[None], LEVELS, levels)), np.uint8)
        visible = frame.stand_in.originals[1]
        if (valid := visible.read(whole(visible.shape)).valid) is not None:
            luma = np.where(resized(valid.view(np.uint8), own.shape, cv2.INTER_NEAREST), luma, own)
        return frame._replace(planes=frame.planes._replace(luma=luma))

    @cached_property
    def _fuser(self) -> FrameFuser:
        return FrameFuser(self.method, has_fixed_gaps=not self.clips.options.nodata)

    def _others(self, decoded: Iterable[Any]) -> Iterator[Source]:
        """A slow sensor's frame serves several of the other's, and is read once."""
        read, heat = self.setup.readers[0], self.setup.heat
        steady, latest = None if heat is None else Steadier(heat), None
        for frame in decoded:
            if frame is not latest:
                latest, source = frame, read(frame)
                if steady and (bare := without_mask(source)).bands == 1:
                    values, valid = bare.read(whole(bare.shape))
                    source = _masked_like(source, ArraySource(steady(values[..., 0]), valid=valid))
                    if steady.has_undone_step:
                        self.clips.mended_in_frames.add(Cure.LEVEL)
            yield source

    def _planes(self, decoded: Any) -> tuple[Planes, Bytes | None]:
        """With where the frame has data."""
        reader, look = self.setup.readers[-1], self.setup.look
        if not reader.changes(decoded):
            return planes_of(decoded, look), None
        source = without_mask(reader(decoded))
        values, valid = source.read(whole(source.shape))
        if source.bands == 2 or source.dtype != np.uint8:
            unit = self.calibration.ranges[-1] if source.dtype != np.uint8 else LEVELS
            values = rescaled(plane_of(source), unit, LEVELS)[..., None]
        return planes_of(frame_of(values), look), None if valid is None else valid.view(np.uint8)

    def _luminance(self, planes: Planes, valid: Bytes | None) -> Source:
        grid, luma = self.setup.grid, rescaled(planes.luma, self.setup.look.levels, LEVELS)
        if luma.shape != grid:
            luma = np.asarray(cv2.resize(luma, grid[::-1], interpolation=cv2.INTER_AREA))
        if valid is not None:
            valid = np.asarray(cv2.resize(valid, grid[::-1], interpolation=cv2.INTER_NEAREST))
        source = ArraySource(luma, valid=None if valid is None else valid.view(bool))
        return Masked(source, self._masks) if self._masks else source

    def _scene(self, sources: list[Source], calibration: Calibration) -> Scene:
        options = self.clips.options
        return prepare_scene(
            options.task.unmarked, sources, options.preparation, calibration=calibration
        )

    @cached_property
    def _on_grid(self) -> Calibration:
        """The calibration is for the leading clip at its own size and depth."""
        own, grid = self.calibration, self.setup.grid
        is_deep = own.dtypes[1:] not in ((), ("uint8",)) or own.ranges[1].high > LEVELS.high
        return replace(
            own,
            ranges=(own.ranges[0], LEVELS if is_deep else own.ranges[1]),
            transforms=(own.transforms[0] @ Affine.stretching(grid, own.shapes[1]), Affine()),
            shapes=(own.shapes[0], grid),
            dtypes=own.dtypes and (own.dtypes[0], "uint8"),
        )

    @cached_property
    def _masks(self) -> list[Rectangle]:
        reader = self.setup.readers[-1]
        down, across = np.divide(self.setup.grid, reader.shape)
        return [
            Rectangle(int(x * across), int(y * down), math.ceil(w * across), math.ceil(h * down))
            for x, y, w, h in self.clips.options.masks.get(reader.role, ())
        ]


def _masked_like(model: Source, source: Source) -> Source:
    return Masked(source, model.rectangles) if isinstance(model, Masked) else source
