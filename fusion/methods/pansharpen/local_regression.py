"""Pan-sharpening by a regression of each band's detail on the pan's, around every pixel."""

from functools import partial
from typing import NamedTuple

import numpy as np
from pydantic import Field

from fusion._support.arrays import Floats
from fusion._support.stored_names import stored_as
from fusion.methods import models
from fusion.methods.pansharpen.filters import Doubles, convolved, gaussian
from fusion.methods.pansharpen.grids import DETAIL_REACH, ENLARGEMENT_REACH, Grids, detail_of
from fusion.methods.pansharpen.method import Sharpened, Sharpening
from fusion.methods.pansharpen.sensor import RESTORATION_REACH, Sensor
from fusion.methods.pansharpen.statistics import NEGLIGIBLE, SurveyPixels, mean, typical_energy
from fusion.methods.pansharpen.synthetic import Pans


@stored_as("local-regression")
class SceneFit(NamedTuple):
    sensor: Sensor
    pans: Pans
    gains: Doubles
    """Each band's regression on its pan, over the whole scene."""
    ridges: Doubles
    """The detail energy of each pan at which a neighbourhood counts as much as the scene."""


class LocalRegression(Sharpening):
    """Each band gains the pan's finest detail, as strongly as it shares the coarser detail nearby.

    With m and p the detail of a band and of the reduced pan, <.> a Gaussian mean and g0 the gain
    of the whole scene, ``g = (<m p> + ridge g0) / (<p p> + ridge)``. With R the sensor's
    restoration, the result is ``R(band) + g * (pan - R(reduced pan))``.
    """

    class Settings(Sharpening.Settings):
        neighbourhood: float = Field(
            1.5, ge=0.5, le=8, description="deviation of the regression's window, in coarse pixels"
        )
        shrinkage: float = Field(
            1.0, gt=0, le=1e6, description="pull of each local gain toward that of the whole scene"
        )

    settings: Settings

    def __init__(self, settings: Settings, read_model: models.Reader = models.read_local) -> None:
        super().__init__(settings)
        self._neighbourhood = gaussian(settings.neighbourhood)
        regression_reach = len(self._neighbourhood) // 2 + DETAIL_REACH
        self.reach = ENLARGEMENT_REACH + max(regression_reach, RESTORATION_REACH)

    def fit(self, pixels: SurveyPixels, sensor: Sensor) -> SceneFit:
        pans = Pans.fit(pixels, sensor.blur)
        pan = pans.weights @ pixels.sharp_detail(sensor.blur)
        gains = mean(pixels.band_detail() * pan) / (mean(pan**2) + NEGLIGIBLE)
        ridges = self.settings.shrinkage * typical_energy(pan) / sensor.agreement + NEGLIGIBLE
        return SceneFit(sensor, pans, gains, ridges)

    def sharpen(self, grids: Grids, fit: SceneFit) -> Sharpened:
        pans = fit.pans(grids.sharp)
        reduced = fit.sensor.reduce(grids, pans)
        gains = self._local_gains(grids.bands, reduced, fit)
        restore = partial(convolved, fit.sensor.restoration)
        fused = grids.enlarge.with_detail(restore(grids.bands), gains, pans, restore(reduced))
        return Sharpened(fused, pans, reduced * (gains > 0))

    def _local_gains(self, bands: Floats, reduced_pans: Floats, fit: SceneFit) -> Floats:
        nearby = partial(convolved, self._neighbourhood)
        band, pan = detail_of(bands), detail_of(reduced_pans)
        gains, ridges = (part.astype(np.float32)[:, None, None] for part in (fit.gains, fit.ridges))
        return (nearby(band * pan) + ridges * gains) / (nearby(pan * pan) + ridges)
