"""Putting in order the segments of the hour that a local clock shows twice."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from pipelines.archive.timelines.containers import ClipTimes, Look
from pipelines.archive.timelines.tracks import Segment, out_of_step

_HOUR = 3600
_HOURS_THAT_REPEAT = (23, 0, 1, 2, 3)  # Somewhere on earth.
_CLOSING_SECONDS = 10  # A file is closed a little after its last frame.
_OTHER_CLOCKS = ("created", "written")


class _Setback(NamedTuple):
    named: float
    """The start of a segment of the second pass."""
    clock: str
    ahead: float
    """How far that other clock is ahead of the names, from then on."""

    def precedes(self, segment: Segment, times: ClipTimes | None) -> bool:
        if began := times and getattr(times, self.clock):
            return abs(began - segment.start - self.ahead) < _HOUR / 2
        return segment.start // _HOUR > self.named // _HOUR


def in_true_order(sensors: Sequence[Sequence[Segment]], look: Look) -> Sequence[Sequence[Segment]]:
    """With an hour added to all that was recorded after a clock was set back."""
    found = sorted(each for own in sensors for each in _setbacks(sorted(own), look))
    for setback, earlier in zip(found[::-1], [*found[-2::-1], None], strict=False):
        if not earlier or setback.named - earlier.named > 2 * _HOUR:
            sensors = [list(_shifted(own, setback, look)) for own in sensors]
    return sensors


def _setbacks(segments: Sequence[Segment], look: Look) -> Iterator[_Setback]:
    """Two segments whose names are less than an hour apart, and wrong by an hour in that."""
    odd = (segments[number] for number in out_of_step([each.start for each in segments]))
    at_night = [each for each in odd if each.start // _HOUR % 24 in _HOURS_THAT_REPEAT]
    times = look([each.key for each in at_night]) if len(at_night) > 1 else {}
    for clock in _OTHER_CLOCKS:
        began = {key: at for key, said in times.items() if (at := getattr(said, clock))}
        for neighbours in pairwise(each for each in at_night if each.key in began):
            first, second = sorted(neighbours, key=lambda each: began[each.key])
            passed, named = began[second.key] - began[first.key], second.start - first.start
            # Files that were all copied at once would overlap.
            follows = passed > max(times[first.key].seconds - 1, 0.5) and abs(named) < _HOUR
            if follows and abs(passed - named - _HOUR) < _CLOSING_SECONDS:
                yield _Setback(second.start, clock, began[second.key] - second.start)


def _shifted(segments: Sequence[Segment], setback: _Setback, look: Look) -> Iterator[Segment]:
    times = look([each.key for each in segments if abs(each.start - setback.named) <= _HOUR])
    for each in segments:
        if setback.precedes(each, times.get(each.key)):
            start, end = each.start + _HOUR, each.end and each.end + _HOUR
            yield each._replace(start=start, end=end, shift=each.shift + _HOUR)
        else:
            yield each
