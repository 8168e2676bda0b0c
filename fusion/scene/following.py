"""Whether a camera's calibration still holds for a scene, and the one that does if not."""

import math
from dataclasses import replace

import numpy as np

from fusion.scene.lining_up import Verdict, lined_up, look_over
from fusion.scene.preparation import Preparation
from fusion.scene.registration.clues import Clues
from fusion.scene.registration.geometry import gaps_between
from fusion.scene.scene import Alignment, Calibration, Scene
from fusion.sources.ranges import Range

_BACKGROUND_PERCENTILE = 20  # A hot object that fills half of the frame hardly moves it.
_MOST_DRIFT = 0.1  # Of a range.
_MOST_MOVEMENT = 1 / 250  # Of the diagonal, and at least:
_LEAST_PIXELS = 2.0


def may_stand_still(scene: Scene) -> bool:
    """Whether a camera with two sensors may have taken it."""
    return not (scene.task.is_stack or any(scene.calibration.placements))


def observed(scene: Scene) -> Calibration:
    """The scene's own calibration, with the levels that later scenes are compared with."""
    if not may_stand_still(scene):
        return scene.calibration
    window = scene.overview()
    sample = window.planes[:, ::4, ::4][:, window.valid[::4, ::4]]
    if not sample.size:
        return scene.calibration
    shares = zip(np.percentile(sample, _BACKGROUND_PERCENTILE, axis=1), scene.ranges, strict=True)
    levels = tuple(float(low + share * (high - low)) for share, (low, high) in shares)
    return replace(scene.calibration, levels=levels)


def followed(
    stored: Calibration, scene: Scene, preparation: Preparation, clues: Clues
) -> Calibration | None:
    """What `stored` must become for a scene that is not aligned yet, or None if it holds.

    Only what has changed is replaced, so that the picture keeps its look.
    """
    if not may_stand_still(scene):
        return None
    own, kind = scene.calibration, preparation.search_for(scene.task)
    if stored.shapes != own.shapes or (stored.dtypes and stored.dtypes != own.dtypes):
        return observed(_under(scene, lined_up(scene, kind, clues)) if kind else scene)
    placed = _under(scene, replace(own, transforms=stored.transforms))
    if not (own := observed(placed)).levels:
        return None
    mended = _with_drift(stored, own, scene, preparation)
    if kind and _may_have_moved(stored, placed):
        found = lined_up(scene, kind, clues)
        if not found.is_unsure and (stored.is_unsure or _has_moved(stored, found, scene.task.grid)):
            mended = aligned_as(mended, found)
    return None if mended is stored else mended


def aligned_as(calibration: Calibration, other: Calibration) -> Calibration:
    return replace(
        calibration, transforms=other.transforms, warnings=other.warnings, alignment=other.alignment
    )


def _under(scene: Scene, calibration: Calibration) -> Scene:
    return Scene(scene.task, scene.originals, calibration)


def _with_drift(
    stored: Calibration, own: Calibration, scene: Scene, preparation: Preparation
) -> Calibration:
    ranges, levels = list(stored.ranges), list(stored.levels or own.levels)
    for number, role in enumerate(scene.task.roles):
        (low, high), level = ranges[number], own.levels[number]
        # A range that is the same for both is that of the sensor's type, which no level leaves.
        is_found = role not in preparation.ranges and ranges[number] != own.ranges[number]
        if not (is_found and role in scene.task.clipped_roles):
            continue
        if not stored.levels and not low < level < high:
            ranges[number] = own.ranges[number]
        elif abs(drift := level - levels[number]) > _MOST_DRIFT * (high - low):
            ranges[number], levels[number] = Range(low + drift, high + drift), level
    if tuple(ranges) == stored.ranges:
        return stored
    return replace(stored, ranges=tuple(ranges), levels=tuple(levels))


def _may_have_moved(stored: Calibration, placed: Scene) -> bool:
    """Sensors that came aligned are trusted through the dark. Others have to show that they are."""
    came_aligned = len(set(stored.shapes)) == 1 and stored.alignment is not Alignment.FOUND
    if (verdict := look_over(placed)) is Verdict.UNTOLD:
        return not (came_aligned or stored.is_unsure)
    return verdict.is_amiss


def _has_moved(then: Calibration, now: Calibration, grid: int) -> bool:
    shape, other = now.shapes[grid], 1 - grid
    gaps = gaps_between(now.transforms[other], then.transforms[other], shape, now.shapes[other])
    return bool(gaps.mean() > max(_MOST_MOVEMENT * math.hypot(*shape), _LEAST_PIXELS))
