"""Finding a band's true pixels, its blur and its offset from the pan, from that band alone."""

import math
from collections.abc import Sequence

import numpy as np

from fusion.method import Window
from fusion.methods.pansharpen.filters import Doubles
from fusion.methods.pansharpen.grids import Placement, coarse_of
from fusion.methods.pansharpen.matching import TYPICAL_BLUR, Match, best_match
from fusion.methods.pansharpen.sensor import Sensor, restoration_filter
from fusion.methods.pansharpen.statistics import (
    FEWEST_PIXELS,
    NEGLIGIBLE,
    SurveyPixels,
    unexplained_share,
)

_MOST_POOLING = 8
_FEWEST_LINES = 8
_BLUR_OF_ENLARGED = 0.72  # No sensor is built so soft: it would pass 5% at its Nyquist frequency.
_SHARED_BLURS = np.linspace(0, 0.8, 9)
# Sources that share less than this of their detail say nothing about the blur.
_LEAST_AGREEMENT = 0.3
_CLEAR_AGREEMENT = 0.6
_LEAST_DAMPING, _MOST_DAMPING = 5e-4, 0.03
# These are in fine pixels.
_MOST_SLACK = 0.3
_SURE_OFFSETS = (1.0, 1.5)  # Over these the slack fades: nothing fakes so much.


def estimate_sensor(windows: Sequence[Window]) -> Sensor:
    """Of the one band in the windows: the sensor that would make its detail of the pan's.

    A band that repeats its pixels, or is too soft for their size, was enlarged. It is taken on a
    coarser grid, since its own holds no detail to learn from.
    """
    pixels = SurveyPixels.chosen(windows, Placement())
    match = best_match(pixels)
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

    blur = match.blur if match.agreement >= _LEAST_AGREEMENT else TYPICAL_BLUR
    # A band that disagrees over the whole scene may follow the pan here, and oppose it there.
    agreement = max(match.agreement, _LEAST_AGREEMENT)
    restoration = restoration_filter(pixels.ratio, blur, min(_damping(agreement), _MOST_DAMPING))
    return Sensor(blur, agreement, restoration, _less_slack(match), match.placement)


def shared_sensor(pixels: SurveyPixels) -> Sensor:
    """One blur for all bands, on their grid as it is given."""
    bands = pixels.band_detail()
    misfits = np.array(
        [unexplained_share(pixels.sharp_detail(blur), bands) for blur in _SHARED_BLURS]
    )
    agreement = max(float(1 - misfits.min()), 1e-3)  # The methods divide by it.
    is_sure = agreement >= _LEAST_AGREEMENT and len(pixels) >= FEWEST_PIXELS
    blur = _lowest_point(_SHARED_BLURS, misfits) if is_sure else TYPICAL_BLUR
    return Sensor(blur, agreement, restoration_filter(pixels.ratio, blur, _damping(agreement)))


def _damping(agreement: float) -> float:
    """Some disagreement is colour. Much of it is noise or parallax, which restoring would ring."""
    return _LEAST_DAMPING + (2 * (1 - agreement)) ** 4


def _less_slack(match: Match) -> Placement:
    """Shade and colour fake a small offset in a band that is unlike the pan. That much stays."""
    placement, slack = match.placement, min(2 * (1 - match.agreement), _MOST_SLACK)
    if any(placement.stretch):
        return placement
    down, across = placement.offset
    distance = math.hypot(down, across)
    slack *= float(np.interp(distance, _SURE_OFFSETS, (1, 0)))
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


def _lowest_point(steps: Doubles, values: Doubles) -> float:
    """Of the parabola through the least of the values and its two neighbours."""
    best = int(values.argmin())
    if best in (0, len(values) - 1):
        return float(steps[best])
    before, least, after = values[best - 1 : best + 2]
    shift = (before - after) / (2 * ((before - least) + (after - least)))
    return float(steps[best] + shift * (steps[1] - steps[0]))
