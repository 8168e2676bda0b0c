"""The pixels that a survey may learn from, and the regressions that it takes over them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from typing import Self

import cv2
import numpy as np

from fusion._support.arrays import Floats, Mask
from fusion.method import Window
from fusion.methods.pansharpen.filters import Doubles
from fusion.methods.pansharpen.grids import (
    AS_STORED,
    DETAIL_REACH,
    Grids,
    Placement,
    coarse_of,
    detail_of,
)

# A variance above float32's rounding errors, and below that of one count of 16-bit data.
NEGLIGIBLE = 1e-10
FEWEST_PIXELS = 32

_MOST_PIXELS = 2**17
_MOST_PARTS = 6
_PART_SIDE = 96  # In coarse pixels.
_MARGIN = DETAIL_REACH + 2  # Coarse pixels over which filters carry filled-in values.
_CLEARANCE = np.ones((2 * _MARGIN + 1,) * 2, np.uint8)
_RIDGE = 1e-5


class SurveyPixels:
    """Coarse pixels of the sample: those that `usable` picks, unless too few would be left."""

    def __init__(self, grids: Sequence[Grids], usable: Callable[[Grids], Mask]) -> None:
        self._grids, self.ratio, self.placement = grids, grids[0].ratio, grids[0].placement
        places = [np.flatnonzero(usable(each)) for each in grids]
        if sum(map(len, places)) < FEWEST_PIXELS:
            places = [np.flatnonzero(each.comparable) for each in grids]
        stride = max(math.ceil(sum(map(len, places)) / _MOST_PIXELS), 1)
        self._places = [indices[::stride] for indices in places]

    @classmethod
    def everywhere(cls, windows: Sequence[Window]) -> Self:
        return cls([Grids(window) for window in windows], _clear_of_nodata)

    @classmethod
    def chosen(cls, windows: Sequence[Window], placement: Placement) -> Self:
        """Few enough to search over, and clear of all edges."""
        size = max(coarse_of(windows[0]).pixel_size) * max(placement.pooling)
        parts = _telling_parts(windows, math.ceil(_PART_SIDE * size))
        return cls([Grids(part, placement) for part in parts], _clear_of_edges)

    def __len__(self) -> int:
        return sum(map(len, self._places))

    def of(self, image: Callable[[Grids], Floats]) -> Doubles:
        """The values, (planes, pixels), of an image that is made on each window's coarse grid."""
        parts = []
        for grids, places in zip(self._grids, self._places, strict=True):
            planes = image(grids)
            parts.append(planes.reshape(len(planes), -1).take(places, axis=1))
        return np.concatenate(parts, axis=1, dtype=np.float64)

    def summed(self, measure: Callable[[Grids], Floats]) -> Floats:
        """Over the windows, of something that has one shape for all."""
        return np.asarray(sum(map(measure, self._grids)))

    def band_detail(self) -> Doubles:
        return self.of(lambda grids: detail_of(grids.bands))

    def sharp_detail(self, blur: float, moved: Placement = AS_STORED) -> Doubles:
        return self.of(lambda grids: detail_of(grids.reducer(blur, moved)(grids.sharp)))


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


def explained_share(target: Doubles, predictors: Doubles) -> float:
    """The r^2 of that regression, for one row."""
    explained = regress(target, predictors) @ _covariance(predictors, target)
    return (explained / (_covariance(target, target) + NEGLIGIBLE)).item()


def unexplained_share(left: Doubles, right: Doubles) -> float:
    """1 - r^2 for the mixes of each side's rows that agree best (canonical correlation)."""
    shares = np.linalg.eigvals(regress(left, right) @ regress(right, left))
    return float(1 - shares.real.max())


def lowest_point(steps: Doubles, values: Doubles) -> float:
    """Of the parabola through the least of the values and its two neighbours."""
    best = int(values.argmin())
    if best in (0, len(values) - 1):
        return float(steps[best])
    before, least, after = values[best - 1 : best + 2]
    shift = (before - after) / (2 * ((before - least) + (after - least)))
    return float(steps[best] + shift * (steps[1] - steps[0]))


def _covariance(left: Doubles, right: Doubles) -> Doubles:
    return left @ right.T / max(left.shape[1], 1)


def _ridged_covariance(values: Doubles) -> Doubles:
    covariance = _covariance(values, values)
    return covariance + np.diag(_RIDGE * covariance.diagonal() + NEGLIGIBLE)


def _telling_parts(windows: Sequence[Window], side: int) -> list[Window]:
    """A bounded number of parts, spread over the half in which the pan has most to show."""
    if len(windows) == 1 and windows[0].valid.size <= _MOST_PARTS * side**2:
        return list(windows)
    parts = [
        replace(
            window,
            planes=window.planes[:, rows, cols],
            valid=window.valid[rows, cols],
            origin=(window.origin[0] + rows.start, window.origin[1] + cols.start),
        )
        for window in windows
        for rows, cols in product(*(_equal_spans(size, side) for size in window.valid.shape))
    ]
    parts = [part for part in parts if part.valid.any()] or parts[:1]
    if len(parts) <= _MOST_PARTS:
        return parts
    better = sorted(parts, key=_texture, reverse=True)[: max(len(parts) // 2, _MOST_PARTS)]
    return [better[place * len(better) // _MOST_PARTS] for place in range(_MOST_PARTS)]


def _equal_spans(size: int, side: int) -> list[slice]:
    count = max(round(size / side), 1)
    return [slice(part * size // count, (part + 1) * size // count) for part in range(count)]


def _texture(window: Window) -> float:
    steps = np.abs(np.diff(window.planes[0, ::8], append=window.planes[0, ::8, -1:]))
    return float(np.sqrt(steps * window.valid[::8]).sum())


def _clear_of_nodata(grids: Grids) -> Mask:
    return grids.comparable & (cv2.erode(grids.valid.astype(np.uint8), _CLEARANCE) > 0)


def _clear_of_edges(grids: Grids) -> Mask:
    """Zeros may be fill that no tag declares, whose edge says nothing about the sensors."""
    usable = (grids.valid & grids.bands.any(axis=0)).astype(np.uint8)
    can_spare_rim = min(usable.shape) > 8 * _MARGIN
    return grids.comparable & (cv2.erode(usable, _CLEARANCE, borderValue=(not can_spare_rim,)) > 0)
