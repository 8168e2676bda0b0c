"""Which frames a clip has, and when. Finding out decodes nothing.

A *number* counts packets as they are stored, and a *position* counts frames as they are shown.
Time stamps only label positions, since recorders leave them out, repeat them and restart them.
"""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion._support.arrays import AnyFloats
from fusion.errors import InputError

MAX_CLIP_FRAMES = 5_000_000
UNKNOWN = -(2**63)

Integers = NDArray[np.int64]

_PTS, _DTS, _BYTE, _SIZE, _IS_KEY, _IS_HIDDEN = range(6)
_LONGEST_REORDERING_SECONDS = 1
_FINE_TIME_BASE = Fraction(1, 90_000)


class Mark(NamedTuple):
    """What a packet is known by after a seek. Any but its size may be `UNKNOWN`."""

    pts: int
    dts: int
    byte: int
    size: int

    @classmethod
    def of(cls, packet: Any) -> "Mark":
        places = (packet.pts, packet.dts, packet.pos)
        return cls(*(UNKNOWN if place is None else place for place in places), packet.size)  # type: ignore[call-arg]

    def matches(self, other: "Mark") -> bool:
        same_byte = self.byte == other.byte != UNKNOWN
        same_time = self.pts == other.pts != UNKNOWN and UNKNOWN in (self.byte, other.byte)
        return self.size == other.size and (same_byte or same_time)

    def is_after(self, other: "Mark") -> bool:
        if UNKNOWN not in (self.byte, other.byte):
            return self.byte > other.byte
        return UNKNOWN not in (self.dts, other.dts) and self.dts > other.dts


class Excerpt(NamedTuple):
    """All of an index that it takes to decode some frames, so that it can travel to a worker."""

    wanted: Integers
    """Positions, in order. They may repeat."""
    first: int
    """The number of the key frame to start from."""
    mark: Mark
    positions: Integers
    """Of that packet and those after it; negative for one that is not shown."""
    recounts: Integers | None
    """If positions must be counted as frames come out: where among these packets the keys are."""


@dataclass(frozen=True)
class Index:
    time_base: Fraction
    origin: int
    """The stored time stamp that counts as 0."""
    stamps: Integers
    """By position: rising whole numbers of `time_base` seconds."""
    end: int
    """When the last frame ends."""
    sizes: Integers
    """By position, in bytes."""
    _positions: Integers
    _keys: Integers
    _marks: Integers
    _is_counted: bool

    @classmethod
    def of(cls, packets: Iterable[Any], stream: Any, rate: Fraction, *, has_zero: bool) -> "Index":
        """A container that `has_zero` may start its first frame a little later than that."""
        table, time_base = _tabulated(packets), stream.time_base
        keys = np.flatnonzero(table[:, _IS_KEY]) if table[:, _IS_KEY].any() else np.array([0])
        is_counted = stream.codec_context.has_b_frames and not _tells_order(table, stream)
        has_only_dts = is_counted and stream.container.format.name == "avi"
        column = _PTS if (table[:, _PTS] != UNKNOWN).all() and not has_only_dts else _DTS
        stamps = _mended(table[:, column], float(1 / (rate * time_base)), float(1 / time_base))
        if has_only_dts:
            stamps = _as_shown(stamps, stream.codec_context.reorder_depth)
        # A recorder may cut between key frames, and what comes before the first cannot be decoded.
        is_shown = (table[:, _IS_HIDDEN] == 0) & (np.arange(len(table)) >= keys[0])
        if not is_counted:
            is_shown &= stamps >= stamps[keys[0]]
        if not (shown := np.flatnonzero(is_shown)).size:
            raise InputError("it has no frame that can be shown")
        order = shown if is_counted else shown[np.argsort(stamps[shown], kind="stable")]
        positions = np.full(len(table), -1)
        positions[order] = steps = np.arange(len(order))

        origin = int(stamps[table[:, _IS_HIDDEN] == 0].min())
        is_only_reordered = table[0, _DTS] == 0  # As in a fragmented MP4, which has no edit list.
        if has_zero and 0 <= origin * time_base < 1 and not is_only_reordered:
            origin = 0
        rising = np.maximum.accumulate(np.sort(stamps[shown]) - origin - steps) + steps
        last = np.median(np.diff(rising[-9:])) if len(rising) > 1 else 1 / (rate * time_base)
        end, sizes = int(rising[-1]) + max(round(last), 1), table[order, _SIZE]
        marks = table[keys, : len(Mark._fields)]
        return cls(time_base, origin, rising, end, sizes, positions, keys, marks, bool(is_counted))

    def slowed(self, factor: float) -> "Index":
        scale = float(self.time_base / _FINE_TIME_BASE)
        stamps = np.rint(self.stamps * scale * factor).astype(np.int64)
        origin, end = round(self.origin * scale), round(self.end * scale * factor)
        return replace(self, time_base=_FINE_TIME_BASE, origin=origin, stamps=stamps, end=end)

    @cached_property
    def times(self) -> AnyFloats:
        return self.stamps * float(self.time_base)

    @property
    def seconds(self) -> float:
        return float(self.end * self.time_base)

    @cached_property
    def interval(self) -> float:
        """The usual time between frames."""
        return float(np.median(np.diff(self.stamps, append=self.end)) * self.time_base)

    @cached_property
    def key_positions(self) -> Integers:
        return np.maximum.accumulate(self._positions[self._keys])

    def excerpts(self, wanted: Integers) -> Iterator[Excerpt]:
        """One for each run of the positions that is quicker to decode through than to seek in."""
        keys = np.maximum(np.searchsorted(self.key_positions, wanted, "right") - 1, 0)
        cuts = np.flatnonzero(np.diff(keys) > 2) + 1
        for own, own_keys in zip(np.split(wanted, cuts), np.split(keys, cuts), strict=True):
            if own.size:
                yield self._excerpt(own, own_keys[0], own_keys[-1])

    def _excerpt(self, wanted: Integers, first_key: int, last_key: int) -> Excerpt:
        # Frames that lead a key frame need the one before it, and a count would miss them.
        first_key = max(first_key - self._is_counted, 0)
        first = int(self._keys[first_key])
        stop = self._keys[last_key + 2] if last_key + 2 < len(self._keys) else None
        recounts = self._keys[first_key : last_key + 2] - first if self._is_counted else None
        mark = Mark(*self._marks[first_key].tolist())
        return Excerpt(wanted, first, mark, self._positions[first:stop], recounts)


