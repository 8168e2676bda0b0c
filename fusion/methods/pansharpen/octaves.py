"""How a band's detail fades from scale to scale, which tells blur and noise from colour.

On the ground, detail fades at much the same rate in every band. So a band whose detail fades
faster than the pan's is blurred, and what fades slower is not of the ground.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from fusion._support.arrays import Floats
from fusion.methods.pansharpen.filters import Doubles, convolved, gaussian
from fusion.methods.pansharpen.grids import Grids, Placement, detail_of
from fusion.methods.pansharpen.matching import MOST_BLUR, Match
from fusion.methods.pansharpen.statistics import (
    NEGLIGIBLE,
    SurveyPixels,
    explained_share,
    lowest_point,
    mean,
    regress,
)
from fusion.methods.pansharpen.synthetic import mix

_BLURS = np.linspace(0, 0.8, 9)
_PROBES = np.linspace(-0.14, 0.14, 5)
_GRAIN_PASSES = 4
_OCTAVE, _NEIGHBOURHOOD = gaussian(1), gaussian(1.5)
_LEAST_MISFIT = 0.01
_TIMES_FINER = (1.3, 6)  # Than the pan's detail: from what colour can be, to what only noise is.
_BY_CHANCE = 12  # Unrelated images of n pixels seldom reach an r^2 of this over n.


class Unexplained(NamedTuple):
    """The shares of a band's detail that are not the pan's."""

    colour: float
    noise: float
    """With parallax and aliasing: all that restoring would make ring."""


def shows_same_edges(pixels: SurveyPixels, match: Match) -> bool:
    """Whether the band's detail is strong where the pan's is, with either sign."""
    details = pixels.band_detail(), pixels.sharp_detail(match.blur, match.placement)
    band, pan = (size - mean(size)[:, None] for size in map(np.abs, details))
    return explained_share(band, pan) * len(pixels) > _BY_CHANCE


def blur_by_grain(pixels: SurveyPixels, match: Match) -> float:
    """The blur near the match's at which the band's very finest detail is most like the pan's.

    There blur outweighs colour, the more so as each neighbourhood has a gain of its own.
    """
    weights = regress(pixels.band_detail(), pixels.sharp_detail(match.blur, match.placement))
    blurs = _PROBES + np.clip(match.blur, _PROBES[-1], MOST_BLUR - _PROBES[-1])

    def misfits(grids: Grids) -> Floats:
        pans = [mix(weights, grids.reducer(blur, match.placement)(grids.sharp)) for blur in blurs]
        grains = _grain(np.concatenate([grids.bands, *pans]))
        nearby = partial(convolved, _NEIGHBOURHOOD)
        energies = nearby(grains**2) + np.float32(NEGLIGIBLE**1.5)
        shares = nearby(grains[0] * grains[1:]) ** 2 / (energies[0] * energies[1:])
        return np.log(1 + _LEAST_MISFIT - shares)

    return lowest_point(blurs, mean(pixels.of(misfits)))


def blur_by_softness(pixels: SurveyPixels) -> float:
    """The blur at which the pan's detail fades as fast as the band's. Noise makes it too small."""

    def detail_and_coarser(grids: Grids) -> Floats:
        pans = [grids.reducer(blur)(grids.sharp.mean(axis=0, keepdims=True)) for blur in _BLURS]
        detail = detail_of(np.concatenate([grids.bands, *pans]))
        return np.concatenate([detail, convolved(_OCTAVE, detail)])

    # Sizes, since a few glints would decide the energies.
    detail, coarser = np.split(mean(np.abs(pixels.of(detail_and_coarser))), 2)
    band, *pans = detail / (coarser + NEGLIGIBLE)
    return float(np.interp(band, pans[::-1], _BLURS[::-1]))


def unexplained(pixels: SurveyPixels, blur: float, placement: Placement) -> Unexplained:

    def scales(grids: Grids) -> Floats:
        both = np.concatenate([grids.bands, grids.reducer(blur, placement)(grids.sharp)])
        detail = detail_of(both)
        return np.concatenate([_grain(both), detail, convolved(_OCTAVE, detail)])

    parts = np.stack(np.split(pixels.of(scales), 3))
    band, sharp = parts[:, :1], parts[:, 1:]
    explained = regress(band[1], sharp[1]) @ sharp
    grain, detail, coarser = np.concatenate([explained, band - explained], axis=1)
    of_pan, of_rest = np.log(_energy_ratios(grain, coarser) + NEGLIGIBLE)
    share = float(_energy_ratios(detail[1], band[1, 0]))
    noise = share * float(np.interp(of_rest - of_pan, np.log(_TIMES_FINER), (0, 1)))
    return Unexplained(share - noise, noise)


def _grain(image: Floats) -> Floats:
    for _ in range(_GRAIN_PASSES):
        image = detail_of(image)
    return image


def _energy_ratios(finer: Doubles, coarser: Doubles) -> Doubles:
    return mean(finer**2) / (mean(coarser**2) + NEGLIGIBLE**1.5)
