"""Fusing the luminance of a run of frames that share a survey."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import cv2
import numpy as np

from fusion.arrays import Bytes, Floats
from fusion.colour import luminance
from fusion.engine import Engine
from fusion.errors import InputError
from fusion.masks import without_mask
from fusion.method import Method
from fusion.ranges import Range
from fusion.scene import Scene
from fusion.sources import Image, Source, both
from fusion.tiles import whole
from fusion.video.gain import summary_of
from fusion.video.overlay import Overlay

LEVELS = Range(0, 255)

_BYTE = np.dtype(np.uint8)
_OTHER_LIGHT = 0.04 * 255


class Lighting(NamedTuple):
    """The context that a clip's frames share, and the light that it holds for."""

    context: Any
    summary: Floats | None
    """None if it holds for any."""
    surveyed: Any
    """The context that it was adapted from."""
    is_steady: bool
    """If not, the method adapts to every frame."""

    @classmethod
    def of(cls, method: Method, context: Any, scene: Scene, *, is_steady: bool) -> "Lighting":
        if type(method).adapt is Method.adapt:
            return cls(context, None, context, is_steady)
        return cls(context, None, context, is_steady).adapted(method, scene, scene)

    def holds_for(self, scene: Scene) -> bool:
        """Only light that changes most of the picture counts, and never a passing lorry."""
        if self.summary is None:
            return True
        change = np.median(_light_of(scene) - self.summary)
        return self.is_steady and bool(abs(change) < _OTHER_LIGHT)

    def adapted(self, method: Method, in_colour: Scene, scene: Scene) -> "Lighting":
        return self._replace(
            context=method.adapt(self.surveyed, in_colour), summary=_light_of(scene)
        )


class FrameFuser:
    """For scenes of one calibration, whose second source is 8-bit luminance on their grid."""

    def __init__(self, method: Method, *, has_fixed_gaps: bool) -> None:
        self._method, self._has_fixed_gaps = method, has_fixed_gaps
        self._bytes: _InBytes | None = None

    def __call__(self, scenes: Iterable[Scene], context: Any) -> Iterator[Bytes]:
        """Where nothing can be fused, the second source shows as it is."""
        first = next(scenes := iter(scenes))
        is_plain = self._has_fixed_gaps and first.ranges[1] == LEVELS and first.task.only_relights
        if not (is_plain and self._method.prefers_bytes):
            return (self._in_floats(scene, context) for scene in chain([first], scenes))
        self._bytes = self._bytes or _InBytes(first)
        return self._bytes.fuse(chain([first], scenes), self._method, context)

    def _in_floats(self, scene: Scene, context: Any) -> Bytes:
        engine = Engine(scene, self._method, context)
        fused = np.empty(engine.shape, _BYTE)
        for region, (values, _) in engine.fuse(whole(scene.shape)):
            fused[region] = values[..., 0]
        return fused


class _InBytes:
    """Only the part that both sensors see goes through the method."""

    def __init__(self, scene: Scene) -> None:
        other, leading = (source.read(whole(source.shape)).valid for source in scene.originals)
        to_other = scene.calibration.transforms[0]
        self._overlay = Overlay(scene.originals[0].shape, other, scene.shape, to_other)
        self._region = region = self._overlay.region
        if region[0].start == region[0].stop:
            raise InputError("no pixel has data in every source")
        valid = both(self._overlay.valid, None if leading is None else leading[region])
        self._gaps = None if valid is None else (~valid).view(np.uint8)

    def fuse(self, scenes: Iterable[Scene], method: Method, context: Any) -> Iterator[Bytes]:
        waiting: deque[Bytes] = deque()

        def pairs() -> Iterator[tuple[Bytes, Bytes]]:
            latest = None
            for scene in scenes:
                other, leading = scene.originals
                if other is not latest:
                    levels = rescaled(plane_of(other), scene.ranges[0], LEVELS)
                    latest, placed = other, self._overlay(levels)
                waiting.append(luma := plane_of(leading))
                yield placed, np.ascontiguousarray(luma[self._region])

        for fused in method.fuse_frames(pairs(), context):
            luma = waiting.popleft()
            if self._gaps is not None:
                cv2.copyTo(luma[self._region], self._gaps, fused)
            if fused.shape != luma.shape:
                part, fused = fused, luma.copy()
                fused[self._region] = part
            yield fused


def plane_of(source: Source) -> Image:
    """All of a source, under its masks too, as one band in its own units."""
    values = without_mask(source).read(whole(source.shape)).values
    return values[..., 0] if source.bands == 1 else luminance(values.astype(np.float32))


def rescaled(plane: Image, before: Range, after: Range) -> Bytes:
    if plane.dtype == _BYTE:
        return plane if before == after else np.asarray(cv2.LUT(plane, _table(before, after, 256)))
    if plane.dtype == np.uint16:
        return _table(before, after, 2**16).take(plane)
    return after.from_unit(before.to_unit(plane), _BYTE)


@lru_cache(maxsize=8)
def _table(before: Range, after: Range, size: int) -> Bytes:
    return after.from_unit(before.to_unit(np.arange(size, dtype=np.uint16)), _BYTE)


def _light_of(scene: Scene) -> Floats:
    plane = plane_of(scene.originals[1])
    levels = cv2.resize(summary_of(plane), (16, 12), interpolation=cv2.INTER_AREA)
    return scene.ranges[1].to_unit(levels) * np.float32(255)
