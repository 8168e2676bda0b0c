"""How bright the result is: the curves that follow from the scene's light."""

from typing import Any, NamedTuple

import numpy as np

from fusion._support.arrays import Floats
from fusion._support.curves import Curve, between, ramp
from fusion.engine.warmth.heat import Ground
from fusion.engine.warmth.light import Light

_WHITE_OF_LAMPS = 0.66
_WHITE_OF_SKY, _WHITE_OF_BRIGHT_SKY = 0.91, 0.97


class Tone(NamedTuple):
    """The result is about the sum of the two sources, each on its curve."""

    infrared: Curve
    visible: Curve
    """It ends under 1. The room above is where a person in glare is drawn."""
    softness: Any
    """The width of the shoulder that stands in for clipping."""
    level: Any
    """The visible's mean, on its curve."""
    noise: Any
    """A band's energy below which it fades."""
    daylight: Any
    dazzled: Any
    """From 1 where white is glare, to 0 on a day so bright that it is the sky."""
    ground: Ground
    """On the infrared's curve."""
    colour: Any
    """From 0 for a grey result to 1 for one that can be tinted. Only warm bodies depend on it."""

    @classmethod
    def of(cls, light: Light) -> "Tone":
        """Fade between poor light and daylight. Colour has no say, so dusk brings no jump."""
        day, ir_mean, mean = light.daylight, light.infrared_mean, light.visible_mean
        # In poor light, luminance goes to the infrared and its people.
        subdued = (0.11 / light.visible_spread).clip(0.65, 1.1)
        evened = (0.13 / light.infrared_spread).clip(0.85, 1.3)
        infrared_gain, gain = between(evened, 1, day), between(subdued, 1, day)
        level = between((evened * ir_mean + 0.02 + subdued * mean).clip(None, 0.42), mean, day)
        dazzled = 1 - day * ramp(mean, 0.48, 0.6)
        white = between(_WHITE_OF_LAMPS, _WHITE_OF_SKY, light.outdoors_by_day)
        white = between(_WHITE_OF_BRIGHT_SKY, white, dazzled)
        knee = between((level + white) / 2, 0.75, day)
        visible = Curve.ending_at(white, gain, level - gain * mean, knee)
        room = between(1.05 - level, 1, day)
        infrared = Curve.ending_at(room, infrared_gain, -infrared_gain * ir_mean, room / 2)
        softness, noise = between(0.1, 0.03, day), (between(0.4, 1.25, day) / 255) ** 2
        ground = Ground.around(0, infrared_gain * light.infrared_spread)
        return cls(infrared, visible, softness, level, noise, day, dazzled, ground, light.colour)

    def alone(self, visible: Floats) -> Floats:
        """The result where the infrared has nothing to add."""
        return np.asarray(self.clipped(self.visible.of(visible)), np.float32)

    def summed(self, infrared: Any, visible: Any) -> Any:
        """In poor light. Dark clothes must not cancel the heat of the body in them."""
        darkness = (self.level - visible).clip(0, None)
        return infrared + visible + ramp(infrared, 0.05, 0.45) * darkness

    @property
    def glare(self) -> tuple[Any, Any]:
        """Where on its curve the visible begins to be white, and where it is."""
        return self.visible.of(0.82), self.visible.of(0.92)

    def whiteness(self, visible: Any) -> Any:
        start, end = self.glare
        return ((visible - start) / (end - start)).clip(0, 1)

    def clipped(self, values: Any) -> Any:
        """Held within [0, 1], by a parabola at either end."""
        toe, shoulder = self.softness / 2, self.softness
        under = (toe - values).clip(0 * toe, 2 * toe)
        over = (values - 1 + shoulder).clip(0 * shoulder, 2 * shoulder)
        inside = values.clip(-toe, 1 + shoulder)
        return inside + under * under / (4 * toe) - over * over / (4 * shoulder)
