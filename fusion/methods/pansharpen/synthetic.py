"""A pan band for each coarse band, where the sharp source has several bands and no true pan."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import Floats
from fusion._support.stored_names import stored_as
from fusion.methods.pansharpen.filters import Doubles
from fusion.methods.pansharpen.statistics import SurveyPixels, regress


@stored_as("synthetic-pans")
class Pans(NamedTuple):
    """Mixes of the sharp source's bands: one that all coarse bands share, or else one for each."""

    weights: Doubles
    """(pans, sharp bands)"""

    @classmethod
    def fit(cls, pixels: SurveyPixels, blur: float) -> "Pans":
        """For each band, the mix whose detail best predicts the band's."""
        sharp = pixels.sharp_detail(blur)
        return cls(np.ones((1, 1)) if len(sharp) == 1 else regress(pixels.band_detail(), sharp))

    def __call__(self, sharp: Floats) -> Floats:
        return sharp if len(sharp) == 1 else mix(self.weights, sharp)


def mix(weights: NDArray[np.floating], planes: Floats) -> Floats:
    """One plane for each row of `weights`."""
    return np.einsum("op,prc->orc", weights.astype(np.float32), planes)
