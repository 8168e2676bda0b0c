"""Radar's structure as light and shade in an optical picture, with the optical's own outlines."""

from typing import NamedTuple

import cv2
import numpy as np
from pydantic import Field

from fusion._support.compiled import kernel
from fusion._support.stored_names import stored_as
from fusion.method import Method, Plane, Sample, Window

_RADIUS = 7
_ALIKE = np.float32(0.06)  # Of the optical's range: pixels this near count as one kind of ground.
_SPECKLE_DEVIATIONS = 3
_DEVIATIONS_PER_MEDIAN = 1.48
_TARGET_GAIN = 1.5
_SURVEYED_SIDE = 512


@stored_as("radar-structure")
class Backscatter(NamedTuple):
    typical: float
    speckle: float
    """What speckle that the radar's own filter left can hardly pass."""


class RadarStructure(Method):
    """Ground is lit by its backscatter, averaged over what looks alike: speckle leaves no blotch.

    With S that mean of the radar R, brightness changes in proportion to itself and to S. Where R
    passes S by three deviations, the rest is added as light: a pylon, or a ship on dark water.
    """

    class Settings(Method.Settings):
        strength: float = Field(
            0.75, ge=0, le=2, description="change in brightness over the radar's range, as a share"
        )

    settings: Settings
    tasks = ("sar-optical",)
    halo = _RADIUS

    def survey(self, sample: Sample) -> Backscatter:
        levels, departures = [], []
        for window in sample.windows():
            step = -(-len(window.valid) // _SURVEYED_SIDE)
            radar, valid = window.planes[0, ::step], window.valid[::step]
            levels.append(radar[valid])
            departures.append((radar - _mean_of_alike(window, step))[valid])
        if not sum(map(len, levels)):
            return Backscatter(0.5, 0.0)
        deviation = _DEVIATIONS_PER_MEDIAN * float(np.median(np.abs(np.concatenate(departures))))
        return Backscatter(
            float(np.median(np.concatenate(levels))), _SPECKLE_DEVIATIONS * deviation
        )

    def fuse(self, window: Window, context: Backscatter) -> Plane:
        radar, optical = window.planes
        ground = _mean_of_alike(window)
        # Where an outline lies a pixel apart in the two sources, the ground is the wrong one.
        around = np.maximum(ground, cv2.blur(radar, (2 * _RADIUS + 1,) * 2))
        targets = np.maximum(radar - around - context.speckle, 0)
        light = np.maximum(optical - max(window.zeros[1] if window.zeros else 0, -1), 0)
        change = (ground - context.typical) * light + _TARGET_GAIN * targets
        return optical + 2 * self.settings.strength * change  # The task adds half.


def _mean_of_alike(window: Window, step: int = 1) -> Plane:
    """Of every `step`-th row of the radar."""
    radar, optical = (np.pad(plane, _RADIUS, mode="symmetric") for plane in window.planes)
    total, weights = np.zeros((2, *window.valid[::step].shape), np.float32)
    _add_alike(radar, optical, step, total, weights)
    return total / weights


@kernel(allocates=False)
def _add_alike(radar: Plane, optical: Plane, step: int, total: Plane, weights: Plane) -> None:
    """A joint bilateral filter, whose bells are rational so that it vectorises."""
    one = np.float32(1)
    for row in range(len(total)):
        sums, shares, centre = total[row], weights[row], optical[step * row + _RADIUS, _RADIUS:]
        for down in range(2 * _RADIUS + 1):
            for across in range(2 * _RADIUS + 1):
                distance = (down - _RADIUS) ** 2 + (across - _RADIUS) ** 2
                nearness = np.float32(1 - distance / (_RADIUS + 0.5) ** 2)
                if nearness > 0:
                    values = radar[step * row + down, across:]
                    guide = optical[step * row + down, across:]
                    for col in range(len(sums)):
                        unlike = (guide[col] - centre[col]) * (one / _ALIKE)
                        spread = one + unlike * unlike
                        share = nearness / (spread * spread)
                        sums[col] += share * values[col]
                        shares[col] += share
