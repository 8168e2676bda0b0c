"""Which pixels a survey pools, on any device."""

import math
from collections.abc import Sequence

import numpy as np

from fusion._support.arrays import AnyFloats
from fusion.method import Window

Context = AnyFloats
"""(merges, stages, width): G(X) of equation 2, for each attention stage."""

_MOST_POOLED_VALUES = 2**24  # In each of five maps: 340 MB, and a megapixel at width 16.


def pooled_rows(windows: Sequence[Window], width: int) -> slice:
    """All rows while their features fit in memory, and otherwise evenly spaced ones."""
    excess = sum(window.valid.size for window in windows) * width / _MOST_POOLED_VALUES
    if excess <= 1:
        return slice(0, None, 1)
    # An odd stride keeps out of step with JPEG blocks and interlacing.
    stride = max(math.ceil(excess), 7) | 1
    return slice(min(stride, len(windows[0].valid)) // 2, None, stride)


def pixel_shares(windows: Sequence[Window], rows: slice) -> AnyFloats:
    """(windows, rows, cols): each feature's share of a mean. They reach a pixel past a window."""
    valid = np.stack([np.pad(window.valid, 1, mode="edge")[rows] for window in windows])
    return valid / np.float32(np.count_nonzero(valid) or 1)
