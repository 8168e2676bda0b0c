"""Giving a clip's frames the colours that a method or `--mark-warm` draws from the infrared."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from fusion._support.arrays import Bytes
from fusion.engine.colouring import Chroma, Colouring
from fusion.engine.tiles import whole
from fusion.engine.video.fusing import reduction_for
from fusion.engine.video.gain import Steadier
from fusion.engine.video.overlay import Overlay
from fusion.engine.video.planes import LEVELS, plane_of, rescaled, resized
from fusion.engine.warmth.cells import Filters
from fusion.scene.scene import Scene
from fusion.sources.resampling import Affine


class FrameColourer:
    """For scenes of one calibration. Colour needs only half the size at which frames are fused."""

    def __init__(self, scene: Scene, chroma: tuple[int, ...], usual: Bytes | None) -> None:
        """`usual` is from `usual_heat`."""
        rows, cols = grid = tuple(math.ceil(n / reduction_for(scene) / 2) for n in scene.shape)
        other, leading = (source.read(whole(source.shape)).valid for source in scene.originals)
        to_other = scene.calibration.transforms[0] @ Affine.stretching((rows, cols), scene.shape)
        overlay = Overlay(scene.originals[0].shape, other, (rows, cols), to_other, cv2.INTER_LINEAR)
        self._overlay = overlay
        down, across = overlay.region
        self._margins = down.start, rows - down.stop, across.start, cols - across.stop
        unseen = np.ones(grid, np.uint8)
        unseen[overlay.region] = 0 if overlay.valid is None else ~overlay.valid
        gaps = resized(unseen, chroma, cv2.INTER_NEAREST_EXACT)
        if leading is not None:
            gaps |= resized((~leading).view(np.uint8), chroma, cv2.INTER_NEAREST_EXACT)
        self._gaps = gaps if gaps.any() else None
        # Spread a little, for noise and for a camera that sways.
        self._usual = None if usual is None else Filters.largest(self._placed(usual), 3)

    def __call__(self, colouring: Colouring, scene: Scene, fused: Bytes, own: Chroma) -> Chroma:
        """Where the infrared does not see, the frame keeps its `own` colours."""
        infrared = self._placed(rescaled(plane_of(scene.originals[0]), scene.ranges[0], LEVELS))
        coloured = colouring.on_frame(infrared, self._usual, fused, own)
        if self._gaps is not None:
            cv2.copyTo(own.blue, self._gaps, coloured.blue)
            cv2.copyTo(own.red, self._gaps, coloured.red)
        return coloured

    def _placed(self, levels: Bytes) -> Bytes:
        return np.asarray(
            cv2.copyMakeBorder(self._overlay(levels), *self._margins, cv2.BORDER_REPLICATE)
        )


def usual_heat(moments: Sequence[Scene], steady: Steadier | None) -> Bytes:
    """What the infrared has in all of some frames. Of a camera that moves, that is only cold."""
    planes = (plane_of(scene.originals[0]) for scene in moments)
    levels = (
        rescaled(steady(each) if steady else each, moments[0].ranges[0], LEVELS) for each in planes
    )
    return np.minimum.reduce(list(levels))
