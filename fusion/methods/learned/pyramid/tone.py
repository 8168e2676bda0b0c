"""How bright the result is: the curves that follow from the scene's light."""

from typing import Any, NamedTuple

from fusion._support.curves import Curve, between, ramp
from fusion.engine.warmth.light import Light

_WANTED_SPREAD = 0.215
_LEAST_GAIN, _MOST_GAIN = 0.95, 2.0
_MID_GREY = 0.46
_WHITE_OF_GREY_LAMPS, _WHITE_OF_LAMPS = 0.72, 0.6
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
    colour: Any

    @classmethod
    def of(cls, light: Light) -> "Tone":
        """Fade between three looks: of a grey pair, of colour in poor light, and of daylight."""
        day, ir_mean, mean = light.daylight, light.infrared_mean, light.visible_mean

        def blend(grey: Any, dim: Any, by_day: Any) -> Any:
            return between(between(grey, dim, light.colour), by_day, day)

        stretch = (_WANTED_SPREAD / light.spread).clip(_LEAST_GAIN, _MOST_GAIN)
        # Colour still tells of the visible, so luminance can go to the infrared and its people.
        subdued = (0.08 / light.visible_spread).clip(0.45, 0.85)
        evened = (0.11 / light.infrared_spread).clip(0.85, 1.2)
        infrared_gain, gain = blend(stretch, evened, 1), blend(stretch, subdued, 1)
        level = blend(
            between((ir_mean + mean) / 2, _MID_GREY, 0.6),
            (evened * ir_mean + 0.02 + subdued * mean).clip(None, 0.42),
            mean,
        )
        dazzled = 1 - day * ramp(mean, 0.48, 0.6)
        white = between(_WHITE_OF_GREY_LAMPS, _WHITE_OF_LAMPS, light.colour)
        white = between(white, _WHITE_OF_SKY, light.outdoors_by_day)
        white = between(_WHITE_OF_BRIGHT_SKY, white, dazzled)
        knee = between((level + white) / 2, 0.75, day)
        visible = Curve.ending_at(white, gain, level - gain * mean, knee)
        room = blend(1.2 - level, 0.94 - level, 1)
        infrared = Curve.ending_at(room, infrared_gain, -infrared_gain * ir_mean, room / 2)
        softness, noise = blend(0.12, 0.1, 0.03), (blend(0.3, 0.9, 0.3) / 255) ** 2
        return cls(infrared, visible, softness, level, noise, day, dazzled, light.colour)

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
