"""Stretches of time, in seconds."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

Span = tuple[float, float]

_SEAM = 2.0  # The names of segments drop the fractions of their seconds.


def joined(spans: ArrayLike) -> list[Span]:
    """In order, and apart."""
    if not (pairs := np.reshape(spans, (-1, 2))).size:
        return []
    starts, ends = pairs[pairs[:, 0].argsort()].T
    ends = np.maximum.accumulate(ends)
    is_gap = starts[1:] > ends[:-1] + _SEAM
    starts, ends = starts[np.r_[True, is_gap]], ends[np.r_[is_gap, True]]
    return list(zip(starts.tolist(), ends.tolist(), strict=True))


def without(spans: Sequence[Span], holes: Sequence[Span]) -> list[Span]:
    """Both must be in order and apart, and each hole must lie within a span."""
    left, waiting = [], list(holes[::-1])
    for start, end in spans:
        while waiting and waiting[-1][0] <= end:
            hole = waiting.pop()
            left.append((start, hole[0]))
            start = hole[1]
        left.append((start, end))
    return [(start, end) for start, end in left if end - start > 0.01]


def length_of(spans: Iterable[Span]) -> float:
    return sum(end - start for start, end in spans)
