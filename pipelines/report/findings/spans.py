"""Stretches of time, in seconds."""

from collections.abc import Iterable, Sequence

Span = tuple[float, float]

_SEAM = 2.0  # The names of segments drop the fractions of their seconds.


def joined(spans: Iterable[Span]) -> list[Span]:
    """In order, and apart."""
    whole: list[Span] = []
    for start, end in sorted(spans):
        if whole and start <= whole[-1][1] + _SEAM:
            whole[-1] = whole[-1][0], max(whole[-1][1], end)
        else:
            whole.append((start, end))
    return whole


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
