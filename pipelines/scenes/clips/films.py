"""The seconds of a scene's clips in which most moves, for aligning its sensors by that."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fusion._support.arrays import AnyFloats
from fusion.engine.video.planes import plane_of, thumbnail, thumbnail_shape
from fusion.scene.registration.clues import Film
from fusion.sources.resampling import Affine
from fusion.sources.source import Image
from pipelines.formats.clips import Clip
from pipelines.formats.clips.pictures import rough_grey_of
from pipelines.scenes.clips.reading import FrameReader
from pipelines.scenes.clips.segment_track import Placed, SegmentTrack
from pipelines.scenes.clips.syncing import STRETCH_SECONDS, busiest_first

_PIXELS = 320 * 200
_FASTEST_RATE = 21
_BEFORE_AND_AFTER = 2.0  # Seconds, in which the background may show behind one who lingers.
_ENDS = 0.1, 99.9  # The percentiles that are black and white, where there are more than 8 bits.


def busiest_films(
    leading: Clip, track: SegmentTrack, reader: FrameReader, reach: float
) -> Iterator[tuple[Film, Film]]:
    """The other sensor's film covers the leading one's, even if its clock is `reach` off."""
    start = busiest_first(leading.index)[0] * STRETCH_SECONDS - _BEFORE_AND_AFTER
    stop = start + STRETCH_SECONDS + 2 * _BEFORE_AND_AFTER
    ours = _film([Placed(leading, 0)], start, stop, rough_grey_of)
    segments = list(track.segments.values())
    theirs = _film(segments, start - reach, stop + reach, lambda frame: plane_of(reader(frame)))
    if ours and theirs:
        yield ours, theirs


def _film(
    segments: list[Placed], start: float, stop: float, read: Callable[[Any], Image]
) -> Film | None:
    times: list[AnyFloats] = []
    small, plane = [], None
    for clip, its_start in segments:
        index = clip.index
        first, last = index.times.searchsorted([start - its_start, stop - its_start])
        positions = np.arange(first, last, 1 + int(1 / index.interval / _FASTEST_RATE))
        times.append(its_start + index.times[positions])
        for frame in clip.frames_at(positions, rough=True) if len(positions) else ():
            plane = read(frame)
            small.append(thumbnail(plane, thumbnail_shape(plane.shape[:2], _PIXELS)))
    if plane is None or len({each.shape for each in small}) > 1:
        return None
    frames = np.array(small)
    black, white = (0, 255) if plane.dtype == np.uint8 else np.percentile(frames[::8], _ENDS)
    frames -= black
    frames /= max(white - black, 1e-6)
    return Film(np.concatenate(times), frames, Affine.stretching(plane.shape[:2], small[0].shape))
