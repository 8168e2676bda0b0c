"""Finding a band's true pixels, its blur and its offset from the pan, from that band alone."""

import math
from collections.abc import Sequence

import numpy as np

from fusion.method import Window
from fusion.methods.pansharpen.grids import Placement, coarse_of
from fusion.methods.pansharpen.matching import TYPICAL_BLUR, Match, best_match, distant_offset
from fusion.methods.pansharpen.octaves import (
    blur_by_grain,
    blur_by_softness,
    shows_same_edges,
    unexplained,
)
from fusion.methods.pansharpen.sensor import Sensor, restoration_filter
from fusion.methods.pansharpen.statistics import (
    FEWEST_PIXELS,
    NEGLIGIBLE,
    SurveyPixels,
    lowest_point,
    unexplained_share,
)

_MOST_POOLING = 8
_FEWEST_LINES = 8
_BLUR_OF_ENLARGED = 0.72  # No sensor is built so soft: it would pass 5% at its Nyquist frequency.
_SHARED_BLURS = np.linspace(0, 0.8, 9)
# Sources that share less than this of their detail say nothing about the blur.
_LEAST_AGREEMENT = 0.3
_CLEAR_AGREEMENT = 0.6
_BEND_OF_COLOUR = 0.7  # The most that it moves a blur, for each share of the detail that it has.
_LEAST_DAMPING, _MOST_DAMPING = 5e-4, 0.1
# These are in fine pixels.
_SLACK = 0.6  # About the most that is faked, and too little to see.
_SURE_OFFSET = 1.5  # By here the slack has faded: nothing fakes so much.


def estimate_sensor(windows: Sequence[Window]) -> Sensor:
    """Of the one band in the windows: the sensor that would make its detail of the pan's.

    A band that repeats its pixels, or is too soft for their size, was enlarged. It is taken on a
    coarser grid, since its own holds no detail to learn from.
    """
    pixels = SurveyPixels.chosen(windows, Placement())
    match = best_match(pixels)
    if match.agreement < _CLEAR_AGREEMENT and (far := distant_offset(pixels)):
        moved = SurveyPixels.chosen(windows, Placement(offset=far))
        if (other := best_match(moved)).agreement > max(match.agreement, _LEAST_AGREEMENT):
            pixels, match = moved, other
    repeated = Placement(*zip(*(_repeats(windows, axis) for axis in (0, 1)), strict=True))
    if repeated.pooling != (1, 1):
        pooled = SurveyPixels.chosen(windows, repeated)
        if (other := best_match(pooled)).agreement > match.agreement:
            pixels, match = pooled, other
    coarser = match
    while 2 * max(coarser.placement.pooling) <= _MOST_POOLING and not _is_settled(match, pixels):
        (rows, cols), phase = coarser.placement.pooling, coarser.placement.phase
        pooled = SurveyPixels.chosen(windows, Placement((2 * rows, 2 * cols), phase))
        coarser = best_match(pooled)
        # A band with no detail to match is enlarged if, pooled, it is the pan and is still soft.
        is_found = coarser.agreement > _CLEAR_AGREEMENT and 2 * coarser.blur > _BLUR_OF_ENLARGED
        if match.agreement >= _LEAST_AGREEMENT or is_found:
            pixels, match = pooled, coarser

    return _sensor_of(match, pixels)


def shared_sensor(pixels: SurveyPixels) -> Sensor:
    """One blur for all bands, on their grid as it is given."""
    bands = pixels.band_detail()
    misfits = np.array(
        [unexplained_share(pixels.sharp_detail(blur), bands) for blur in _SHARED_BLURS]
    )
    agreement = max(float(1 - misfits.min()), 1e-3)  # The methods divide by it.
    is_sure = agreement >= _LEAST_AGREEMENT and len(pixels) >= FEWEST_PIXELS
    blur = lowest_point(_SHARED_BLURS, misfits) if is_sure else TYPICAL_BLUR
    return Sensor(blur, agreement, restoration_filter(pixels.ratio, blur, _damping(agreement)))


def _sensor_of(match: Match, pixels: SurveyPixels) -> Sensor:
    """A band of another colour than the pan's matches it badly, and is as worth restoring."""
    placement = _less_slack(match.placement)
    if shows_same_edges(pixels, match):
        blur = _blur_without_colour(match, pixels)
        agreement = 1 - unexplained(pixels, blur, placement).noise
    else:
        blur = match.blur if match.agreement >= _LEAST_AGREEMENT else TYPICAL_BLUR
        agreement = match.agreement
    agreement = max(agreement, _LEAST_AGREEMENT)
    restoration = restoration_filter(pixels.ratio, blur, min(_damping(agreement), _MOST_DAMPING))
    return Sensor(blur, agreement, restoration, placement, match.placement)


def _blur_without_colour(match: Match, pixels: SurveyPixels) -> float:
    """Colour bends the match's blur, another way in each band, and that would tint every edge."""
    trust = float(np.interp(match.agreement, (_LEAST_AGREEMENT, _CLEAR_AGREEMENT), (0, 1)))
    own = blur_by_softness(pixels) if trust < 1 else match.blur
    if trust == 0:
        return own
    bend = _BEND_OF_COLOUR * unexplained(pixels, match.blur, match.placement).colour
    matched = np.clip(blur_by_grain(pixels, match), match.blur - bend, match.blur + bend)
    return float(own + trust * (matched - own))


def _damping(agreement: float) -> float:
    """Restoring would make noise and parallax ring."""
    return _LEAST_DAMPING + (2 * (1 - agreement)) ** 4


def _less_slack(placement: Placement) -> Placement:
    """Shade, colour and height fake a small offset. That much stays."""
    if any(placement.stretch):
        return placement
    down, across = placement.offset
    distance = math.hypot(down, across)
    slack = float(np.interp(distance, (_SLACK, _SURE_OFFSET), (_SLACK, 0)))
    share = 1 - slack / max(distance, slack, NEGLIGIBLE)
    return placement._replace(offset=(share * down, share * across))


def _repeats(windows: Sequence[Window], axis: int) -> tuple[int, int]:
    """How often each line of pixels stands in a row, and a line at which such a run starts."""
    starts, runs = [], []
    for coarse in map(coarse_of, windows):
        differs = (np.diff(coarse.bands[0], axis=axis) != 0).any(axis=1 - axis)
        starts.append(np.flatnonzero(differs) + 1 + coarse.origin[axis])
        runs.append(np.diff(starts[-1]))
    lengths = np.concatenate(runs)
    lengths = lengths[lengths <= _MOST_POOLING]  # Longer ones are flat ground, or fill.
    if len(lengths) < _FEWEST_LINES:
        return 1, 0
    count = round(lengths.mean())
    return count, int(np.bincount(np.concatenate(starts) % count).argmax())


def _is_settled(match: Match, pixels: SurveyPixels) -> bool:
    is_sharp = match.agreement >= _LEAST_AGREEMENT and match.blur <= _BLUR_OF_ENLARGED
    return is_sharp or len(pixels) < 4 * FEWEST_PIXELS
