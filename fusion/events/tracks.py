"""Joining blobs into tracks, and keeping those that go somewhere.

Digits and leaves change in their place, and rain is somewhere else in each frame. A thing that
moves is there in frame after frame, and its small steps add up.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fusion._support.arrays import AnyFloats, Bytes
from fusion.events.blobs import Blob

_LOST_SECONDS, _PAUSE_SECONDS = 1.3, 2.0
_MOST_UNLIKE, _REGROWN = 0.8, 0.6
_TRAVEL, _TRAVEL_PIXELS = 0.25, (4, 12)  # Of its size, and the bounds of that.
_SMALL_STEP = 1.2
_LEAST_CLARITY_ALONE, _LEAST_SIZE_ALONE = 2.0, 5


class _Evidence(NamedTuple):
    steps: int
    straightness: float
    """The distance from the first to the last, over the sum of their lengths."""
    clarity: float


_EVIDENCE = (
    _Evidence(3, 0.9, 4),
    _Evidence(4, 0.9, 1.6),
    _Evidence(7, 0.65, 1.4),
    _Evidence(14, 0.4, 1.3),
    _Evidence(30, 0.25, 1.3),
    _Evidence(60, 0.15, 1.3),
)
"""Any one is enough. The fewer the steps, the straighter they must be, and the clearer."""


@dataclass(frozen=True)
class Track:
    """Each array has a row for each frame in which the thing was seen."""

    times: AnyFloats
    boxes: AnyFloats
    """x, y, width and height."""
    masses: AnyFloats
    """How much warmth it showed."""
    clarities: AnyFloats
    """How many times the least that counts."""
    stays: bool = False
    """Whether it came to rest in sight."""

    @classmethod
    def of(cls, seen: Sequence[tuple[float, Blob]], *, stays: bool = False) -> "Track":
        rows = ((time, blob.box, blob.mass, blob.clarity) for time, blob in seen)
        times, boxes, masses, clarities = (np.array(own, float) for own in zip(*rows, strict=True))
        return cls(times, boxes, masses, clarities, stays)


def standing_out(time: float, blobs: Sequence[Blob]) -> Iterator[Track]:
    """For frames too far apart to show steps: what is clear enough counts by itself."""
    for blob in blobs:
        if blob.clarity >= _LEAST_CLARITY_ALONE and blob.size >= _LEAST_SIZE_ALONE:
            yield Track.of([(time, blob)])


class _Trail:
    """A track that may yet prove to be one."""

    def __init__(self, time: float, blob: Blob, levels: Bytes) -> None:
        self.seen, self._velocity, self._levels = [(time, blob)], 0j, levels

    def nearest(self, time: float, blobs: Sequence[Blob]) -> Blob | None:
        """To where it is expected, and in its mass."""
        then, last = self.seen[-1]
        expected = last.centre + self._velocity * (time - then)
        sizes = 0.3 + (1 if len(self.seen) > 1 else 3) * min(time - then, 0.4)
        costs = {}
        for blob in blobs:
            miss = abs(blob.centre - expected) / (2 + sizes * (last.size + blob.size) / 2)
            unlike = abs(blob.mass - last.mass) / (blob.mass + last.mass)
            if miss < 1 and unlike < _MOST_UNLIKE:
                costs[blob] = miss + 2 * unlike
        return min(costs, key=costs.__getitem__, default=None)

    def add(self, time: float, blob: Blob, levels: Bytes) -> None:
        then, last = self.seen[-1]
        velocity = (blob.centre - last.centre) / (time - then)
        self._velocity = (self._velocity + velocity) / 2 if len(self.seen) > 1 else velocity
        self._levels = levels
        self.seen.append((time, blob))

    def track(self, levels: Bytes, interval: float) -> Track | None:
        """Without the time for which it stood before and after. `levels` are of a later frame."""
        if not (moved := _time_in_motion(self.seen, interval)):
            return None
        first, last = moved[0] - _PAUSE_SECONDS, moved[1] + _PAUSE_SECONDS
        then, blob = self.seen[-1]
        before, after = (_within(own, blob.box).astype(float) for own in (self._levels, levels))
        stays = then > last or (before - after).sum() < blob.mass / 3
        return Track.of([each for each in self.seen if first <= each[0] <= last], stays=bool(stays))


class Tracker:
    def __init__(self, interval: float) -> None:
        self._interval, self._trails = interval, list[_Trail]()
        self._levels: Bytes

    def see(self, time: float, blobs: Sequence[Blob], levels: Bytes) -> list[Track]:
        """Returns the tracks that have ended."""
        self._levels, free = levels, list(blobs)
        ended = self.end(time)
        for trail in sorted(self._trails, key=lambda trail: -len(trail.seen)):
            if blob := trail.nearest(time, free):
                free.remove(blob)
                trail.add(time, blob, levels)
        self._trails += [_Trail(time, blob, levels) for blob in free]
        return ended

    def end(self, now: float = np.inf) -> list[Track]:
        """One that was only glimpsed is given up sooner."""
        ended = [
            trail
            for trail in self._trails
            if now - trail.seen[-1][0]
            > min(_LOST_SECONDS, (len(trail.seen) + 0.9) * self._interval)
        ]
        self._trails = [trail for trail in self._trails if trail not in ended]
        return list(filter(None, (trail.track(self._levels, self._interval) for trail in ended)))


def _time_in_motion(
    seen: Sequence[tuple[float, Blob]], interval: float
) -> tuple[float, float] | None:
    """From its first step to its last, if in some run of frames it clearly goes somewhere."""
    if len(seen) <= _EVIDENCE[0].steps:
        return None
    times, blobs = np.array([time for time, _ in seen]), [blob for _, blob in seen]
    places = np.array([blob.centre for blob in blobs])
    clarities = np.array([blob.clarity for blob in blobs])
    gone, walked = np.cumsum([0, *_without_jumps(blobs)]), np.cumsum([0, *np.abs(np.diff(places))])
    far = np.clip(_TRAVEL * np.median([blob.size for blob in blobs]), *_TRAVEL_PIXELS)
    goes = np.zeros(len(seen), bool)
    for steps, straightness, clarity in _EVIDENCE:
        took, net, steady, path, clear = (
            np.abs(own[steps:] - own[:-steps])
            for own in (times, places, gone, walked, np.cumsum(clarities > clarity))
        )
        is_seen = (took < 1.3 * steps * interval) & (clear > steps / 2)
        is_onward = np.minimum(net, steady) > np.maximum(far, straightness * path)
        for first in np.flatnonzero(is_seen & is_onward):
            goes[first : first + steps + 1] = True
    if not goes.any():
        return None
    times, places = times[goes], places[goes]
    has_left, is_away = (np.abs(places - end) > far / 3 for end in (places[0], places[-1]))
    return times[has_left.argmax()], times[-1 - is_away[::-1].argmax()]


def _without_jumps(blobs: Sequence[Blob]) -> list[complex]:
    """The steps. A blob's centre also jumps when it gains or loses a part, or is another blob's."""
    steps = [0j if _is_regrown(a, b) else b.centre - a.centre for a, b in pairwise(blobs)]
    near = sliding_window_view(np.pad(steps, 1, "reflect"), 3)
    usual = np.median(near.real, axis=1) + 1j * np.median(near.imag, axis=1)
    return list(np.where(np.abs(steps) < _SMALL_STEP, steps, usual))


def _is_regrown(one: Blob, other: Blob) -> bool:
    """Whether the smaller is much smaller, and lies within the larger."""
    small, large = sorted(
        (np.array(blob.box) for blob in (one, other)), key=lambda box: box[2] * box[3]
    )
    is_within = (small[:2] >= large[:2]) & (small[:2] + small[2:] <= large[:2] + large[2:])
    return bool(is_within.all() and small[2:].prod() < _REGROWN * large[2:].prod())


def _within(plane: Bytes, box: tuple[int, int, int, int]) -> Bytes:
    x, y, width, height = box
    return plane[y : y + height, x : x + width]
