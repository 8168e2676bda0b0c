"""Radar backscatter as a picture: in decibels, with its speckle calmed."""

import cv2
import numpy as np

from fusion.engine.tiles import Region, grown, relative
from fusion.sources.source import Derived, Image, Pixels, Source, fill_gaps, survey_regions

_RADIUS = 3
_DARKEST_SHARE = 1e-3  # Of the typical power. Zeros and noise-corrected negatives stop here.
_NOISE_MARGIN = 1.5


class Despeckled(Derived):
    """The mean of the polarisations in dB, under a Lee filter of 7x7 pixels.

    In dB, speckle is additive and of one variance everywhere, which the median of the local
    variances estimates. Data that is mostly negative is in dB already, and so is 8-bit data.
    """

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.bands, self.dtype = 1, np.dtype(np.float32)
        samples = [source.read(region) for region in survey_regions(source.shape)]
        values = np.concatenate([_valid_only(*sample).ravel() for sample in samples])
        self._is_linear = source.dtype.itemsize > 1 and np.sum(values < 0) <= np.sum(values > 0)
        positive = values[values > 0]
        self._floor = _DARKEST_SHARE * float(np.median(positive)) if positive.size else 1.0
        variances = np.concatenate(
            [_valid_only(_moments(self._decibels(sample))[1], sample.valid) for sample in samples]
        )
        self._speckle = _NOISE_MARGIN * float(np.median(variances)) if variances.size else 0.0

    def read(self, region: Region) -> Pixels:
        around = grown(region, _RADIUS * (3 if self.has_gaps else 1), self.shape)
        pixels, inner = self.source.read(around), relative(region, around)
        decibels = self._decibels(pixels)
        mean, variance = _moments(decibels)
        signal_share = 1 - self._speckle / np.maximum(variance, self._speckle + 1e-12)
        calmed = (mean + signal_share * (decibels - mean)).astype(np.float32)
        return Pixels(
            calmed[inner][..., None], None if pixels.valid is None else pixels.valid[inner]
        )

    def _decibels(self, pixels: Pixels) -> Image:
        values = fill_gaps([pixels.values], pixels.valid)[0].astype(np.float64)
        if self._is_linear:
            values = 10 * np.log10(np.maximum(values, self._floor))
        return values.mean(axis=2)


def _moments(plane: Image) -> tuple[Image, Image]:
    mean, square = (cv2.blur(power, (2 * _RADIUS + 1,) * 2) for power in (plane, plane**2))
    return mean, np.maximum(square - mean**2, 0)


def _valid_only(values: Image, valid: Image | None) -> Image:
    return values.ravel() if valid is None else values[valid].ravel()
