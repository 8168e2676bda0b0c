"""Whether a result shows more than one source alone would."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from fusion._support.arrays import Floats, Mask
from fusion.engine.warmth.light import Light
from fusion.quality.health.glimpses import View
from fusion.quality.health.levels import GREY_LEVEL

_RUN = 32  # Pixels along a row that are judged together.
_CLEAR_LEAD = 2
_LEAST_OFFERED = 0.02
_LEAST_GAIN = 0.1
_LEAST_OVER_A_COPY = 0.025  # A copy of one source, in any tone, gains 0 to within about 0.01.
_LEAST_ADDED = (_LEAST_GAIN / 2) ** 2
_LEAST_SHARPER = 1.25
_FAINT = _RUN * GREY_LEVEL**2
_SOME_DAYLIGHT = 0.2
_TERMS_OF_A_TONE_CURVE = 5  # A new tone for the whole picture is no retouch.
_RETOUCH, _LEAST_RETOUCHED = 3 * GREY_LEVEL, 0.001
_TINY = np.float32(1e-12)


class Detail(NamedTuple):
    runs: Floats
    """(runs, pixels): second differences along rows; zero where the view has no data."""
    energies: Floats

    @classmethod
    def of(cls, view: View, within: Mask, scale: float = 1) -> "Detail":
        differences: Floats = np.asarray(cv2.Sobel(view.plane, -1, 2, 0, ksize=1, scale=scale))
        if not (valid := view.valid & within).all():
            differences *= cv2.erode(valid.view(np.uint8), np.ones((1, 3), np.uint8))
        runs = differences.ravel()[: differences.size // _RUN * _RUN].reshape(-1, _RUN)
        return cls(runs, _dots(runs, runs))

    @property
    def energy(self) -> float:
        return float(self.energies.sum())

    def likeness(self, other: "Detail") -> float:
        return float(np.vdot(self.runs, other.runs)) / math.sqrt(self.energy * other.energy + _TINY)

    def or_stronger(self, other: "Detail") -> "Detail":
        """In each run, whichever has more."""
        takes = other.energies > self.energies
        return Detail(
            np.where(takes[:, None], other.runs, self.runs),
            np.maximum(self.energies, other.energies),
        )


class Tally:
    """The detail of a scene's sources, which are added one at a time, beside the result's."""

    def __init__(self, result: View) -> None:
        self._within, self._result = result.valid, Detail.of(result, result.valid)
        self._nearest = self._best = Detail(*map(np.zeros_like, self._result))
        self._likeness = -math.inf
        self._least_energy = math.inf

    def add(self, source: View) -> None:
        detail = Detail.of(source, self._within)
        self._best = self._best.or_stronger(detail)
        self._least_energy = min(self._least_energy, detail.energy)
        if (likeness := self._result.likeness(detail)) > self._likeness:
            self._nearest, self._likeness = detail, likeness

    @property
    def is_nothing_gained(self) -> bool:
        """Over the source that the result is most like."""
        return _takes_nothing(self._result, self._nearest, self._best)

    @property
    def is_a_copy(self) -> bool:
        """Of one source. In good light, a method may rightly take very little of the infrared."""
        return _takes_nothing(self._result, self._nearest, self._best, _LEAST_OVER_A_COPY)

    @property
    def is_nothing_sharper(self) -> bool:
        """Than the dullest source, even with the sharpest taken for each place."""
        return self._best.energy < _LEAST_SHARPER * self._least_energy


def is_not_sharpened(sharp: View, bands: View, result: View) -> bool:
    """Whether the sharp source has no more detail than the bands, or the result does not."""
    within = sharp.valid & bands.valid & result.valid
    if not within.any():
        return False
    to_bands = float(bands.plane[within].std() / (sharp.plane[within].std() + _TINY))
    best, base = Detail.of(sharp, within, to_bands), Detail.of(bands, within)
    is_dull = best.energy < _LEAST_SHARPER * base.energy
    return is_dull or _takes_nothing(Detail.of(result, within), base, best)


def is_left_out(other: View, template: View, result: View) -> bool:
    """Whether the result is the template alone. Another sensor counts however faint it is."""
    within = other.valid & template.valid & result.valid
    offered, base, fused = (Detail.of(view, within) for view in (other, template, result))
    added = fused.energy * (1 - fused.likeness(base) ** 2)
    return offered.energy > _FAINT * len(offered.energies) and added < _LEAST_ADDED * offered.energy


def is_retouched_daylight(infrared: View, visible: View, result: View) -> bool:
    """By day the visible shows nearly all, and a good result may change only a few places."""
    if not (within := infrared.valid & visible.valid & result.valid).any():
        return False
    heat, seen, fused = (view.plane[within] for view in (infrared, visible, result))
    if Light.of(heat, seen, 1, np.mean).daylight < _SOME_DAYLIGHT:
        return False
    powers = np.vander(seen.astype(float), _TERMS_OF_A_TONE_CURVE)
    changes = np.abs(fused - powers @ np.linalg.lstsq(powers, fused, rcond=None)[0])
    return bool(np.mean(changes > _RETOUCH) > _LEAST_RETOUCHED)


def _takes_nothing(result: Detail, base: Detail, best: Detail, least: float = _LEAST_GAIN) -> bool:
    return (taken := gain(result, base, best)) is not None and taken < least


def gain(result: Detail, base: Detail, best: Detail) -> float | None:
    """How much of what `best` adds to `base` is in the result, or None if it adds next to nothing.

    It is the coefficient of `best` when the result is regressed on both, over the runs in which
    `best` clearly leads: 0 for `base` at any contrast, a half for their mean, and 1 for `best`.
    """
    leads = best.energies > _CLEAR_LEAD * base.energies + _FAINT
    common = _dots(best.runs, base.runs)
    explained = common / (base.energies + _TINY)
    offered = float((best.energies - explained * common)[leads].sum())
    if offered <= _LEAST_OFFERED * best.energy:
        return None
    taken = _dots(result.runs, best.runs) - explained * _dots(result.runs, base.runs)
    return float(taken[leads].sum()) / offered


def _dots(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("rp,rp->r", first, second))
