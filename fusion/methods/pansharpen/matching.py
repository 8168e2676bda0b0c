"""The blur and the offset under which the reduced pan is most like one band."""

from itertools import product
from operator import attrgetter
from typing import NamedTuple

import cv2
import numpy as np

from fusion._support.arrays import Floats
from fusion.methods.pansharpen.filters import Doubles, convolved, gaussian
from fusion.methods.pansharpen.grids import Grids, Placement, detail_of
from fusion.methods.pansharpen.statistics import (
    FEWEST_PIXELS,
    NEGLIGIBLE,
    SurveyPixels,
    explained_share,
    regress,
    typical_energy,
)

# These are in the band's true pixels.
TYPICAL_BLUR, MOST_BLUR = 0.3, 0.9
_MOST_OFFSET, _LEAST_STRETCH = 2, 0.25
_FARTHEST_OFFSET = 24
_PROBE, _LONGEST_STEP, _SETTLED = 0.05, 0.3, 0.01

_BLURS = (TYPICAL_BLUR, 0, 0.15, 0.45)
_MOST_SCALING = 0.05  # In a tiny scene, a stretch of a pixel could fold the grid over.
_MOST_STEPS = 10
_STANDS_OUT = 10  # Times the median correlation. Chance reaches about 6.
_LEAST_AGREEMENT = 0.1  # Sources that share less of their detail say nothing about an offset.
_FOLLOWS_THROUGHOUT = 0.5
_DISTRICT = gaussian(4)
_UNMOVED = np.array([TYPICAL_BLUR, 0, 0, 0, 0])


class Match(NamedTuple):
    blur: float
    placement: Placement
    agreement: float


def best_match(pixels: SurveyPixels) -> Match:
    if len(pixels) < FEWEST_PIXELS:
        agreement = explained_share(pixels.band_detail(), pixels.sharp_detail(TYPICAL_BLUR))
        return Match(TYPICAL_BLUR, pixels.placement, agreement)
    by_chance = FEWEST_PIXELS / len(pixels) / 2
    match = _searched(_Search(pixels, pixels.band_detail()), by_chance)
    if match.agreement < _FOLLOWS_THROUGHOUT:
        # Near infrared follows the pan over a town, and opposes it between fields.
        turned = _searched(_Search(pixels, pixels.of(_turned_detail)), by_chance)
        if turned.agreement > match.agreement + _LEAST_AGREEMENT + by_chance:
            return turned
    return match


def distant_offset(pixels: SurveyPixels) -> tuple[float, float] | None:
    """(y, x) in fine pixels, of a band that lies farther off than `best_match` looks."""

    def correlation(grids: Grids) -> Floats:
        pan = grids.reducer(TYPICAL_BLUR)(grids.sharp.mean(axis=0, keepdims=True))
        band, pan = (np.sign(detail_of(each)[0]) * grids.valid for each in (grids.bands, pan))
        return np.asarray(cv2.matchTemplate(np.pad(pan, _FARTHEST_OFFSET), band, cv2.TM_CCORR))

    surface = np.abs(pixels.summed(correlation))
    offset = np.array(np.unravel_index(surface.argmax(), surface.shape)) - _FARTHEST_OFFSET
    if np.abs(offset).max() < _MOST_OFFSET or surface.max() <= _STANDS_OUT * np.median(surface):
        return None
    down, across = (offset * pixels.ratio).tolist()
    return down, across


def _searched(search: "_Search", by_chance: float) -> Match:
    if search.telling_pixels < FEWEST_PIXELS:  # One dot on flat ground fits many offsets.
        matches = (search.match(np.array([blur, 0, 0, 0, 0])) for blur in _BLURS)
        return max(matches, key=attrgetter("agreement"))
    guess = search.refined(search.nearest_pixel())
    match = search.match(guess * [1, 1, 1, 0, 0])
    if np.abs(guess[3:]).max() > _LEAST_STRETCH:
        stretched = search.match(guess)
        match = stretched if stretched.agreement > match.agreement + by_chance else match
    return match if match.agreement > _LEAST_AGREEMENT + by_chance else search.match(_UNMOVED)


