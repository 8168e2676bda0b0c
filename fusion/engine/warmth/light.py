"""The light of a scene of infrared and visible, and whether it is daylight."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from fusion._support.curves import ramp
from fusion._support.stored_names import stored_as


@stored_as("learned-pyramid-light")
class Light(NamedTuple):
    """What a survey measures. Each is a NumPy number, or a tensor with one for each scene."""

    infrared_mean: Any
    visible_mean: Any
    infrared_spread: Any
    visible_spread: Any
    spread: Any
    """The deviation of the sum of the two sources."""
    outdoors_by_day: Any
    """From 0 to 1: whether the visible is mostly lit, and most where the infrared is coldest."""
    colour: Any
    """From 0 for a grey visible to 1 for one in colour."""

    @classmethod
    def of(cls, infrared: Any, visible: Any, colour: Any, mean: Callable[[Any], Any]) -> "Light":
        """`mean` takes the mean of any map over the scene."""

        def deviation(values: Any) -> Any:
            return (mean((values - mean(values)) ** 2) + 1e-6) ** 0.5

        infrared_mean, visible = mean(infrared), visible.clip(0, 1)
        cold = math.e ** (3 * ((infrared_mean - infrared) / deviation(infrared)).clip(-2, 2))
        sky, typical = mean(cold * visible) / mean(cold), mean(visible**0.5) ** 2
        # White is left out, or a headlight that fills much of the picture would pass for day.
        not_white = ramp(visible, 0.9, 0.7) + 1e-3
        lit = mean(not_white * ramp(visible, 0.1, 0.25)) / mean(not_white)
        by_day = ramp(lit, 0.52, 0.66) * ramp(sky / (typical + 1e-3), 0.78, 0.95)
        spreads = deviation(infrared), deviation(visible), deviation(infrared + visible)
        return cls(infrared_mean, mean(visible), *spreads, by_day, colour)

    @property
    def daylight(self) -> Any:
        """From 0 to 1. Smoke and fog are flat."""
        return self.outdoors_by_day * ramp(self.visible_spread, 0.07, 0.12)
