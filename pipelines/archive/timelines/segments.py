"""Cutting scenes from a camera's two timelines: one for each segment of the leading sensor.

A listing seldom tells where a segment ends. So a scene names every segment that may cover it, and
the worker that opens them sees which ones do.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from pipelines.archive.draft import Draft, Origin, Timeline
from pipelines.archive.names.times import filled
from pipelines.config.video import Clocks
from pipelines.words import without_extension

LONGEST_SEGMENT_SECONDS = 6 * 3600
_UNUSUALLY_LONG = 1.5
_LEAST_COVERED = 0.1  # Clocks that differ make a segment overlap its partner's neighbours a little.


ContainerTimes = Callable[[Sequence[str]], Mapping[str, tuple[float, float]]]
"""From keys, to the start and the end of each of those clips whose container tells them."""


class Timing(NamedTuple):
    """What pairing may ask about the times of clips."""

    clocks_of: Callable[[str, Origin], Clocks] = lambda *_: Clocks()
    """Those of the camera that took a scene of this name and origin."""
    in_containers: ContainerTimes | None = None


BY_PATHS = Timing()


class Segment(NamedTuple):
    start: float
    key: str
    end: float | None
    fills: tuple[str, ...]
    """What its path has where the name of its recording has holes."""


class Recording(NamedTuple):
    """The segments of a camera's sensors, in the order of the roles."""

    name: str
    """With a hole wherever the names of its scenes differ."""
    others: Sequence[Segment]
    leading: Sequence[Segment]
    named_camera: str | None = None
    is_fixed: bool = True
    """Whether its name shows that all of it is of one view."""


class _Track:
    """One sensor's segments in order, with their times by the leading sensor's clock."""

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

    def between(self, first: float, last: float) -> range:
        """The segments that may hold frames of that time."""
        earliest = max(bisect_right(self.starts, first) - 1, 0)
        earliest += self.latest_ends[earliest] <= first
        return range(earliest, bisect_left(self.starts, last))

    def likely_cover(self, first: float, last: float) -> float:
        spans = ((self.starts[n], self.likely_ends[n]) for n in self.between(first, last))
        return sum(max(min(end, last) - max(start, first), 0) for start, end in spans)


def cut_scenes(recording: Recording, timing: Timing, draft: Draft) -> bool:
    """Make its scenes, unless its camera's clocks are to be ignored.

    A segment of the other sensor that no leading one covers is a scene too, named as it is.
    """
    origin = Origin(
        None, recording.named_camera, None, recording.name if recording.is_fixed else None
    )
    clocks = timing.clocks_of(filled(recording.name, recording.leading[0].fills), origin)
    if not clocks.are_read:
        return False
    others, leading = _Track(recording.others, clocks.ahead), _Track(recording.leading)

    def add(name: str, segment: Segment, files: list[list[str]], timeline: Timeline) -> None:
        if draft.add_roles(name, files):
            draft.origins[name] = origin._replace(time=segment.start, timeline=timeline)

    for segment, end in zip(leading.segments, leading.latest_ends, strict=True):
        near = others.between(segment.start - clocks.reach, end + clocks.reach)
        partners = others.segments[near.start : near.stop]
        timeline = Timeline(
            tuple(round(partner.start - segment.start, 3) for partner in partners),
            is_latest=segment is leading.segments[-1],
            has_latest_other=near.stop == len(others.segments),
        )
        name = filled(recording.name, segment.fills)
        add(name, segment, [[partner.key for partner in partners], [segment.key]], timeline)

    for segment, start, end in zip(others.segments, others.starts, others.likely_ends, strict=True):
        is_last = segment is others.segments[-1]
        # The last of a night is often short, and then a little cover may be all that it needs.
        is_long = segment.end is not None or bool(others.likely_cover(end, end + 1))
        if leading.likely_cover(start, end) <= is_long * _LEAST_COVERED * (end - start):
            timeline = Timeline((), is_latest=is_last)
            add(without_extension(segment.key), segment, [[segment.key], []], timeline)
    return True
