"""Fusing the luminance of a run of frames that share a survey."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import cv2
import numpy as np

from fusion._support.arrays import Bytes, Floats
from fusion.engine.eight_bit import as_bytes
from fusion.engine.rim import faded, sparing_bodies
from fusion.engine.running import Engine
from fusion.engine.tiles import scaled, shape_of, whole
from fusion.engine.video.changes import changed, shrunk
from fusion.engine.video.gain import summary_of
from fusion.engine.video.overlay import Overlay
from fusion.engine.video.planes import LEVELS, plane_of, rescaled
from fusion.errors import InputError
from fusion.method import Method
from fusion.scene.scene import Scene
from fusion.sources.resampling import Affine
from fusion.sources.source import Image, both

_BYTE = np.dtype(np.uint8)
_EVERY_LEVEL = np.linspace(0, 1, 256, dtype=np.float32)
_LEAST_PIXELS_FUSED = 640 * 480  # The size that networks learn at.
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
        """Where nothing can be fused, the second source shows alone."""
        first = next(scenes := iter(scenes))
        is_plain = self._has_fixed_gaps and first.ranges[1] == LEVELS and first.task.only_relights
        if not (is_plain and self._method.prefers_bytes):
            return (self._in_floats(scene, context) for scene in chain([first], scenes))
        self._bytes = self._bytes or _InBytes(first)
        return self._bytes.fuse(chain([first], scenes), self._method, context)

    def _in_floats(self, scene: Scene, context: Any) -> Bytes:
        engine = Engine(scene, self._method, context, colours=False)
        fused = np.empty(engine.shape, _BYTE)
        for region, (values, _) in engine.fuse(whole(scene.shape)):
            fused[region] = values[..., 0]
        return fused


class _InBytes:
    """Only the part that both sensors see goes through the method, and no finer than it must.

    Detail that is finer than the first source's pixels can only be the second's. So large frames
    are fused at a fraction of their size, and the change that this makes is enlarged.
    """

    def __init__(self, scene: Scene) -> None:
        self._reduction = reduction = reduction_for(scene)
        grid = scene.shape[0] // reduction, scene.shape[1] // reduction
        other, leading = (source.read(whole(source.shape)).valid for source in scene.originals)
        to_other = scene.calibration.transforms[0] @ Affine.stretching(grid, scene.shape)
        self._overlay = Overlay(scene.originals[0].shape, other, grid, to_other)
        self._region = scaled(self._overlay.region, reduction)
        if not min(shape_of(self._region)):
            raise InputError("no pixel has data in every source")
        self._weights = scene.rim and scene.rim.weights(self._overlay.region, reduction)
        self._body_side = scene.rim.body_side(reduction) if scene.rim else 1
        covered = self._overlay.valid
        valid = both(
            None if covered is None else covered.repeat(reduction, 0).repeat(reduction, 1),
            None if leading is None else leading[self._region],
        )
        self._gaps = None if valid is None else (~valid).view(np.uint8)
        self._masked = None if leading is None else (~leading).view(np.uint8)

    def fuse(self, scenes: Iterable[Scene], method: Method, context: Any) -> Iterator[Bytes]:
        waiting: deque[tuple[Bytes, Bytes]] = deque()

        def pairs() -> Iterator[tuple[Bytes, Bytes]]:
            latest = None
            for scene in scenes:
                other, leading = scene.originals
                if other is not latest:
                    levels = rescaled(plane_of(other), scene.ranges[0], LEVELS)
                    latest, placed = other, self._overlay(levels)
                luma = plane_of(leading)
                small = shrunk(luma[self._region], placed.shape)
                waiting.append((luma, small))
                yield placed, small

        toning = None if self._weights is None else method.toning(context)
        table = as_bytes(255 * toning(_EVERY_LEVEL)) if toning else None
        for fused in method.fuse_frames(pairs(), context):
            luma, small = waiting.popleft()
            if table is None:
                yield self._restored(fused, luma, small, is_toned=False)
            else:
                toned = (np.asarray(cv2.LUT(each, table), np.uint8) for each in (luma, small))
                restored = self._restored(fused, *toned, is_toned=True)
                if self._masked is not None:
                    cv2.copyTo(luma, self._masked, restored)
                yield restored

    def _restored(self, fused: Image, luma: Bytes, small: Bytes, *, is_toned: bool) -> Bytes:
        part = luma[self._region]
        if self._weights is not None:
            weights = self._weights
            if is_toned:
                weights = sparing_bodies(weights, fused, small, self._body_side)
            fused = faded(fused, small, weights)
        if self._reduction > 1:
            fused = changed(part, np.asarray(cv2.subtract(fused, small, dtype=cv2.CV_32F)))
        if self._gaps is not None:
            cv2.copyTo(part, self._gaps, fused)
        if fused.shape == luma.shape:
            return fused
        restored = luma.copy()
        restored[self._region] = fused
        return restored


def reduction_for(scene: Scene) -> int:
    most = min(scene.pixel_sizes[0], math.sqrt(math.prod(scene.shape) / _LEAST_PIXELS_FUSED))
    return math.gcd(1 << int(math.log2(max(most, 1))), *scene.shape)


def _light_of(scene: Scene) -> Floats:
    plane = plane_of(scene.originals[1])
    levels = cv2.resize(summary_of(plane), (16, 12), interpolation=cv2.INTER_AREA)
    return scene.ranges[1].to_unit(levels) * np.float32(255)
