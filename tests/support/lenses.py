"""A thermal sensor with a view of its own, and how far a scene has it from its place."""

import cv2
import numpy as np

from fusion.scene.preparation import Preparation, prepare_scene
from fusion.scene.registration.clues import NO_CLUES
from fusion.scene.registration.geometry import gaps_between
from fusion.sources.resampling import Affine
from fusion.sources.warps import Warp, lens_of, tangent_of
from fusion.tasks import INFRARED_VISIBLE


def view(grid, shape, share=0.7, right=0.0, bend=0.0, lean=0.0):
    """From the grid to a sensor that sees `share` of its width, with square pixels."""
    step = shape[1] / (share * grid[1])
    middle = Affine(c=-(0.5 + right) * grid[1], f=-grid[0] / 2)
    to_lens = Affine(a=step, e=step) @ middle
    leaning = np.array([[1, 0, 0], [0, 1, 0], [lean, 0, 1]]) @ np.diag(
        [*[1 / lens_of(shape).a] * 2, 1]
    )
    return Warp.of(leaning @ to_lens.matrix, bend, lens_of(shape))


def seen_through(transform, image, shape):
    aim = wanted = np.indices(shape)[::-1] + 0.5
    back = tangent_of(transform).inverse()
    for _ in range(6):
        aim = aim + wanted - transform(*back(*aim))
    x, y = (np.float32(axis - 0.5) for axis in back(*aim))
    return cv2.remap(image, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def by_default(infrared, visible, clues=NO_CLUES):
    return prepare_scene(
        INFRARED_VISIBLE, [infrared, visible], Preparation(register="auto"), clues=clues
    )


def worst_gap(scene, truth):
    found, shape = scene.calibration.transforms[0], scene.originals[0].shape
    return gaps_between(truth, found, scene.shape, shape).max()
