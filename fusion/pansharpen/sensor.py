"""The multispectral sensor's blur: finding it in a scene, and undoing what can be undone."""

import math
from typing import NamedTuple

import numpy as np

from fusion.arrays import Floats
from fusion.pansharpen.filters import Doubles
from fusion.pansharpen.grids import Axis, Grids
from fusion.pansharpen.statistics import FEWEST_PIXELS, SurveyPixels, unexplained_share
from fusion.stored_names import stored_as

# How far the filters look, in coarse pixels: half a footprint and the widest blur's three
# deviations; and the filter that undoes them.
REDUCTION_REACH = 4
RESTORATION_REACH = 3

_BLURS = np.linspace(0, 0.8, 9)
_TYPICAL_BLUR = 0.3
# Sources that share less than this of their detail say nothing about the blur.
_LEAST_AGREEMENT = 0.3
_LEAST_DAMPING = 5e-4


@stored_as("sensor")
class Sensor(NamedTuple):
    """The coarse bands are the fine scene under a Gaussian, averaged over each footprint."""

    blur: float
    """The Gaussian's deviation, in coarse pixels."""
    agreement: float
    """The share of the coarse grid's detail that both sources have, at that blur."""
    restoration: Doubles
    """A filter on the coarse grid, after which an enlargement reduces to what it came from."""

    def reduce(self, grids: Grids, image: Floats) -> Floats:
        return grids.reducer(self.blur)(image)

    def restore(self, grids: Grids, image: Floats) -> Floats:
        """A coarse image on the fine grid, as sharp as its own pixels allow."""
        return grids.enlarge(grids.coarse_filter(self.restoration)(image))

    def lost_detail(self, grids: Grids, sharp: Floats, reduced: Floats) -> Floats:
        """What `sharp` has, and no restoration of its `reduced` self brings back."""
        restored = self.restore(grids, reduced)
        return np.subtract(sharp, restored, out=restored)


def estimate_sensor(pixels: SurveyPixels) -> Sensor:
    """Find the blur under which the sharp source's detail and the bands' agree best."""
    bands = pixels.band_detail()
    misfits = np.array([unexplained_share(pixels.sharp_detail(blur), bands) for blur in _BLURS])
    agreement = max(float(1 - misfits.min()), 1e-3)  # The methods divide by it.
    is_sure = agreement >= _LEAST_AGREEMENT and len(pixels) >= FEWEST_PIXELS
    blur = _lowest_point(_BLURS, misfits) if is_sure else _TYPICAL_BLUR
    # Some disagreement is a matter of colour. Much of it is noise or misalignment, and restoring
    # that would draw rings around every edge.
    damping = _LEAST_DAMPING + (2 * (1 - agreement)) ** 4
    return Sensor(blur, agreement, restoration_filter(pixels.ratio, blur, damping))


def restoration_filter(ratio: float, blur: float, damping: float) -> Doubles:
    """A short inverse W of the round trip T: enlarging, and then reducing as the sensor does.

    It minimises ``sum over f of |1 - T W|^2 / f^2 + damping |1 - W|^2``, for a scene whose power
    falls as 1 / f^2. One pass does the work of iterated back-projection, with a bounded halo.
    """
    frequencies = np.linspace(0.01, np.pi, 64)
    response = _round_trip_response(ratio, blur, frequencies)
    # W = 1 + waves @ sides keeps the mean, whatever the side taps are.
    waves = 2 * np.cos(np.outer(frequencies, np.arange(1, RESTORATION_REACH + 1))) - 2
    fit = (response / frequencies)[:, None] * waves
    wanted = (1 - response) / frequencies
    sides = np.linalg.solve(fit.T @ fit + damping * waves.T @ waves, fit.T @ wanted)
    return np.concatenate([sides[::-1], [1 - 2 * sides.sum()], sides])


def _round_trip_response(ratio: float, blur: float, frequencies: Doubles) -> Doubles:
    middle = 2 * REDUCTION_REACH
    count = 2 * middle + 1
    axis = Axis(range(math.ceil(count * ratio)), range(count), corner=0, ratio=ratio)
    reduction, enlargement = axis.reduction(blur), axis.enlargement()
    seen = reduction.sources[middle]
    weights = reduction.weights[middle, :, None] * enlargement.weights[seen]
    distances = enlargement.sources[seen] - middle
    return np.cos(np.outer(frequencies, distances.ravel())) @ weights.ravel()


def _lowest_point(steps: Doubles, values: Doubles) -> float:
    """Of the parabola through the least of the values and its two neighbours."""
    best = int(values.argmin())
    if best in (0, len(values) - 1):
        return float(steps[best])
    before, least, after = values[best - 1 : best + 2]
    shift = (before - after) / (2 * ((before - least) + (after - least)))
    return float(steps[best] + shift * (steps[1] - steps[0]))
