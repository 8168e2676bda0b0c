"""What all pan-sharpening methods share: each band's sensor, its floor and its mean."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from fusion._support.arrays import Floats
from fusion._support.stored_names import stored_as
from fusion.engine.tiles import Shape
from fusion.method import Method, Sample, Window
from fusion.methods.pansharpen.estimation import estimate_sensor, shared_sensor
from fusion.methods.pansharpen.filters import Doubles
from fusion.methods.pansharpen.floor import FLOOR_REACH, lift_specks
from fusion.methods.pansharpen.grids import (
    AS_STORED,
    Grids,
    coarse_of,
    darks_of,
    each_band,
    from_true_zero,
)
from fusion.methods.pansharpen.sensor import WIDEST_REDUCTION, Sensor
from fusion.methods.pansharpen.statistics import SurveyPixels
from fusion.sources.resampling import Affine

_MEAN_TOLERANCE = 0.0025
_ABOVE_ROUNDING = 3e-7  # Of the level of zero, which must not come back from [0, 1] as less.


class Sharpened(NamedTuple):
    bands: Floats
    pans: Floats
    """What gave them their detail: one plane for all, or one for each."""
    reduced_pans: Floats
    """Those on the coarse grid. Not positive where a band does not brighten with its pan."""


@stored_as("sharpened-group")
class Group(NamedTuple):
    """The survey of bands that are sharpened together, which is mostly one band."""

    sensor: Sensor
    fit: Any
    scales: Doubles
    """What keeps each band's mean."""
    pixel_size: float
    largest_offset: float
    """These two are in pixels of the bands' common grid."""
    found_offset: float
    """In fine pixels."""


class Sharpening(Method):
    """A method fits a model to coarse pixels, and sharpens with it. The rest is done here.

    The survey gives a list of groups or, where the bands are not calibrated, the bare fit.
    """

    class Settings(Method.Settings):
        calibrate: bool = Field(
            False,
            description="correct each band's resolution, blur and offset, and keep it physical",
        )

    settings: Any
    tasks = ("pansharpen",)
    is_thread_safe = True
    mixes_bands: ClassVar[bool] = False
    """Whether it needs all bands on one grid. They then share one sensor, that of their mean."""
    reach: int
    """How far `sharpen` looks beside the sensor's reduction, in coarse pixels."""

    @abstractmethod
    def fit(self, pixels: SurveyPixels, sensor: Sensor) -> Any: ...

    @abstractmethod
    def sharpen(self, grids: Grids, fit: Any) -> Sharpened: ...

    def survey(self, sample: Sample) -> Any:
        if not self.settings.calibrate:
            pixels = SurveyPixels.everywhere(sample.windows())
            return self.fit(pixels, shared_sensor(pixels))
        windows = [from_true_zero(window) for window in sample.windows()]
        common_size = max(*coarse_of(windows[0]).pixel_size, 1)
        groups = zip(*map(self._groups, windows), strict=True)
        return [self._survey_group(group, sample.shape, common_size) for group in groups]

    def halo_for(self, context: Any) -> float:
        if not isinstance(context, list):
            return self.reach + WIDEST_REDUCTION
        return max(
            group.pixel_size * (self.reach + group.sensor.reach + FLOOR_REACH)
            + group.largest_offset
            for group in context
        )

    def found_offset(self, context: Any) -> float | None:
        return max(group.found_offset for group in context) if isinstance(context, list) else None

    def correction(self, context: Any) -> Affine | None:
        """That of the bands' mean."""
        if not isinstance(context, list):
            return None
        moves = [(*g.sensor.placement.offset, *g.sensor.placement.stretch) for g in context]
        down, across, taller, wider = np.mean(moves, axis=0).tolist()
        return Affine(a=1 + wider, c=across, e=1 + taller, f=down)

    def fuse(self, window: Window, context: Any) -> Floats:
        if not isinstance(context, list):
            return self.sharpen(Grids(window), context).bands
        fused = np.empty((len(coarse_of(window).bands), *window.valid.shape), np.float32)
        places = zip(fused, darks_of(window)[1].ravel().tolist(), strict=True)
        for part, group in zip(self._groups(from_true_zero(window)), context, strict=True):
            bands = self._floored(Grids(part, group.sensor.placement), group.fit)
            for band, scale in zip(bands, group.scales.tolist(), strict=True):
                scaled, (place, dark) = band if scale == 1 else band * scale, next(places)
                np.add(scaled, dark + _ABOVE_ROUNDING * abs(dark), out=place)
        return fused

    def _groups(self, window: Window) -> list[Window]:
        return [window] if self.mixes_bands else each_band(window)

    def _floored(self, grids: Grids, fit: Any) -> Floats:
        fused, pans, reduced = self.sharpen(grids, fit)
        for number, band in enumerate(grids.bands):
            pan, reduced_pan = pans[number % len(pans)], reduced[number % len(reduced)]
            lift_specks(fused[number], band, pan, reduced_pan, grids)
        return fused

    def _survey_group(self, windows: Sequence[Window], shape: Shape, common_size: float) -> Group:
        sensor = estimate_sensor([_mean_band(window) for window in windows])
        fit = self.fit(SurveyPixels.chosen(windows, sensor.placement), sensor)
        size = max(coarse_of(windows[0]).pixel_size) * max(sensor.placement.pooling)
        return Group(
            sensor,
            fit,
            self._scales(windows, sensor, fit, is_whole=windows[0].valid.shape == shape),
            pixel_size=max(size, 1) / common_size,
            largest_offset=sensor.placement.largest_offset(shape) / common_size,
            found_offset=sensor.measured.largest_offset(shape),
        )

    def _scales(
        self, windows: Sequence[Window], sensor: Sensor, fit: Any, is_whole: bool
    ) -> Doubles:
        """A moved band gains ground at one edge and loses some at another. Small scenes show it."""
        before = after = np.zeros(len(coarse_of(windows[0]).bands))
        for window in windows:
            grids = Grids(window, sensor.placement)
            given = Grids(window, AS_STORED) if is_whole else grids
            before = before + _sums(given.enlarge(given.bands), window)
            after = after + _sums(self._floored(grids, fit), window)
        least = np.min([coarse_of(window).bands.min(axis=(1, 2)) for window in windows], axis=0)
        drift = np.divide(after, before, out=np.ones(len(least)), where=(least >= 0) & (after > 0))
        return (drift.clip(1 - _MEAN_TOLERANCE, 1 + _MEAN_TOLERANCE) / drift).clip(0.9, 1.1)


def _mean_band(window: Window) -> Window:
    coarse = coarse_of(window)
    return replace(window, coarse=replace(coarse, bands=coarse.bands.mean(axis=0, keepdims=True)))


def _sums(bands: Floats, window: Window) -> Doubles:
    known = bands if window.valid.all() else bands * window.valid
    return known.sum(axis=2).sum(axis=1, dtype=np.float64)
