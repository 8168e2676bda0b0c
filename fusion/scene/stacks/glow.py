"""Taking off the glow that a blurred highlight spreads over its plain surroundings.

Beside a bright object, the frame in focus is flat and the blurred ones slope, so every measure of
activity prefers a blurred one. Glow is told from detail by these signs, and needs them all:

- One frame is far sharper, in the wider region, than the frames that differ from it.
- The fused plane differs from that frame as a blurred copy of it would, and lies on a slope.
- That frame is plain here, and no other has fine detail that it lacks.

Elsewhere no pixel changes. The sharpest frame is chosen from sums of whole numbers, so it is the
same in any tile.
"""

from typing import NamedTuple

import cv2
import numpy as np

from fusion._support.arrays import Floats
from fusion._support.boxes import box_means, smoothed

_REGION_RADIUS = 17
_BLUR_RADII = 4, _REGION_RADIUS
_NEAR = np.ones((7, 7), np.uint8)
_LEVELS = 2**12  # What 1 becomes, where numbers are made whole.
_ROUNDING = 0.1 * (_LEVELS / 255) ** 2  # The fine energy that rounding to 8 bits leaves.
# Each sign counts for nothing under its first value, and fully over its second.
_GLOW = 3 / 255, 4.5 / 255
_TIMES_THE_TEXTURE = 6, 9
_TIMES_THE_DETAIL_LOST = 8, 12
_SHARE_THAT_BLUR_EXPLAINS = 0.2, 0.4
_SLOPE = 0.1 / 255, 0.2 / 255
_TIMES_SHARPER = 8, 12


class _Sharpest(NamedTuple):
    """For each pixel, of the frame that is sharpest in its region."""

    frames: np.ndarray
    plane: Floats
    regional_energy: Floats
    detail_lacking: Floats
    """How much more fine detail another frame has nearby, as an amplitude."""


def reach(of_fused: int) -> int:
    """How far away a pixel can affect `without_glow`, given how far it affects the fused plane."""
    return max(of_fused + 4, 2 * _REGION_RADIUS + 9)


def without_glow(fused: Floats, planes: Floats) -> Floats:
    sharpest = _sharpest(planes)
    excess = box_means(fused - sharpest.plane, 1)
    glow = np.asarray(cv2.dilate(np.abs(excess), _NEAR), np.float32)
    steps = cv2.morphologyEx(box_means(sharpest.plane, 1), cv2.MORPH_GRADIENT, _NEAR[:3, :3])
    trust = _ramp(glow, _GLOW)
    trust *= _ramp(glow / (cv2.erode(steps, _NEAR) + 1e-6), _TIMES_THE_TEXTURE)
    trust *= _ramp(glow / (sharpest.detail_lacking + 1e-6), _TIMES_THE_DETAIL_LOST)
    if not trust.any():
        return fused
    trust *= _ramp(_slope(planes.mean(axis=0) - sharpest.plane), _SLOPE)
    trust *= _ramp(_share_of_blur(excess, planes, sharpest), _SHARE_THAT_BLUR_EXPLAINS)
    glowing = _regional_energy_of_glowing(sharpest.plane, planes)
    trust *= _ramp(sharpest.regional_energy / (glowing + _ROUNDING), _TIMES_SHARPER)
    return fused + trust * (sharpest.plane - fused)


def _sharpest(planes: Floats) -> _Sharpest:
    frames = np.zeros(planes.shape[1:], np.intp)
    own, most, best = (np.zeros_like(planes[0]) for _ in range(3))
    for number, plane in enumerate(planes):
        energy = _fine_energy(plane)
        near, regional = smoothed(energy, 2), smoothed(energy, _REGION_RADIUS)
        wins = regional > best
        np.putmask(frames, wins, number)
        np.copyto(own, near, where=wins)
        np.maximum(best, regional, out=best)
        np.maximum(most, near, out=most)
    lacking = np.sqrt(np.maximum(most - 2 * own - _ROUNDING, 0)) / _LEVELS
    return _Sharpest(frames, np.take_along_axis(planes, frames[None], axis=0)[0], best, lacking)


def _fine_energy(plane: Floats) -> Floats:
    return np.rint(np.square(_LEVELS * (plane - cv2.GaussianBlur(plane, (3, 3), 0))))


def _share_of_blur(excess: Floats, planes: Floats, sharpest: _Sharpest) -> Floats:
    """Blur moves a pixel toward its surroundings. Another frame's own detail moves it away."""
    explained, direction = np.zeros_like(excess), np.sign(excess)
    for number in np.flatnonzero(np.bincount(sharpest.frames.ravel())):
        plane, is_sharpest = planes[number], sharpest.frames == number
        for radius in _BLUR_RADII:
            change = direction * (smoothed(plane, radius) - plane)
            np.maximum(explained, change, out=explained, where=is_sharpest)
    return np.asarray(explained / (np.abs(excess) + 1e-6))


def _regional_energy_of_glowing(sharpest: Floats, planes: Floats) -> Floats:
    """A mean over the frames, in which each counts as far as it differs from the sharpest."""
    energy, total = np.zeros((2, *sharpest.shape), np.float32)
    for plane in planes:
        weight = box_means(np.square(plane - sharpest), 2) + np.float32(1e-8)
        energy += weight * smoothed(_fine_energy(plane), _REGION_RADIUS)
        total += weight
    return energy / total


def _slope(plane: Floats) -> Floats:
    """The steepest nearby, since glow has a crest where it meets the object."""
    smooth = smoothed(plane, 2)
    across, down = (cv2.Sobel(smooth, -1, dx, 1 - dx, scale=1 / 8) for dx in (1, 0))
    return np.asarray(cv2.dilate(cv2.magnitude(across, down), _NEAR))


def _ramp(values: Floats, ends: tuple[float, float]) -> Floats:
    return np.clip((values - ends[0]) / (ends[1] - ends[0]), 0, 1)
