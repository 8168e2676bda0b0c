"""Two classics that multiply the enlarged bands by a ratio, and so keep their hue or their sign."""

from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from fusion._support.arrays import Floats
from fusion._support.stored_names import stored_as
from fusion.methods.pansharpen.filters import Doubles
from fusion.methods.pansharpen.grids import ENLARGEMENT_REACH, Grids
from fusion.methods.pansharpen.method import Sharpened, Sharpening
from fusion.methods.pansharpen.sensor import Sensor
from fusion.methods.pansharpen.statistics import NEGLIGIBLE, SurveyPixels, mean, regress
from fusion.methods.pansharpen.synthetic import mix

_LARGEST_RATIO = 10


@stored_as("matched-pan")
class MatchedPan(NamedTuple):
    """A pan with the mean and the deviation of the bands' mean, at the bands' resolution."""

    sensor: Sensor
    weights: Doubles
    """(1, sharp bands)"""
    offset: float

    def __call__(self, sharp: Floats) -> Floats:
        return mix(self.weights, sharp) + np.float32(self.offset)


class _Modulation(Sharpening):
    class Settings(Sharpening.Settings):
        calibrate: Literal[True] = Field(True, description="always on, for this method")

    reach = ENLARGEMENT_REACH

    def fit(self, pixels: SurveyPixels, sensor: Sensor) -> MatchedPan:
        sharp = pixels.of(lambda grids: sensor.reduce(grids, grids.sharp))
        band = pixels.of(lambda grids: grids.bands).mean(axis=0)
        weights = np.ones((1, 1))
        if len(sharp) > 1:
            detail = pixels.band_detail().mean(axis=0, keepdims=True)
            weights = regress(detail, pixels.sharp_detail(sensor.blur))
        [pan] = weights @ sharp
        gain = np.sqrt(_variance(band) / (_variance(pan) + NEGLIGIBLE))
        if pan.size and mean(band) > 0:  # A ratio needs the darkest pan to stay well above zero.
            darkest = mean(pan) - pan.min() + NEGLIGIBLE
            gain = min(gain, (mean(band) - max(band.min(), 0) / 2) / darkest)
        return MatchedPan(sensor, gain * weights, float(mean(band) - gain * mean(pan)))


class HighPassModulation(_Modulation):
    """MTF-GLP-HPM: each band is multiplied by the pan over the pan as the band's sensor sees it.

    With P the pan matched to the band M, the result is ``enlarged M * P / enlarged reduced P``.
    The reduction has the blur that the survey found, where papers take it from a data sheet.
    """

    def sharpen(self, grids: Grids, fit: MatchedPan) -> Sharpened:
        pan = fit(grids.sharp)
        reduced = fit.sensor.reduce(grids, pan)
        fused = grids.enlarge(grids.bands) * _ratio(pan, grids.enlarge(reduced))
        return Sharpened(fused, pan, reduced)


class Brovey(_Modulation):
    """All bands are multiplied by the pan over their mean, which keeps each pixel's hue.

    Unlike in GDAL, the pan is first matched to that mean, so the bands keep their units.
    """

    mixes_bands = True

    def sharpen(self, grids: Grids, fit: MatchedPan) -> Sharpened:
        pan, fused = fit(grids.sharp), grids.enlarge(grids.bands)
        fused *= _ratio(pan, fused.mean(axis=0))
        return Sharpened(fused, pan, np.zeros_like(grids.bands))


def _ratio(sharp: Floats, soft: Floats) -> Floats:
    ratio = np.divide(sharp, soft, out=np.ones_like(sharp), where=soft > NEGLIGIBLE)
    return ratio.clip(0, _LARGEST_RATIO, out=ratio)


def _variance(values: Doubles) -> Doubles:
    return mean((values - mean(values)) ** 2)
