"""Looking through a scene's thermal frames for events, in stretches that workers can share."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from fusion._support.arrays import AnyFloats, Mask
from fusion.engine.tiles import Shape
from fusion.errors import InputError
from fusion.events import moments_to_watch
from fusion.scene.scene import Calibration
from fusion.sources.source import Source
from pipelines.config.lookout import Lookout
from pipelines.formats.clips.index import Excerpt, Index, Integers
from pipelines.scenes.clips.footage import Footage
from pipelines.scenes.clips.reading import FrameReader
from pipelines.scenes.clips.segment_track import Placed, SegmentTrack
from pipelines.scenes.sightings import sightings
from pipelines.scenes.watched import Placing, watch_sources, watched_columns

_STRETCH_SECONDS = 300
_LEAD_SECONDS, _SHORTEST_CUT_SECONDS = 1.0, 3.0
_MARGIN, _MARGIN_SECONDS = 1 / 8, (2, 10)


class Stretch(NamedTuple):
    """Some seconds of a result, with the thermal frames in and around them."""

    start: float
    seconds: float
    times: AnyFloats
    excerpts: list[tuple[int, Excerpt]]

    def watch(
        self, clips: Footage, read: FrameReader, calibration: Calibration, result: Shape
    ) -> dict[str, Any]:
        interval = float(np.median(np.diff(self.times))) if len(self.times) > 1 else 0
        found = watch_sources(self._sources(clips, read), interval)
        placing = Placing.of(calibration, found.shape, result)
        columns = watched_columns(found, self.start, self.seconds, placing)
        return columns | {"is_near_something": bool(found.tracks)}

    def _sources(self, clips: Footage, read: FrameReader) -> Iterator[tuple[float, Source]]:
        """What cannot be decoded is unseen. It may lie beyond the scene, and must not fail it."""
        first = 0
        for each in self.excerpts:
            times = self.times[first : (first := first + len(each[1].wanted))]
            with suppress(InputError):
                yield from zip(times, map(read, clips.frames([each])), strict=True)


def stretches_of(clips: Footage, track: SegmentTrack, reach: float = 0) -> list[Stretch]:
    """`track` has the thermal segments, placed by clocks that may be `reach` seconds off."""
    if not clips.has_every_source:
        is_thermal = clips.leading_role == clips.options.task.roles[0]
        track = SegmentTrack({len(clips.files) - 1: Placed(clips.leading, 0)} if is_thermal else {})
    count = math.ceil(clips.leading.index.seconds / _STRETCH_SECONDS)
    seconds, every = clips.leading.index.seconds / count, moments_to_watch(track.times)
    margin, stretches = max(np.clip(_MARGIN * seconds, *_MARGIN_SECONDS), reach), []
    for start in (number * seconds for number in range(count)):
        first, stop = track.times[every].searchsorted([start - margin, start + seconds + margin])
        places = every[first:stop]
        stretches.append(Stretch(start, seconds, track.times[places], list(track.excerpts(places))))
    return stretches


def excerpts_around(columns: dict[str, Any], lookout: Lookout) -> list[list[float]]:
    """The seconds of a scene that `--only-events` fuses."""
    excerpts: list[list[float]] = []
    for seen in sorted(sightings(columns["tracks"], lookout)):
        start = max(seen.first.time - _LEAD_SECONDS, 0)
        end = min(seen.last.time + _LEAD_SECONDS, columns["duration"])
        if excerpts and start <= excerpts[-1][1] + _SHORTEST_CUT_SECONDS:
            start, end = excerpts[-1][0], max(excerpts.pop()[1], end)
        excerpts.append([round(start, 3), round(end, 3)])
    return excerpts


def are_within(index: Index, positions: Integers, excerpts: list[list[float]]) -> Mask:
    """Which of the frames are fused. The first always is, so that each scene has a result."""
    times, is_kept = index.times[positions], np.arange(len(positions)) == 0
    for start, end in excerpts:
        is_kept |= (start <= times) & (times <= end)
    return is_kept
