"""From a thermal camera's frames to tracks, and to the times at which it did not see."""

from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum
from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import AnyFloats, Mask
from fusion.engine.tiles import Shape
from fusion.events.background import BLOCK_SECONDS, BLOCKS_EACH_SIDE, with_backgrounds
from fusion.events.blobs import Finder
from fusion.events.samples import sample_shape
from fusion.events.tracks import Track, Tracker, standing_out
from fusion.sources.source import Image

_RATE = 5
_SPARSE_SECONDS = 0.6  # Between frames. Beyond it, a runner cannot be followed.


class Watched(StrEnum):
    """Whether events could be found in a scene, and else why not."""

    YES = "yes"
    CAMERA_MOVES = "camera-moves"
    NO_THERMAL = "no-thermal"
    ALONE = "alone"
    """A still, with none beside it to compare it with."""


class Watch(NamedTuple):
    tracks: list[Track]
    """In the pixels of the frames, by their first times."""
    seen: AnyFloats
    """The times of the frames in which something could have been found."""
    turning: AnyFloats
    """Those of the frames at which the camera was moving. All others were blank."""
    shape: Shape = (1, 1)
    """Of the first frame. The others were brought to it."""
    interval: float = 1 / _RATE


def moments_to_watch(times: AnyFloats) -> NDArray[np.intp]:
    """Which of a camera's frames are enough: five in a second."""
    return np.unique(np.floor(times * _RATE + 1e-6), return_index=True)[1]


def context_frames(interval: float) -> int:
    """How many frames on either side of one can bear on what is found in it."""
    if interval > _SPARSE_SECONDS:
        return BLOCKS_EACH_SIDE
    return round(BLOCKS_EACH_SIDE * BLOCK_SECONDS / max(interval, 1 / _RATE))


def watch(
    frames: Iterable[tuple[float, Image]], interval: float = 1 / _RATE, ignored: Mask | None = None
) -> Watch:
    """Find what is warm and moves.

    `frames` are rising times in seconds, usually `interval` apart, each with a plane in which
    warmer is brighter. Their gain and their units do not matter. Nothing is looked for in the
    `ignored` pixels. Memory does not grow with their number.
    """
    if (first := next(frames := iter(frames), None)) is None:
        return Watch([], np.empty(0), np.empty(0))
    whole, is_sparse = first[1].shape[:2], interval > _SPARSE_SECONDS
    shape = sample_shape(whole)
    frames = chain([first], frames)
    marked = np.zeros(whole, np.uint8) if ignored is None else ignored.astype(np.uint8)
    hidden = cv2.resize(marked, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0

    tracker = Tracker(max(interval, 1 / _RATE))
    tracks, seen, turning = list[Track](), list[float](), list[float]()
    for block, background in with_backgrounds(frames, hidden, is_sparse=is_sparse, start=first[0]):
        (seen if background else turning).extend(sample.time for sample in block)
        if not background:
            continue
        finder = Finder(background)
        for time, levels in block:
            blobs = finder.blobs(levels, only_solid=is_sparse)
            if is_sparse:
                tracks += standing_out(time, blobs)
            else:
                tracks += tracker.see(time, blobs, levels)
    enlarging = np.tile(np.divide(whole, shape)[::-1], 2)
    tracks = [replace(own, boxes=own.boxes * enlarging) for own in (*tracks, *tracker.end())]
    return Watch(
        sorted(tracks, key=lambda own: own.times[0]),
        np.array(seen),
        np.array(turning),
        whole,
        interval,
    )
