"""A model of how a band was taken, and how to undo what can be undone of its blur."""

import math
from typing import NamedTuple

import numpy as np

from fusion._support.arrays import Floats
from fusion._support.stored_names import stored_as
from fusion.methods.pansharpen.filters import Doubles, convolved
from fusion.methods.pansharpen.grids import AS_STORED, Axis, Grids, Placement

# In coarse pixels.
RESTORATION_REACH = 3
WIDEST_REDUCTION = 4


@stored_as("sensor")
class Sensor(NamedTuple):
    """A band is the fine scene under a Gaussian, averaged over each of its true pixels."""

    blur: float
    """The Gaussian's deviation, in true pixels."""
    agreement: float
    """The share of the band's finest detail that is of the ground, and not noise or parallax."""
    restoration: Doubles
    """A filter on the coarse grid, after which an enlargement reduces to what it came from."""
    placement: Placement = AS_STORED
    """Where the band is taken to lie."""
    measured: Placement = AS_STORED
    """Where it was found, of which a sliver may be too unsure to act on."""

    @property
    def reach(self) -> float:
        """How far `reduce` looks, in true pixels: half a footprint, the blur, and rounding."""
        return 1.5 + 3 * self.blur

    def reduce(self, grids: Grids, image: Floats) -> Floats:
        return grids.reducer(self.blur)(image)

    def restore(self, grids: Grids, image: Floats) -> Floats:
        """A coarse image on the fine grid, as sharp as its own pixels allow."""
        return grids.enlarge(convolved(self.restoration, image))

    def lost_detail(self, grids: Grids, sharp: Floats, reduced: Floats) -> Floats:
        """What `sharp` has, and no restoration of its `reduced` self brings back."""
        restored = self.restore(grids, reduced)
        return np.subtract(sharp, restored, out=restored)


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
    middle = 2 * WIDEST_REDUCTION
    count = 2 * middle + 1
    axis = Axis(range(math.ceil(count * ratio)), range(count), corner=0, ratio=ratio)
    reduction, enlargement = axis.reduction(blur), axis.enlargement()
    seen = reduction.sources[middle]
    weights = reduction.weights[middle, :, None] * enlargement.weights[seen]
    distances = enlargement.sources[seen] - middle
    return np.cos(np.outer(frequencies, distances.ravel())) @ weights.ravel()
