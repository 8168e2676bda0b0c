"""One sensor's segments in order, and what can be told of their ends without opening them."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

import numpy as np

from pipelines.archive.timelines.containers import Look

LONGEST_SEGMENT_SECONDS = 6 * 3600
SLACK_SECONDS = 2
"""Names are rounded, and two sensors never start at quite one time."""

_UNUSUALLY_LONG = 1.5
_UNUSUALLY_SMALL = 0.9


class Segment(NamedTuple):
    start: float
    key: str
    end: float | None
    fills: tuple[str, ...]
    """What its path has where the name of its recording has holes."""
    shift: float = 0
    """What was added to the time in its name, for a clock that is never set back."""
    tag: str = ""
    """What its name has beside the time that may be its own, or else its camera's."""


class Track:
    """Its times are by the leading sensor's clock."""

    def __init__(self, segments: Sequence[Segment], ahead: float = 0) -> None:
        self.segments = sorted(segments)
        self.starts = [segment.start - ahead for segment in self.segments]
        gaps = [later - earlier for earlier, later in pairwise(self.starts)]
        usual = median_low([gap for gap in gaps if gap] or [LONGEST_SEGMENT_SECONDS])
        self.latest_ends: list[float] = []
        self.likely_ends: list[float] = []
        """Where a pause follows, a segment is taken to be of the usual length."""
        for segment, start, gap in zip(self.segments, self.starts, [*gaps, None], strict=True):
            if segment.end is None:
                latest = min(gap or LONGEST_SEGMENT_SECONDS, LONGEST_SEGMENT_SECONDS)
                likely = latest if latest <= _UNUSUALLY_LONG * usual else usual
            else:
                latest = likely = segment.end - segment.start
            self.latest_ends.append(start + latest)
            self.likely_ends.append(start + likely)
        self._measured: set[int] = set()

    def between(self, first: float, last: float) -> range:
        """The segments that may hold frames of that time."""
        earliest = max(bisect_right(self.starts, first) - 1, 0)
        earliest += self.latest_ends[earliest] <= first
        return range(earliest, bisect_left(self.starts, last))

    def has_sure_end(self, number: int) -> bool:
        return self.segments[number].end is not None or number in self._measured

    def measure(self, numbers: Sequence[int], look: Look) -> None:
        """Make the likely ends of those segments sure."""
        unsure = {self.segments[n].key: n for n in numbers if not self.has_sure_end(n)}
        for key, times in look(list(unsure)).items() if unsure else ():
            self.likely_ends[unsure[key]] = self.starts[unsure[key]] + times.seconds
            self._measured.add(unsure[key])

    def measure_the_odd(self, look: Look, size_of: Callable[[str], int]) -> None:
        """Those that may stop before the next begins. If the first does, any may."""
        sizes = np.array([size_of(segment.key) for segment in self.segments])
        is_small = sizes[1:-1] < _UNUSUALLY_SMALL * np.minimum(sizes[:-2], sizes[2:])
        self.measure([*out_of_step(self.starts), *(1 + np.flatnonzero(is_small)).tolist()], look)
        if any(self.likely_ends[0] + SLACK_SECONDS < next for next in self.starts[1:2]):
            self.measure(range(len(self.starts)), look)


def out_of_step(starts: Sequence[float]) -> list[int]:
    """The first and the last, and those around which the usual interval is not kept."""
    changes = np.flatnonzero(np.abs(np.diff(starts, 2)) > SLACK_SECONDS)
    return sorted({0, len(starts) - 1, *(changes[:, None] + (0, 1, 2)).ravel().tolist()})
