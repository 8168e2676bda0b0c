"""Deciding, for a clip as a whole, which frames are fused with which, and what is amiss."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fusion._support.arrays import AnyFloats, Mask
from fusion.quality.health import Doubt
from fusion.scene.scene import Scene
from pipelines.errors import UnfinishedError
from pipelines.formats.clips.index import Excerpt, Index, Integers
from pipelines.scenes.clips.footage import Footage
from pipelines.scenes.clips.segment_track import NO_FRAME, SegmentTrack
from pipelines.scenes.clips.syncing import Sync, find_sync
from pipelines.spec import NO_PARTNER

_MOST_ALONE, _MOST_SECONDS_ALONE = 0.1, 2.0  # Two recorders never start at quite one time.
_LEAST_SECONDS_APART = 0.1


class Remarks(NamedTuple):
    warnings: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    clock_offset: float | None = None
    """By how much the other sensor's clock is ahead, if motion tells."""
    mended: tuple[str, ...] = ()
    """What only the frames showed."""


class FrameRange(NamedTuple):
    """Some of a plan's frames, in a form from which a worker reads them with no index."""

    leading: list[Excerpt]
    others: list[tuple[int, Excerpt]]
    is_matched: Mask
    times: AnyFloats


@dataclass(frozen=True)
class FramePlan:
    """For each frame of the result: its position in the leading clip, and its partner's place."""

    index: Index
    positions: Integers
    track: SegmentTrack
    places: Integers
    remarks: Remarks

    @classmethod
    def of(cls, clips: Footage, scene: Scene | None, fps: float | None) -> "FramePlan":
        index, track, clocks = clips.leading.index, clips.track, clips.options.clocks
        sync = Sync({}, is_at_odds=False)
        if scene:
            sync = find_sync(clips.leading, track, clips.reference.readers[0], scene)
        least = index.interval / 2 if clocks.is_auto else max(clips.tolerance, _LEAST_SECONDS_APART)
        errors = {number: ahead for number, ahead in sync.ahead.items() if abs(ahead) > least}
        offset = round(clocks.ahead + np.median([*sync.ahead.values()]), 2) if sync.ahead else None
        doubts, warnings = [], [w for reader in clips.reference.readers for w in reader.warnings]
        if clocks.is_auto:
            track = track.corrected(errors)
        elif errors:
            warnings.append(f"by their motion, {clips.options.task.roles[0]} is {offset} s ahead")
        if sync.is_at_odds or (errors and not clocks.is_auto):
            doubts.append(Doubt.OUT_OF_SYNC)

        positions = positions_at(index, fps)
        places = track.nearest(index.times[positions], clips.tolerance)
        if alone := int(np.count_nonzero(places == NO_FRAME)):
            for error in clips.unread:
                if isinstance(error, UnfinishedError):
                    raise error
            warnings += [
                f"{alone} {NO_PARTNER}, and were not fused",
                *map(str, clips.unread),
            ]
        is_missed = _is_much(alone / len(places), index.seconds) and not clips.spec.is_spare
        if is_missed or _is_cut_short(clips, track):
            doubts.append(Doubt.INCOMPLETE)
        warnings += _cut_off(clips, track, places)
        return cls(index, positions, track, places, Remarks(tuple(warnings), tuple(doubts), offset))

    def frame_range(self, frames: slice | Integers) -> FrameRange:
        positions, places = self.positions[frames], self.places[frames]
        leading, others = self.index.excerpts(positions), self.track.excerpts(places)
        return FrameRange(
            list(leading), list(others), places != NO_FRAME, self.index.times[positions]
        )


def positions_at(index: Index, fps: float | None) -> Integers:
    """The first frame at or after each tick of that rate. No frame is repeated or retimed."""
    if fps is None or fps * index.interval > 0.99:
        return np.arange(len(index.stamps))
    ticks = np.floor((index.times - index.times[0] + index.interval / 2) * fps - 1e-6)
    return np.unique(ticks, return_index=True)[1]


def _is_much(share: float, seconds: float) -> bool:
    return share > _MOST_ALONE or share * seconds > _MOST_SECONDS_ALONE


def _is_cut_short(clips: Footage, track: SegmentTrack) -> bool:
    """Whether the other clip of a plain pair goes on for long. In a timeline, it is meant to."""
    if clips.spec.is_timeline or not track.segments:
        return False
    times, tolerance = clips.leading.index.times, clips.tolerance
    is_outside = (track.times < times[0] - tolerance) | (track.times > times[-1] + tolerance)
    return _is_much(float(is_outside.mean()), float(np.ptp(track.times)))


def _cut_off(clips: Footage, track: SegmentTrack, places: Integers) -> Iterator[str]:
    used = dict.fromkeys(number for number, _ in track.excerpts(places))
    return filter(None, (clip.loss for clip in (*map(clips.clip, used), clips.leading)))
