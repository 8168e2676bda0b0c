"""Comparing a scene's clocks with the motion that its sensors see, in a few short stretches."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fusion._support.arrays import AnyFloats, Floats
from fusion.engine.video.planes import plane_of
from fusion.engine.video.sync import Agreement, Motion, MotionGrid
from fusion.scene.scene import Scene
from pipelines.config.video import SEARCHED_SECONDS
from pipelines.formats.clips import Clip
from pipelines.formats.clips.index import Index, Integers
from pipelines.formats.clips.pictures import rough_grey_of
from pipelines.scenes.clips.reading import FrameReader
from pipelines.scenes.clips.segment_track import Placed, SegmentTrack

STRETCH_SECONDS, _STRETCH_OVERLAP = 6.0, 0.2
_MOST_STRETCHES = 12
_FASTEST_RATE = 31


class Sync(NamedTuple):
    ahead: dict[int, float]
    """By segment, in seconds. Empty if the motion does not tell."""
    is_at_odds: bool
    """Whether, even so corrected, things move at other moments in one sensor than in the other."""


def find_sync(leading: Clip, track: SegmentTrack, reader: FrameReader, scene: Scene) -> Sync:
    """Each segment has an offset of its own, since each name is rounded on its own."""
    grid, index = MotionGrid(scene), leading.index
    agreements = {number: Agreement(SEARCHED_SECONDS) for number in track.segments}
    found: dict[int, float] = {}

    @lru_cache(maxsize=32)
    def motion_of(number: int, stretch: int) -> Motion:
        clip, start = track.segments[number]
        positions = _positions(clip.index, stretch)
        frames = clip.frames_at(positions, rough=True)
        pictures = (grid.of_other(plane_of(reader(frame))) for frame in frames)
        return _motion(start + clip.index.times[positions], pictures)

    looked_at = 0
    for stretch in busiest_first(index):
        first = stretch * STRETCH_SECONDS
        ahead = next(iter(found.values()), None)
        # Once one is found, the others differ from it only by their rounding.
        earliest, latest = (
            (-SEARCHED_SECONDS, SEARCHED_SECONDS) if ahead is None else (ahead - 2, ahead + 2)
        )
        near = [
            (number, own)
            for number, segment in track.segments.items()
            if number not in found
            for own in _stretches(segment, first + earliest, first + STRETCH_SECONDS + latest)
        ]
        if not near:
            continue
        if (looked_at := looked_at + 1) > _MOST_STRETCHES:
            break
        if all(motion_of(*each).is_still for each in near):
            continue
        positions = _positions(index, stretch)
        frames = leading.frames_at(positions, rough=True)
        ours = _motion(index.times[positions], map(grid.of_leading, map(rough_grey_of, frames)))
        for number, own in near:
            agreements[number].add(ours, motion_of(number, own))
        found = _agreed(agreements, found)

    nearest = {n: found[min(found, key=lambda sure: abs(sure - n))] for n in agreements if found}
    odds = (own.is_at_odds(nearest.get(n, 0)) for n, own in agreements.items() if n not in found)
    return Sync(nearest, any(odds))


def _agreed(agreements: dict[int, Agreement], found: dict[int, float]) -> dict[int, float]:
    """All the segments together tell the clock's error, and each then tells its name's."""
    common = next(iter(found.values()), None)
    if common is None and (common := Agreement.joined([*agreements.values()]).offset()) is None:
        return {}
    own = {number: each.offset(near=common, within=1.2) for number, each in agreements.items()}
    return {number: offset for number, offset in own.items() if offset is not None} | found


def busiest_first(index: Index) -> list[int]:
    """Motion takes bytes. Key frames take more, and tell nothing."""
    sizes = index.sizes.astype(float)
    if 2 * len(index.key_positions) < len(sizes):
        sizes[index.key_positions] = np.median(sizes)
    totals = np.bincount((index.times // STRETCH_SECONDS).astype(int), sizes)
    return np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)].tolist()


def _stretches(segment: Placed, first: float, last: float) -> range:
    first, last = max(first, segment.start), min(last, segment.end)
    if first >= last:
        return range(0)
    stop = np.ceil((last - segment.start) / STRETCH_SECONDS)
    return range(int((first - segment.start) // STRETCH_SECONDS), int(stop))


def _positions(index: Index, stretch: int) -> Integers:
    first = stretch * STRETCH_SECONDS
    start, stop = index.times.searchsorted([first, first + STRETCH_SECONDS + _STRETCH_OVERLAP])
    return np.arange(start, stop, 1 + int(1 / index.interval / _FASTEST_RATE))


def _motion(times: AnyFloats, thumbnails: Iterable[Floats]) -> Motion:
    if not len(times):
        return Motion(0, np.zeros((0, 0), np.float32))
    return Motion.of(times, np.array(list(thumbnails)))
