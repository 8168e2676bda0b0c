"""Aligning a stack, two frames at a time: each with its neighbour, which is most like it."""

from collections.abc import Sequence
from dataclasses import replace

from fusion.scene.registration import Kind
from fusion.scene.registration.same_sensor import find_motion
from fusion.scene.scene import Calibration, Scene
from fusion.scene.stacks.specks import find_specks, seen_around
from fusion.sources.masks import Masked
from fusion.sources.resampling import Affine


def aligned_stack(scene: Scene, kind: Kind, names: Sequence[str]) -> Calibration:
    first = scene.calibration
    on_one_sensor = set(first.transforms) == {Affine()} and len(set(first.shapes)) == 1
    specks = find_specks(scene.sources, scene.value_range) if on_one_sensor else []
    frames = [Masked(frame, specks) if specks else frame for frame in scene.sources]
    in_place = replace(first, ranges=first.ranges[:2], transforms=(Affine(),) * 2)

    def link(fixed: int, moving: int) -> tuple[Affine, bool]:
        overview = Scene(scene.task, [frames[fixed], frames[moving]], in_place).overview()
        found = find_motion(overview.planes[0], overview.planes[1], overview.valid, kind)
        shrink = Affine(a=overview.pixel_sizes[0], e=overview.pixel_sizes[0])
        return shrink.inverse() @ Affine.between_centres(found.matrix) @ shrink, found.is_sure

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
    transforms = tuple(a @ b for a, b in zip(first.transforms, corrections, strict=True))
    specks = seen_around(specks, transforms)
    return replace(first, transforms=transforms, warnings=tuple(warnings), specks=tuple(specks))
