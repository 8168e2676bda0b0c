"""Which frames are scored and checked, so that neither costs much beside fusing them."""

import math

import numpy as np

from fusion._support.arrays import Mask
from fusion.engine.tiles import Shape
from fusion.quality.health import ClipWatch
from fusion.quality.health.clips import SPAN_FRAMES, Notes
from fusion.sources.source import Image
from pipelines.scenes.clips.frames import Frame

_PIXELS_SCORED_PER_FRAME = 2**14
_FIRST_SCORED = 12  # Its group is decoded up to it, and the key frame would flatter the rest.
_LARGE_FRAME_PIXELS = 10**6
_FRAMES_PER_WATCHED = 4  # Of large ones.


def scored_frames(is_matched: Mask, grid: Shape) -> Mask:
    """One in 256 at 1080p, and one in 32 at 640x480. A power of two keeps its place in a group."""
    matched, pixels = np.flatnonzero(is_matched), math.prod(grid)
    step = 2 ** (pixels // _PIXELS_SCORED_PER_FRAME).bit_length()
    step *= 2 if pixels > _LARGE_FRAME_PIXELS else 1
    chosen = matched[min(step // 2, len(matched) // 2, _FIRST_SCORED) :: step]
    return np.isin(np.arange(len(is_matched)), chosen)


class Watch:
    """Large frames are looked at less often. A group still holds whole spans."""

    def __init__(self, grid: Shape, group_frames: int) -> None:
        self._watch, is_large = ClipWatch(), math.prod(grid) > _LARGE_FRAME_PIXELS
        self.stride = math.gcd(_FRAMES_PER_WATCHED, group_frames // SPAN_FRAMES) if is_large else 1

    def see(self, number: int, frame: Frame, fused: Image) -> None:
        if frame.scene and number % self.stride == 0:
            self._watch.see(number // self.stride, frame.time, frame.scene, fused)

    def notes(self) -> Notes:
        return self._watch.notes()