def _tabulated(packets: Iterable[Any]) -> Integers:
    values = array("q")
    for count, packet in enumerate(packets, 1):
        values.extend((*Mark.of(packet), packet.is_keyframe, packet.is_discard))
        if count > MAX_CLIP_FRAMES:
            raise InputError(f"it is over the limit of {MAX_CLIP_FRAMES:,} frames")
    if not values:
        raise InputError("it has no frames")
    return np.frombuffer(values, np.int64).reshape(-1, _IS_HIDDEN + 1)


def _tells_order(table: Integers, stream: Any) -> bool:
    """AVI and bare streams store no time of showing, and FFmpeg's guess at it may be wrong."""
    pts = table[:, _PTS]
    is_stored = stream.container.format.name != "avi" and (pts != UNKNOWN).all()
    is_plain = stream.container.format.name.startswith(("mov", "matroska", "mpegts"))
    return bool(is_stored and (is_plain or (np.diff(pts) < 0).any()) and len(set(pts)) == len(pts))


def _as_shown(decoded_at: Integers, delay: int) -> Integers:
    """A decoder gives each frame `delay` packets late, so a pause is stored that much later."""
    if len(decoded_at) < delay + 2:
        return decoded_at
    steps = np.diff(decoded_at[delay:])
    steps = np.r_[0, steps, [round(np.median(steps[-9:]))] * delay]
    return decoded_at[0] + np.cumsum(steps, dtype=np.int64)


def _mended(stored: Integers, interval: float, second: float) -> Integers:
    """A time stamp for each packet, with none missing, and no jump back."""
    if not (known := np.flatnonzero(stored != UNKNOWN)).size:
        return np.rint(np.arange(len(stored)) * interval).astype(np.int64)
    first, numbers = stored[known[0]], np.arange(len(stored))
    values = (stored[known] - first).astype(float)
    steps = np.diff(values, prepend=0)
    is_jump = steps < -max(_LONGEST_REORDERING_SECONDS * second, 16 * interval)
    values += np.cumsum(np.where(is_jump, interval - steps, 0))
    beyond = numbers - np.clip(numbers, known[0], known[-1])
    return first + np.rint(np.interp(numbers, known, values) + beyond * interval).astype(np.int64)
