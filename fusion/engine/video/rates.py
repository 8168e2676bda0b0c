"""Whether two sensors' motion agrees better once one clip is played at another speed."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fusion._support.arrays import AnyFloats, Floats

_OFFSET_STEP = 0.1
_CONVINCING, _LEAST_GAIN = 0.6, 0.15  # Correlations.


class Bustle(NamedTuple):
    """How much a picture changes, moment by moment. It needs no alignment."""

    times: AnyFloats
    amounts: AnyFloats

    @classmethod
    def of(cls, times: AnyFloats, thumbnails: Iterable[Floats]) -> "Bustle":
        if not len(times):
            return cls(times, times)
        changes = np.abs(np.diff(np.array(list(thumbnails)), axis=0)).mean(axis=(1, 2))
        return cls((times[1:] + times[:-1]) / 2, changes / np.diff(times))

    @classmethod
    def joined(cls, parts: Iterable["Bustle"]) -> "Bustle":
        times, amounts = (np.concatenate(each) for each in zip(*parts, strict=True))
        order = np.argsort(times)
        return cls(times[order], amounts[order])

    def slowed(self, factor: float, start: float) -> "Bustle":
        return self._replace(times=start + factor * self.times)


def agrees_better(
    mended: tuple[Bustle, Bustle], stored: tuple[Bustle, Bustle], reach: float
) -> bool:
    """Each pair is a sample of one sensor, and the other within `reach` seconds of it."""
    return _agreement(*mended, reach) > max(_CONVINCING, _agreement(*stored, reach) + _LEAST_GAIN)


def _agreement(sample: Bustle, other: Bustle, reach: float) -> float:
    best = 0.0
    if not len(other.times):  # Of a clip that was cut after its first frames.
        return best
    for offset in np.arange(-reach, reach + _OFFSET_STEP, _OFFSET_STEP):
        theirs = np.interp(sample.times + offset, *other, left=np.nan, right=np.nan)
        pair = np.stack([sample.amounts, theirs])[:, np.isfinite(theirs)]
        if 2 * pair.shape[1] > len(theirs) and pair.std(axis=1).min() > 0:
            best = max(best, float(np.corrcoef(pair)[0, 1]))
    return best
