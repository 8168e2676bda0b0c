"""One sensor's segments, joined on the leading clip's axis of time."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fusion._support.arrays import AnyFloats
from pipelines.formats.clips import Clip
from pipelines.formats.clips.index import Excerpt, Integers

NO_FRAME = -1

_ROUNDING_SECONDS = 0.98


class Placed(NamedTuple):
    clip: Clip
    start: float

    @property
    def times(self) -> AnyFloats:
        return self.start + self.clip.index.times

    @property
    def end(self) -> float:
        return self.start + self.clip.index.seconds


class SegmentTrack:
    """Segments go by their numbers among the scene's files. A *place* counts frames across them."""

    def __init__(self, segments: Mapping[int, Placed]) -> None:
        self.segments = segments
        times = [segment.times for segment in segments.values()]
        for number, later in reversed(list(enumerate(times[1:]))):  # The later of two is kept.
            times[number] = times[number][: max(np.searchsorted(times[number], later[0]), 1)]
        self.times: AnyFloats = np.maximum.accumulate(np.concatenate([[], *times]))
        self._firsts = np.cumsum([0, *map(len, times)])
        self.interval = max((own.clip.index.interval for own in segments.values()), default=0.0)

    @classmethod
    def joining(cls, segments: Mapping[int, Placed]) -> "SegmentTrack":
        """Names are rounded to a second, so segments that all but meet are taken to meet."""
        runs = [[number] for number in list(segments)[:1]]
        for (_, earlier), (number, later) in pairwise(segments.items()):
            is_rounded = round(later.start - earlier.start, 3).is_integer()
            if not (is_rounded and abs(later.start - earlier.end) < _ROUNDING_SECONDS):
                runs.append([])
            runs[-1].append(number)
        joined: dict[int, Placed] = {}
        for run in runs:
            named = np.array([segments[number].start for number in run])
            starts = np.cumsum([0, *(segments[number].clip.index.seconds for number in run[:-1])])
            errors = named - starts
            if np.ptp(errors) < 1:  # More is no rounding: the recorder pauses between files.
                named = starts + errors.mean()
            joined |= {n: Placed(segments[n].clip, at) for n, at in zip(run, named, strict=True)}
        return cls(joined)

    def corrected(self, ahead: Mapping[int, float]) -> "SegmentTrack":
        """For segments whose clocks are ahead by so many seconds."""
        return SegmentTrack(
            {n: own._replace(start=own.start - ahead.get(n, 0)) for n, own in self.segments.items()}
        )

    def nearest(self, times: AnyFloats, within: float) -> Integers:
        """The place for each of the times, or `NO_FRAME`."""
        if not self.segments:
            return np.full(len(times), NO_FRAME)
        places = np.searchsorted((self.times[:-1] + self.times[1:]) / 2, times)
        return np.where(np.abs(self.times[places] - times) <= within, places, NO_FRAME)

    def excerpts(self, places: Integers) -> Iterator[tuple[int, Excerpt]]:
        """With their segments' numbers, for places in order."""
        spans = pairwise(self._firsts)
        for (number, segment), (first, stop) in zip(self.segments.items(), spans, strict=True):
            own = places[(first <= places) & (places < stop)] - first
            yield from ((number, excerpt) for excerpt in segment.clip.index.excerpts(own))
