"""From a thermal sensor's values to degrees Celsius."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fusion._support.arrays import Floats
from fusion.engine.tiles import Region
from fusion.sources.source import Derived, Image, Pixels, Source, both, finite

ZERO_CELSIUS = 273.15
_SATURATED_VAPOUR = 1.5587, 0.06939, -0.00027816, 0.00000068455
"""Of the polynomial in the air's degrees that gives the logarithm of the water it can hold."""


class Thermometer(Protocol):
    def degrees(self, values: Image) -> Floats:
        """In Celsius; NaN for a value that no temperature gives."""


@dataclass(frozen=True)
class Linear:
    scale: float = 1.0
    offset: float = 0.0

    def degrees(self, values: Image) -> Floats:
        return (values.astype(float) * self.scale + self.offset).astype(np.float32)


@dataclass(frozen=True)
class Planck:
    """FLIR's model: counts are ``r1 / (r2 (exp(b / T) - f)) - o`` for a black body at T kelvins.

    The sensor gets the object's share of that, and the rest from what the object reflects, from
    the air on the way, and from a window in front of the lens. Temperatures here are in kelvins.
    """

    r1: float
    r2: float
    b: float
    f: float
    o: float
    emissivity: float
    reflected: float
    distance: float
    """In metres."""
    air: float
    humidity: float
    """From 0 to 1."""
    alphas: tuple[float, float]
    betas: tuple[float, float]
    x: float
    window: float
    window_transmission: float

    def degrees(self, values: Image) -> Floats:
        with np.errstate(all="ignore"):
            beyond_window = self._behind(
                values.astype(float), self.window_transmission, self.window
            )
            beyond_air = self._behind(beyond_window, self._air_transmission, self.air)
            emitted = self._behind(beyond_air, self.emissivity, self.reflected) + self.o
            kelvins = self.b / np.log(self.r1 / (self.r2 * emitted) + self.f)
            is_possible = (emitted > 0) & (kelvins > 0)
            return np.where(is_possible, kelvins - ZERO_CELSIUS, np.nan).astype(np.float32)

    def _behind(self, counts: Image, share: float, kelvins: float) -> Image:
        """Undo a layer that passes a share of the radiation, and adds its own for the rest."""
        own = self.r1 / (self.r2 * (np.exp(np.divide(self.b, kelvins)) - self.f)) - self.o
        return (counts - (1 - share) * own) / share

    @property
    def _air_transmission(self) -> float:
        held = np.polynomial.polynomial.polyval(self.air - ZERO_CELSIUS, _SATURATED_VAPOUR)
        water = np.sqrt(self.humidity * np.exp(held))
        losses = np.sqrt(self.distance) * (np.array(self.alphas) + water * np.array(self.betas))
        return math.fsum(np.exp(-losses) * (self.x, 1 - self.x))


class Degrees(Derived):
    """A source of one band, as temperatures."""

    def __init__(self, source: Source, thermometer: Thermometer) -> None:
        super().__init__(source)
        self.thermometer, self.dtype, self.has_gaps = thermometer, np.dtype(np.float32), True

    def read(self, region: Region) -> Pixels:
        values, valid = self.source.read(region)
        degrees = self.thermometer.degrees(values)
        return Pixels(degrees, both(valid, finite(degrees)))
