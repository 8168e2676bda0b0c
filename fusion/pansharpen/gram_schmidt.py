"""Adaptive Gram-Schmidt pan-sharpening (Aiazzi, Baronti and Selva, 2007)."""

from typing import NamedTuple

import cv2
import numpy as np

from fusion.arrays import Floats
from fusion.method import Method, Sample, Window
from fusion.pansharpen.filters import Doubles
from fusion.pansharpen.grids import ENLARGEMENT_REACH, Grids
from fusion.pansharpen.sensor import estimate_sensor
from fusion.pansharpen.statistics import NEGLIGIBLE, SurveyPixels, mean, regress
from fusion.pansharpen.synthetic import Pans, mix
from fusion.stored_names import stored_as


@stored_as("gram-schmidt")
class Substitution(NamedTuple):
    """``result = enlarged (remainder @ bands + offsets) + gains * pan``"""

    pans: Pans
    remainder: Doubles
    offsets: Doubles
    gains: Doubles


class GramSchmidt(Method):
    """The pan replaces the intensity of the enlarged bands: the fastest, and the baseline.

    The intensity I is the reduced pan's regression on the bands. With P the pan, matched to the
    mean and deviation of I, each band M becomes ``M + cov(M, I) / var(I) * (P - I)``.
    """

    tasks = ("pansharpen",)
    halo = ENLARGEMENT_REACH + 1

    def survey(self, sample: Sample) -> Substitution:
        pixels = SurveyPixels(sample)
        sensor = estimate_sensor(pixels)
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

    def fuse(self, window: Window, context: Substitution) -> Floats:
        grids = Grids(window)
        remainder = mix(context.remainder, grids.bands)
        remainder += context.offsets[:, None, None]
        fused = grids.enlarge(remainder)
        pans = np.broadcast_to(context.pans(grids.sharp), fused.shape)
        for band, pan, gain in zip(fused, pans, context.gains, strict=True):
            cv2.scaleAdd(pan, gain, band, dst=band)
        return fused
