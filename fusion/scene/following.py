"""Whether a camera's calibration still holds for a scene, and the one that does if not."""

import math
from dataclasses import replace

import numpy as np

from fusion.engine.tiles import Shape
from fusion.scene.preparation import Preparation
from fusion.scene.scene import Calibration, Scene
from fusion.sources.ranges import Range
from fusion.sources.resampling import Affine
from fusion.tasks import Task

_BACKGROUND_PERCENTILE = 20  # A hot object that fills half of the frame hardly moves it.
_MOST_DRIFT = 0.1  # Of a range.
_MOST_MOVEMENT = 1 / 250  # Of the diagonal, and at least:
_LEAST_PIXELS = 2.0


def observed(scene: Scene) -> Calibration:
    """The scene's own calibration, with the levels that later scenes are compared with."""
    if scene.task.is_stack or any(scene.calibration.placements):
        return scene.calibration  # No camera that stands still took it.
    window = scene.overview()
    sample = window.planes[:, ::4, ::4][:, window.valid[::4, ::4]]
    if not sample.size:
        return scene.calibration
    shares = zip(np.percentile(sample, _BACKGROUND_PERCENTILE, axis=1), scene.ranges, strict=True)
    levels = tuple(float(low + share * (high - low)) for share, (low, high) in shares)
    return replace(scene.calibration, levels=levels)


def followed(
    stored: Calibration, own: Calibration, task: Task, preparation: Preparation
) -> Calibration | None:
    """What `stored` must become for a scene that was `observed` as `own`, or None if it holds.

    Only what has changed is replaced, so that the picture keeps its look.
    """
    if not own.levels:
        return None
    if stored.shapes != own.shapes or (stored.dtypes and stored.dtypes != own.dtypes):
        return own
    mended = stored
    moves = zip(stored.transforms, own.transforms, strict=True)
    has_moved = any(_has_moved(*pair, own.shapes[task.grid]) for pair in moves)
    if not own.is_unsure and (stored.is_unsure or has_moved):
        mended = replace(mended, transforms=own.transforms, warnings=own.warnings)

    ranges, levels = list(stored.ranges), list(stored.levels or own.levels)
    for number, role in enumerate(task.roles):
        (low, high), level = ranges[number], own.levels[number]
        # A range that is the same for both is that of the sensor's type, which no level leaves.
        is_found = role not in preparation.ranges and ranges[number] != own.ranges[number]
        if not (is_found and role in task.clipped_roles):
            continue
        if not stored.levels and not low < level < high:
            ranges[number] = own.ranges[number]
        elif abs(drift := level - levels[number]) > _MOST_DRIFT * (high - low):
            ranges[number], levels[number] = Range(low + drift, high + drift), level
    if tuple(ranges) != stored.ranges:
        mended = replace(mended, ranges=tuple(ranges), levels=tuple(levels))
    return None if mended is stored else mended


def _has_moved(then: Affine, now: Affine, shape: Shape) -> bool:
    """Judged halfway to the corners, in pixels of the scene's grid."""
    y, x = np.meshgrid(*(np.array([0.25, 0.75]) * size for size in shape))
    distance = np.hypot(*np.subtract(then(x, y), now(x, y))).mean() / then.step
    return bool(distance > max(_MOST_MOVEMENT * math.hypot(*shape), _LEAST_PIXELS))
