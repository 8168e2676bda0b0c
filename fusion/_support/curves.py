"""Curves of brightness, for NumPy numbers, arrays and tensors alike."""

from typing import Any, NamedTuple

import numpy as np


class Curve(NamedTuple):
    """A line that bends down from `knee` on. It never lies flat, so highlights keep detail."""

    gain: Any = 1.0
    offset: Any = 0.0
    knee: Any = 1.0
    bend: Any = 0.0

    @classmethod
    def ending_at(cls, white: Any, gain: Any, offset: Any, knee: Any) -> "Curve":
        """Bent just enough that 1 becomes no more than `white`."""
        overshoot = (gain + offset - knee).clip(1e-3, None)
        return cls(gain, offset, knee, (1 / (white - knee) - 1 / overshoot).clip(0, None))

    def of(self, values: Any) -> Any:
        line = self.gain * values + self.offset
        beyond = (line - self.knee).clip(0, None)
        return line - beyond + beyond / (1 + self.bend * beyond)

    def for_kernels(self, dtype: np.dtype[Any]) -> "Curve":
        """For floats in [0, 1], or for 8-bit levels."""
        unit = 1 / 255 if dtype == np.uint8 else 1
        return Curve(*map(np.float32, (self.gain * unit, *self[1:])))


def ramp(values: Any, start: Any, end: Any) -> Any:
    """From 0 at `start` smoothly to 1 at `end`."""
    along = ((values - start) / (end - start)).clip(0, 1)
    return along * along * (3 - 2 * along)


def between(first: Any, second: Any, share: Any) -> Any:
    return first + share * (second - first)
