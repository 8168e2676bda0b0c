"""The pixels that a survey may learn from, and the regressions that it takes over them."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from fusion.arrays import Floats, Mask
from fusion.method import Sample
from fusion.pansharpen.filters import Doubles
from fusion.pansharpen.grids import DETAIL_REACH, Grids

# A variance above float32's rounding errors, and below that of one count of 16-bit data.
NEGLIGIBLE = 1e-10
FEWEST_PIXELS = 32

_MOST_PIXELS = 2**17
_MARGIN = DETAIL_REACH + 2  # Coarse pixels over which filters carry filled-in values.
_RIDGE = 1e-5


class SurveyPixels:
    """Coarse pixels of the sample, well clear of nodata unless too few would be left."""

    def __init__(self, sample: Sample) -> None:
        self._grids = [Grids(window) for window in sample.windows()]
        self.ratio = self._grids[0].ratio
        places = [np.flatnonzero(_clear_of_nodata(grids)) for grids in self._grids]
        if sum(map(len, places)) < FEWEST_PIXELS:
            places = [np.flatnonzero(grids.comparable) for grids in self._grids]
        stride = max(math.ceil(sum(map(len, places)) / _MOST_PIXELS), 1)
        self._places = [indices[::stride] for indices in places]

    def __len__(self) -> int:
        return sum(map(len, self._places))

    def of(self, image: Callable[[Grids], Floats]) -> Doubles:
        """The values, (planes, pixels), of an image that is made on each window's coarse grid."""
        parts = []
        for grids, places in zip(self._grids, self._places, strict=True):
            planes = image(grids)
            parts.append(planes.reshape(len(planes), -1).take(places, axis=1))
        return np.concatenate(parts, axis=1, dtype=np.float64)

    def band_detail(self) -> Doubles:
        return self.of(lambda grids: grids.coarse_detail(grids.bands))

    def sharp_detail(self, blur: float) -> Doubles:
        return self.of(lambda grids: grids.coarse_detail(grids.reducer(blur)(grids.sharp)))


def mean(values: Doubles) -> Doubles:
    """Of each row, and 0 if the scene has no pixel to offer."""
    return values.sum(axis=-1) / max(values.shape[-1], 1)


def typical_energy(details: Doubles) -> Doubles:
    """Each row's mean square, with the largest tenth capped: a few clouds must not set it."""
    energies = details**2
    if not energies.size:
        return mean(energies)
    capped = np.minimum(energies, np.quantile(energies, 0.9, axis=1, keepdims=True))
    # Where nearly all is flat, the little that is not must still be held in check.
    return np.maximum(mean(capped), mean(energies) / 100)


def regress(targets: Doubles, predictors: Doubles) -> Doubles:
    """The W that minimises ``|targets - W predictors|``, for rows of zero mean.

    A slight ridge shares the weight among equal predictors, and gives flat ones none.
    """
    return _covariance(targets, predictors) @ np.linalg.inv(_ridged_covariance(predictors))


def unexplained_share(left: Doubles, right: Doubles) -> float:
    """1 - r^2 for the mixes of each side's rows that agree best (canonical correlation)."""
    shares = np.linalg.eigvals(regress(left, right) @ regress(right, left))
    return float(1 - shares.real.max())


def _covariance(left: Doubles, right: Doubles) -> Doubles:
    return left @ right.T / max(left.shape[1], 1)


def _ridged_covariance(values: Doubles) -> Doubles:
    covariance = _covariance(values, values)
    return covariance + np.diag(_RIDGE * covariance.diagonal() + NEGLIGIBLE)


def _clear_of_nodata(grids: Grids) -> Mask:
    square = np.ones((2 * _MARGIN + 1,) * 2, np.uint8)
    return grids.comparable & (cv2.erode(grids.valid.astype(np.uint8), square) > 0)
