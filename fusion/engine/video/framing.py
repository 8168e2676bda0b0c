"""How the pictures of two sensors lie on one another when their shapes differ, as 5:4 and 16:9."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fusion._support.arrays import Floats
from fusion.engine.tiles import Shape, whole
from fusion.engine.video.planes import plane_of, thumbnail, thumbnail_shape
from fusion.scene.preparation import Preparation, prepare_scene
from fusion.scene.registration import Kind, find_transform
from fusion.scene.scene import Scene
from fusion.sources.resampling import Affine, placed
from fusion.sources.source import ArraySource, Image, Source, fill_gaps
from fusion.tasks import Task

_SAME_SHAPE = 0.01
_PIXELS = 400 * 225
_NEGLIGIBLE_SHIFT = 0.3  # Pixels of the thumbnail.


def framed_scene(
    task: Task, sources: Sequence[Source], preparation: Preparation, widening: float
) -> Scene:
    """As `prepare_scene`, where the grid's pixels are `widening` times as wide as the other's."""
    other, grid = (source.shape for source in sources)
    stretch, warnings = Affine.stretching(grid, other), list[str]()
    is_alike = partial(math.isclose, stretch.a, rel_tol=max(_SAME_SHAPE, 1 / min(other)))
    if is_alike(stretch.e) or isinstance(preparation.register, Affine):
        return prepare_scene(task, sources, preparation)
    framing: Affine | None = stretch
    if not is_alike(stretch.e * widening):
        framing = find_framing(plane_of(sources[1]), plane_of(sources[0]), widening)
    if not (framing or preparation.register):
        warnings.append(
            f"{' and '.join(task.roles)} differ in shape, and their edges do not tell how they "
            "line up: their fields of view were taken as equal, which is unsure"
        )
    found = prepare_scene(task, sources, preparation, placements=[framing or stretch, None])
    warnings += found.warnings
    calibration = replace(found.calibration, placements=(None, None), warnings=tuple(warnings))
    return prepare_scene(task, sources, preparation, calibration=calibration)


def centred(grid: Shape, source: Shape, widening: float, *, fills_grid: bool = False) -> Affine:
    """Undistorted, where the grid's pixels are `widening` times as wide as the source's."""
    step = (min if fills_grid else max)(source[0] / grid[0], source[1] / (grid[1] * widening))
    across = step * widening
    left, top = source[1] - across * grid[1], source[0] - step * grid[0]
    return Affine(a=across, c=left / 2, e=step, f=top / 2)


def find_framing(leading: Image, other: Image, widening: float) -> Affine | None:
    """From the leading plane's grid to the other's, or None if their edges do not tell.

    Makers squeeze a picture, crop it, or give it a narrower view. Those are tried first, since a
    full search takes far longer.
    """
    grid, source = leading.shape[:2], other.shape[:2]
    fixed = thumbnail(leading, thumbnail_shape(grid, _PIXELS))
    stretched, inside = Affine.stretching(grid, source), centred(grid, source, widening)
    tries: list[tuple[Affine, Kind]] = [
        (stretched, "shift"),
        (inside, "shift"),
        (centred(grid, source, widening, fills_grid=True), "shift"),
        (inside, "affine"),
        (stretched, "affine"),
    ]
    found = (_corrected(fixed, grid, other, start, kind) for start, kind in tries)
    return next(filter(None, found), None)


def _corrected(
    fixed: Floats, grid: Shape, other: Image, start: Affine, kind: Kind
) -> Affine | None:
    shape, enlarge = fixed.shape[:2], Affine.stretching(fixed.shape[:2], grid)
    values, valid = placed(ArraySource(other), shape, start @ enlarge).read(whole(shape))
    moving = fill_gaps([values], valid)[0][..., 0].astype(np.float32)
    found = find_transform(fixed, moving, np.ones(shape, bool) if valid is None else valid, kind)
    if not found.is_sure:
        return None
    if kind == "shift" and np.abs(found.matrix[:, 2]).max() < _NEGLIGIBLE_SHIFT:
        return start
    return start @ enlarge @ Affine.between_centres(found.matrix) @ enlarge.inverse()
