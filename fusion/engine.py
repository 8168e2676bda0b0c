"""Running a method, and the metrics, over a prepared scene."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from fusion.colour import luminance
from fusion.errors import InputError, SettingsError
from fusion.method import Method
from fusion.metrics import measure
from fusion.ranges import Image, Range, nominal_range
from fusion.scene import Scene, as_image
from fusion.tiles import cut_tiles

TILE_SIDE = 1024
_GREY_LEVELS = Range(0, 255)


def fuse_scene(scene: Scene, method: Method, tile_side: int = TILE_SIDE) -> Image:
    """Fuse a scene into (rows, cols, bands). Only one tile at a time is ever held as floats.

    Where any source has no data, the result is the task's template source, unchanged.
    """
    task = scene.task
    if method.scale != 1:
        raise SettingsError(f"{task.name} keeps the sources' grid, and this method enlarges it")
    template, value_range = scene.images[task.template], scene.ranges[task.template]
    context = method.survey(scene)
    result = None
    for tile in cut_tiles(scene.shape, tile_side, method.halo + task.halo, method.lattice):
        images, window = scene.read(tile.read)
        plane = np.ascontiguousarray(method.fuse(window, context), np.float32)
        if plane.shape != window.valid.shape or not np.isfinite(plane).all():
            raise ValueError(f"{type(method).__name__} gave no finite plane of its window's shape")
        restored = task.restore_colour(images, window.planes, plane)
        pixels = value_range.from_unit(restored[tile.keep], template.dtype)
        if not window.valid.all():
            pixels = np.where(window.valid[tile.keep][..., None], pixels, template[tile.write])
        if result is None:
            result = np.empty((*scene.shape, pixels.shape[2]), template.dtype)
        result[tile.write] = pixels
    assert result is not None  # A scene has at least one pixel.
    return result


def score_scene(scene: Scene, fused: ArrayLike, metrics: Iterable[str]) -> dict[str, float | None]:
    """Take metrics over the valid pixels, on 8-bit luminance within each source's range."""
    image, metrics = as_image(fused, "the fused image"), tuple(metrics)
    if image.shape[:2] != scene.shape:
        raise InputError(f"the fused image has the shape {image.shape[:2]}, not {scene.shape}")
    if not metrics:
        return {}
    value_range = _range_of_result(scene, image)
    levels = np.empty((len(scene.images) + 1, *scene.shape), np.uint8)
    valid = np.empty(scene.shape, bool)
    for region, _ in cut_tiles(scene.shape, TILE_SIDE):
        _, window = scene.read(region)
        plane = luminance(value_range.to_unit(np.ascontiguousarray(image[region])))
        known = np.isfinite(plane)
        valid[region] = window.valid & known
        for target, unit in zip(levels, [*window.planes, np.where(known, plane, 0)], strict=True):
            target[region] = _GREY_LEVELS.from_unit(unit, levels.dtype)
    return measure(list(levels[:-1]), levels[-1], metrics, None if valid.all() else valid)


def _range_of_result(scene: Scene, fused: Image) -> Range:
    """The template's range, unless the result was plainly stored on the scale of another dtype."""
    template = scene.task.template
    same_units = fused.dtype == scene.images[template].dtype or (
        fused.dtype.kind in "fi" and bool((fused > 2).any())
    )
    return scene.ranges[template] if same_units else nominal_range(fused.dtype)
