"""Lightening warm bodies until they stand out as in the infrared. It needs no training."""

from typing import Any, NamedTuple

from fusion._support.curves import between, ramp
from fusion.engine.warmth.cells import CELL, Filters
from fusion.engine.warmth.heat import REACH, Heat, within_body
from fusion.methods.learned.pyramid.tone import Tone

_SHADE_SIDE = 5
_WHITE, _NEARLY, _ROOM_FOR_TINT = 0.98, 0.06, 0.75
_LIGHT_GROUND, _DARK_GROUND = 0.42, 0.22
EVENED = 0.4
"""The share of a body's own pattern, as of its clothes, that gives way to the infrared's."""
INVERTED = 0.25
"""A body that rises by about so much has turned from dark to light."""
LIFT_REACH = REACH + (_SHADE_SIDE - 1) * CELL


class Lift(NamedTuple):
    """Maps of quarters. A body rises by the infrared plus `offset`, less `EVENED` of itself."""

    threshold: Any
    offset: Any
    highest: Any
    strength: Any
    """0 where a body shows well enough, as a dark figure or a light one."""
    shade: Any
    """How far the result is darkened around a body that would pass white."""

    @classmethod
    def of(cls, infrared: Any, fused: Any, tone: Tone, filters: type[Filters] = Filters) -> "Lift":
        """From the quarters of the infrared on its curve, and of the result."""
        heat = Heat(infrared, tone.ground, filters)
        inside, around = heat.inside(fused), heat.around(fused, 0.4)
        has = heat.share_of(inside - around)
        # Glare takes no colour without losing the infrared's edges, so it is treated as grey is.
        # By day most of it is the sky, where shade looks out of place.
        in_glare = tone.dazzled * tone.whiteness(around + _NEARLY) * between(1, 0.6, tone.daylight)
        colour = tone.colour * (1 - in_glare)
        # Halfway between dark and light a figure is lost, unless a tint shows it. So in grey only
        # those stay dark that are much darker than need be, as twigs against the sky are.
        stays_dark = between(-3.2, 0, colour)
        enough = between(0.9, 1.4, tone.daylight)  # Daylight's clutter makes `has` less sure.
        strength = ramp(heat.over_bodies(has), stays_dark - 0.4, stays_dark)
        strength = strength * ramp(has, enough, enough - 0.35)
        # By day, lightening a figure on light ground only washes it out. The tint shows it there.
        room = ramp(around, _LIGHT_GROUND, _DARK_GROUND)
        strength = strength * between(1, room, colour * tone.daylight)
        base = around + 0.3 * heat.smallness * heat.rise + 0.04
        over = (base + heat.rise - _WHITE).clip(0, None) * ramp(heat.cover, 0, 0.15) * strength
        shade = filters.mean(filters.largest((1 - colour) * over, _SHADE_SIDE), _SHADE_SIDE)
        highest = _ROOM_FOR_TINT + 1.25 * (1 - colour) ** 2
        # A speck too small for these maps has no level of its own, and takes the ground's.
        kept = (1 - EVENED) * between(around, inside, ramp(filters.mean(heat.cover, 3), 0, 0.005))
        maps = heat.threshold, base - heat.background - kept, highest - kept, strength, shade
        return cls(*(filters.doubled(cells, fused) for cells in maps))

    def applied(self, infrared: Any, fused: Any, filters: type[Filters]) -> tuple[Any, Any]:
        """The result at half size, and the share of its finest band that goes to the infrared.

        That is for grey results, where a thin dark figure's own finest band would cancel the lift.
        """
        threshold, offset, highest, strength, shade = (filters.doubled(m, fused) for m in self)
        rise = ((infrared + offset).clip(None, highest) - EVENED * fused).clip(0, None)
        rise = rise * strength * within_body(infrared, threshold)
        return fused + rise - shade, filters.largest((rise / INVERTED - 0.5).clip(0, 1), 3)
