"""Aligning a stack, two frames at a time: each with its neighbour, which is most like it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from fusion.engine.tiles import Shape
from fusion.errors import InputError
from fusion.method import Window
from fusion.scene.lining_up import LEAST_SIDE, look_over
from fusion.scene.registration.geometry import Matrix, distance
from fusion.scene.registration.same_sensor import Kind, find_motion, slight_motion
from fusion.scene.scene import Alignment, Calibration, Scene
from fusion.scene.stacks.specks import find_specks, seen_around
from fusion.sources.masks import Masked
from fusion.sources.resampling import Affine
from fusion.sources.source import Source
from fusion.sources.warps import tangent_of

_LEAST_MOTION = 1.0  # In pixels. Under it, resampling costs as much sharpness as aligning gains.


def aligned_if_needed(scene: Scene, names: Sequence[str]) -> Calibration:
    """A stack in which no frame strays from the first stays as it is."""
    first = scene.calibration
    if len(set(first.shapes)) > 1:
        if (aligned := aligned_stack(scene, "affine", names)).is_unsure:
            odd = next(n for n, shape in enumerate(first.shapes) if shape != scene.shape)
            raise InputError(
                f"{names[odd]} is {first.shapes[odd][1]}x{first.shapes[odd][0]}, unlike "
                f"{names[0]}, and the frames do not match: is it of another stack?"
            )
        return aligned
    if min(scene.shape) < LEAST_SIDE:
        return first
    if _seems_to_move(scene):
        aligned = aligned_stack(scene, "affine", names)
        matrices = (tangent_of(transform).matrix for transform in aligned.transforms)
        if any(_strays(matrix, scene.shape) for matrix in matrices):
            return aligned
    return replace(first, alignment=Alignment.IN_LINE)


def aligned_stack(scene: Scene, kind: Kind, names: Sequence[str]) -> Calibration:
    first = scene.calibration
    on_one_sensor = set(first.transforms) == {Affine()} and len(set(first.shapes)) == 1
    specks = find_specks(scene.sources, scene.value_range) if on_one_sensor else []
    frames = [Masked(frame, specks) if specks else frame for frame in scene.sources]

    def link(fixed: int, moving: int) -> tuple[Affine, bool]:
        overview = _pair(scene, frames[fixed], frames[moving]).overview()
        found = find_motion(overview.planes[0], overview.planes[1], overview.valid, kind)
        return _at_full_size(found.matrix, overview), found.is_sure

    corrections, warnings, last_sure = [Affine()], list(first.warnings), 0
    for moving in range(1, len(frames)):
        fixed, (motion, is_sure) = moving - 1, link(moving - 1, moving)
        # One frame that is unlike the others must not break the chain.
        if not is_sure and last_sure != fixed and (across := link(last_sure, moving))[1]:
            fixed, (motion, is_sure) = last_sure, across
        if is_sure:
            last_sure = moving
        else:
            warnings.append(f"the registration of {names[moving]} to {names[fixed]} is unsure")
        corrections.append(motion @ corrections[fixed])
    transforms = tuple(
        tangent_of(a) @ b for a, b in zip(first.transforms, corrections, strict=True)
    )
    return replace(
        first,
        transforms=transforms,
        warnings=tuple(warnings),
        specks=tuple(seen_around(specks, transforms)),
        alignment=Alignment.IN_LINE if set(corrections) == {Affine()} else Alignment.FOUND,
    )


def _seems_to_move(scene: Scene) -> bool:
    """Motions too slight to matter between neighbours add up along a deep stack."""
    so_far = Affine()
    for frames in pairwise(scene.sources):
        pair = _pair(scene, *frames)
        overview = pair.overview()
        motion = slight_motion(overview.planes[0], overview.planes[1], overview.valid)
        if motion is not None:
            so_far = _at_full_size(motion, overview) @ so_far
        elif look_over(pair, _LEAST_MOTION).is_amiss:
            return True
        if _strays(so_far.matrix, scene.shape):
            return True
    return False


def _strays(matrix: Matrix, shape: Shape) -> bool:
    return distance(matrix, np.eye(3), shape) > _LEAST_MOTION


def _pair(scene: Scene, fixed: Source, moving: Source) -> Scene:
    in_place = replace(scene.calibration, ranges=scene.ranges[:2], transforms=(Affine(),) * 2)
    return Scene(scene.task, [fixed, moving], in_place)


def _at_full_size(motion: Matrix, overview: Window) -> Affine:
    shrink = Affine(a=overview.pixel_sizes[0], e=overview.pixel_sizes[0])
    return shrink.inverse() @ Affine.between_centres(motion[:2]) @ shrink
