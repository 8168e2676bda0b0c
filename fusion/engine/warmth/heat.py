"""Where the warm bodies are, and how any picture differs between them and the ground around them.

Maps are arrays or tensors alike: of cells, or of *quarters*, which are 4x4 pixels.
"""

from typing import Any, NamedTuple

from fusion._support.curves import ramp
from fusion.engine.warmth.cells import CELL, Filters

WIDEST = 21
"""In cells. What is wider, as roads, walls and shores are, is ground unless it is very hot."""
EDGE = 0.09
"""The rise in the infrared over which a pixel passes from the ground to a body."""

_RINGS = {3: 1.0, 9: 0.03, 21: 0.001}
"""Sides in cells, with their weights: the wider count only where the nearer hold no ground."""
_BROAD, _MILD = 9, 0.18
_NO_GROUND = 1e-6
_FAINT, _WARM = 0.06, 0.13
_LEAST_RISE, _OF_PEAK, _HIGHEST_PEAK = 0.03, 0.3, 0.6

RING_REACH = (max(_RINGS) // 2 + _BROAD // 2 + 1) * CELL
REACH = (WIDEST + 3) * CELL + RING_REACH
"""How far from a pixel the infrared can be that affects its cell."""


class Ground(NamedTuple):
    """The levels of the infrared between which a scene's ground lies."""

    coldest: Any
    """Nothing colder is a body, so twigs and wires against the sky are none."""
    hottest: Any

    @classmethod
    def around(cls, mean: Any, spread: Any) -> "Ground":
        return cls(mean - 0.3 * spread, mean + (3 * spread).clip(0.25, None))


class Heat:
    """The bodies in the infrared, from its quarters."""

    def __init__(self, infrared: Any, ground: Ground, filters: type[Filters] = Filters) -> None:
        self._filters = filters
        cells = filters.halved(infrared)
        wide, broad = (
            filters.largest(-filters.largest(-cells, 1, cols), 1, cols) for cols in (WIDEST, _BROAD)
        )
        self.background = filters.mean(wide, 3).clip(None, ground.hottest)
        """The infrared without its bodies."""
        floor = self.background.clip(ground.coldest, None)
        hottest = filters.largest(filters.halved(filters.largest(infrared, 3)) - floor, 5)
        self.peak = filters.mean(hottest, 3).clip(0, None)
        """How far the hottest thing nearby rises above the ground."""
        # Following the peak leaves out the mild glow around something hot.
        rise = _LEAST_RISE + _OF_PEAK * self.peak.clip(None, _HIGHEST_PEAK)
        least = floor + rise + 0.1 * ramp(self.peak, _WARM, _FAINT)
        # No body: the rim of something wide, or what is broad and only mild, as a house is.
        rims = filters.largest(broad.clip(None, (floor + _MILD).clip(wide, None)), 3)
        self.threshold = least.clip(rims.clip(None, ground.hottest) + _LEAST_RISE, None)
        """The level of the infrared at which bodies begin."""

        self._inside = within_body(infrared, filters.doubled(self.threshold, infrared))
        self._outside = (1 - self._inside) ** 2
        self.cover = filters.halved(self._inside)
        """The share of each cell that bodies take."""
        self._all_inside = filters.mean(self.cover, 3) + 1e-5
        self.smallness = ramp(self._all_inside, 0.5, 0.15)
        """1 near bodies so small that these reduced maps blur much of their contrast away."""
        self._all_outside = self._over_rings(self._outside) + _NO_GROUND
        self.rise = self.inside(
            (infrared - filters.doubled(self.background, infrared)).clip(0, None)
        )
        """How far the bodies nearby are above the background."""

    def inside(self, quarters: Any) -> Any:
        """For each cell, a picture's mean over the bodies nearby."""
        cells = self._filters.halved(self._inside * quarters)
        return self._filters.mean(cells, 3) / self._all_inside

    def around(self, quarters: Any, unknown: float) -> Any:
        """Its mean over the nearest ground, or `unknown` deep within a very large body."""
        return (
            self._over_rings(self._outside * quarters) + _NO_GROUND * unknown
        ) / self._all_outside

    def share_of(self, contrast: Any) -> Any:
        """A picture's contrast between the bodies and the ground, over the infrared's."""
        return contrast / (self.rise + 0.01)

    def over_bodies(self, cells: Any) -> Any:
        """A map's mean over all of a body, so that its halves are not treated differently."""
        total, cover = (self._filters.mean(m, _BROAD) for m in (self.cover * cells, self.cover))
        return total / (cover + 1e-6)

    def _over_rings(self, quarters: Any) -> Any:
        cells = self._filters.halved(quarters)
        return sum(weight * self._filters.mean(cells, side) for side, weight in _RINGS.items())


def within_body(infrared: Any, threshold: Any) -> Any:
    return ((infrared - threshold) / EDGE + 0.5).clip(0, 1)
