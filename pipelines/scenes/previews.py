"""An event's picture and its short clip, cut from the results that show it."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fusion._support.arrays import Bytes
from fusion.engine.tiles import whole
from fusion.engine.video.planes import LEVELS, rescaled
from fusion.sources.ranges import find_range
from pipelines.formats import open_picture
from pipelines.formats.kinds import kind_of
from pipelines.storage import File, Store

_FASTEST_RATE = 15.5
_LONGEST_STILL_SECONDS = 0.5


class Cut(NamedTuple):
    """Of a result, in seconds. A still is shown for so long."""

    key: str
    version: str
    start: float
    end: float


class Preview(NamedTuple):
    cuts: Sequence[Cut]
    peak: Cut
    picture: str
    clip: str
    """Keys, as is `picture`."""

    def publish(self, store: Store) -> None:
        from pipelines.formats.clips import Clip, pictures, previews  # FFmpeg is slow to import.

        [(_, frame)] = _frames(self.peak, store)
        store.publish(self.picture, previews.as_jpeg(pictures.rgb_of(frame)))
        aspect = Clip(_file(self.peak, store)).pixel_aspect if _is_clip(self.peak) else Fraction(1)
        with tempfile.TemporaryDirectory(prefix="nightfuse-") as folder:
            frames = (frame for cut in self.cuts for frame in _frames(cut, store))
            previews.write_preview(frames, aspect, file := Path(folder, "event.mp4"))
            store.publish_file(self.clip, file)


def _frames(cut: Cut, store: Store) -> Iterator[tuple[float, Any]]:
    """Each with the time for which it shows."""
    from pipelines.formats.clips import Clip, pictures

    if not _is_clip(cut):
        seconds = min(cut.end or math.inf, _LONGEST_STILL_SECONDS)  # Stills may share their time.
        yield seconds, pictures.frame_of(_in_bytes(_file(cut, store)))
        return
    clip = Clip(_file(cut, store))
    times, interval = clip.index.times, clip.index.interval
    first = min(int(times.searchsorted(cut.start - interval / 2)), len(times) - 1)
    last = max(int(times.searchsorted(cut.end + interval / 2)) - 1, first)
    step = math.ceil(1 / interval / _FASTEST_RATE)
    yield from ((step * interval, own) for own in clip.frames_at(range(first, last + 1, step)))


def _in_bytes(file: File) -> Bytes:
    source = open_picture(file).pages[0]
    values = source.read(whole(source.shape)).values[..., : 3 if source.bands >= 3 else 1]
    unit = LEVELS if source.dtype == np.uint8 else find_range([source])
    return np.atleast_3d(rescaled(np.ascontiguousarray(values), unit, LEVELS))


def _file(cut: Cut, store: Store) -> File:
    return File.at(store, cut.key)._replace(version=cut.version)


def _is_clip(cut: Cut) -> bool:
    return kind_of(cut.key).media == "clips"