class _Search:
    """Gauss-Newton on ``|weights (band's detail - mix of the reduced pan's)|^2``.

    A guess is the blur, the offset (y, x) in the middle of the sample, and how much that grows
    to the sample's edge. The weights even out contrast, so that a few glints or drifting clouds
    do not decide.
    """

    def __init__(self, pixels: SurveyPixels, band: Doubles) -> None:
        self._pixels = pixels
        energy = pixels.of(_detail_energy) + 4 * typical_energy(band)[0] + NEGLIGIBLE
        self._weights = np.sqrt(energy.mean() / energy)
        self._band = band * self._weights
        squares = self._band**2 + NEGLIGIBLE**2
        self.telling_pixels = squares.sum() ** 2 / (squares**2).sum()
        """How many pixels share the band's detail."""
        places = pixels.of(_places)
        self._middle, self._radius = places.mean(axis=1), np.ptp(places, axis=1) / 2 + 1
        self._places = (places - self._middle[:, None]) / self._radius[:, None]

    def nearest_pixel(self) -> Doubles:
        """The best guess whose offset is in whole coarse pixels."""
        offsets = list(product(range(-_MOST_OFFSET, _MOST_OFFSET + 1), repeat=2))

        def shifted(grids: Grids) -> Floats:
            detail = detail_of(grids.reducer(TYPICAL_BLUR)(grids.sharp))
            return np.concatenate([np.roll(detail, (-y, -x), (1, 2)) for y, x in offsets])

        candidates = np.split(self._weights * self._pixels.of(shifted), len(offsets))
        best = np.argmax([explained_share(self._band, sharp) for sharp in candidates])
        return np.array([TYPICAL_BLUR, *offsets[best], 0, 0])

    def refined(self, guess: Doubles) -> Doubles:
        highest = np.array([MOST_BLUR, *[_MOST_OFFSET] * 4])
        for _ in range(_MOST_STEPS):
            sharp = self._seen(guess)
            mix = regress(self._band, sharp)
            changes = [mix @ (self._seen(guess + _PROBE * way) - sharp) for way in np.eye(3, 5)]
            slopes = np.concatenate(changes) / _PROBE
            step = regress(self._band, np.concatenate([slopes, slopes[1:] * self._places, sharp]))
            moved = guess + step[0, : len(guess)].clip(-_LONGEST_STEP, _LONGEST_STEP)
            former, guess = guess, moved.clip([0, *-highest[1:]], highest)
            if np.abs(guess - former).max() < _SETTLED:
                break
        return guess

    def match(self, guess: Doubles) -> Match:
        agreement = explained_share(self._band, self._seen(guess))
        placement, start = self._placement(guess), self._pixels.placement.offset
        offset = np.add(placement.offset, np.multiply(start, np.add(placement.stretch, 1)))
        return Match(float(guess[0]), placement._replace(offset=tuple(offset.tolist())), agreement)

    def _placement(self, guess: Doubles) -> Placement:
        stretch = (guess[3:] * self._pixels.ratio / self._radius).clip(
            -_MOST_SCALING, _MOST_SCALING
        )
        offset = guess[1:3] * self._pixels.ratio - stretch * self._middle
        return self._pixels.placement._replace(
            offset=tuple(offset.tolist()), stretch=tuple(stretch.tolist())
        )

    def _seen(self, guess: Doubles) -> Doubles:
        return self._weights * self._pixels.sharp_detail(guess[0], self._placement(guess))


def _detail_energy(grids: Grids) -> Floats:
    return convolved(np.full(5, 0.2), detail_of(grids.bands) ** 2)


def _turned_detail(grids: Grids) -> Floats:
    """The band's detail, inverted in the districts where it opposes the pan's."""
    pan = grids.reducer(TYPICAL_BLUR)(grids.sharp.mean(axis=0, keepdims=True))
    band, pan = detail_of(grids.bands), detail_of(pan)
    return band * np.sign(convolved(_DISTRICT, band * pan))


def _places(grids: Grids) -> Floats:
    return np.array(np.meshgrid(grids.rows.starts, grids.cols.starts, indexing="ij"), np.float32)
