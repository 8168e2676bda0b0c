"""Adaptive Gram-Schmidt pan-sharpening (Aiazzi, Baronti and Selva, 2007)."""

from typing import NamedTuple

import cv2
import numpy as np

from fusion._support.stored_names import stored_as
from fusion.methods.pansharpen.filters import Doubles
from fusion.methods.pansharpen.grids import ENLARGEMENT_REACH, Grids
from fusion.methods.pansharpen.method import Sharpened, Sharpening
from fusion.methods.pansharpen.sensor import Sensor
from fusion.methods.pansharpen.statistics import NEGLIGIBLE, SurveyPixels, mean, regress
from fusion.methods.pansharpen.synthetic import Pans, mix


@stored_as("gram-schmidt")
class Substitution(NamedTuple):
    """``result = enlarged (remainder @ bands + offsets) + gains * pan``"""

    pans: Pans
    remainder: Doubles
    offsets: Doubles
    gains: Doubles


class GramSchmidt(Sharpening):
    """The pan replaces the intensity of the enlarged bands.

    The intensity I is the reduced pan's regression on the bands. With P the pan, matched to the
    mean and deviation of I, each band M becomes ``M + cov(M, I) / var(I) * (P - I)``.
    """

    mixes_bands = True
    reach = ENLARGEMENT_REACH

    def fit(self, pixels: SurveyPixels, sensor: Sensor) -> Substitution:
        pans = Pans.fit(pixels, sensor.blur)
        bands = pixels.of(lambda grids: grids.bands)
        pan = pixels.of(lambda grids: pans(sensor.reduce(grids, grids.sharp)))
        band_means, pan_means = mean(bands), mean(pan)
        bands, pan = bands - band_means[:, None], pan - pan_means[:, None]

        weights = regress(pan, bands)
        intensity = weights @ bands
        shares = mean(bands * intensity) / (mean(intensity**2) + NEGLIGIBLE)
        gains = shares * np.sqrt(mean(intensity**2) / (mean(pan**2) + NEGLIGIBLE))
        removed = shares[:, None] * weights
        offsets = removed @ band_means - gains * pan_means
        return Substitution(pans, np.eye(len(bands)) - removed, offsets, gains)

    def sharpen(self, grids: Grids, fit: Substitution) -> Sharpened:
        remainder = mix(fit.remainder, grids.bands)
        remainder += fit.offsets[:, None, None]
        fused, pans = grids.enlarge(remainder), fit.pans(grids.sharp)
        for band, pan, gain in zip(
            fused, np.broadcast_to(pans, fused.shape), fit.gains, strict=True
        ):
            cv2.scaleAdd(pan, gain, band, dst=band)
        return Sharpened(fused, pans, grids.reducer()(pans) * (fit.gains > 0)[:, None, None])
