"""A camera's survey holds only for similar light: noon's would turn a night black."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fusion._support.arrays import AnyFloats
from fusion._support.stored_names import stored_as
from fusion.method import Window

Surveyor = Callable[[Sequence[Window]], AnyFloats]

_SAME_LIGHT, _OTHER_LIGHT = 0.08, 0.2


@stored_as("aaf")  # The first network to store one.
class Pooled(NamedTuple):
    """What a network gathers from a whole scene."""

    values: AnyFloats
    levels: AnyFloats
    """The mean of each source, for which those values hold."""

    @classmethod
    def of(cls, windows: Sequence[Window], surveyor: Surveyor) -> "Pooled":
        return cls(surveyor(windows), _mean_levels(windows))

    def following(self, windows: Sequence[Window], surveyor: Surveyor) -> "Pooled":
        """Fade to the scene's own values as its light departs from the surveyed one's."""
        levels = _mean_levels(windows)
        change = np.abs(levels - self.levels).sum()
        if change <= _SAME_LIGHT:
            return self
        kept = np.float32(np.interp(change, [_SAME_LIGHT, _OTHER_LIGHT], [1, 0]))
        return Pooled(kept * self.values + (1 - kept) * surveyor(windows), levels)


def _mean_levels(windows: Sequence[Window]) -> AnyFloats:
    totals = np.sum([w.planes.sum((1, 2), float, where=w.valid) for w in windows], axis=0)
    return totals / max(sum(np.count_nonzero(window.valid) for window in windows), 1)
