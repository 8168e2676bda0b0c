"""A clip's header, and its frames by their positions."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from fractions import Fraction
from functools import cached_property
from itertools import chain, islice
from typing import Any

import av
import numpy as np

from fusion.errors import InputError
from pipelines.errors import blaming
from pipelines.formats.clips.index import MAX_CLIP_FRAMES, UNKNOWN, Excerpt, Index, Mark
from pipelines.storage import File
from pipelines.times import as_datetime, as_seconds, parse_time

MAX_FRAME_PIXELS = 8192 * 4320

# Playlists and the like would send FFmpeg to other files and hosts. It is given no protocol either.
_NAME_OTHER_FILES = {"concat", "dash", "hls", "image2", "imf", "lavfi", "rtp", "rtsp", "sap", "sdp"}
_OPEN_OPTIONS = {
    "format_whitelist": ",".join(sorted(av.formats_available - _NAME_OTHER_FILES)),
    "protocol_whitelist": "none",
}
_START_AT_ZERO = ("mov", "matroska")
_YEAR_2004 = 1_072_915_200  # A clock that says less was never set.
_SEEKS = (0, 1, 5, 30)  # Seconds before the mark. A container without an index may seek past it.
_TS_PACKET_BYTES = (188, 192, 204)
_DURATION_SLACK = Fraction(1, 4)


class Clip:
    """The first video stream of a file."""

    def __init__(self, file: File) -> None:
        self.file = file
        self.damaged: set[int] = set()
        """The positions of the frames that were asked for, and were lost or spoilt."""
        with self.opened() as (container, stream):
            if stream.width * stream.height > MAX_FRAME_PIXELS:
                raise InputError(f"{stream.width}x{stream.height} is over the limit of 8192x4320")
            if stream.frames > MAX_CLIP_FRAMES:
                raise InputError(
                    f"{stream.frames:,} frames are over the limit of {MAX_CLIP_FRAMES:,}"
                )
            self.rate: Fraction = _rate_of(stream)
            self.pixel_aspect: Fraction = stream.sample_aspect_ratio or Fraction(1)
            self.creation_time: str | None = container.metadata.get("creation_time")
            self.created = _created(self.creation_time, container.start_time)
            """When it began, by its container."""
            self.stated_seconds = (container.duration or 0) / av.time_base
            self.is_open_ended = "matroska" in container.format.name and not container.duration
            """Whether its writer has not closed it."""
            is_packed = container.format.name == "mpegts"
            self._is_torn = is_packed and all(file.size % size for size in _TS_PACKET_BYTES)

    @cached_property
    def index(self) -> Index:
        return self._scan[0]

    def slow_down(self, factor: float) -> None:
        """For a camera that delivered fewer frames a second than it stamped."""
        if factor != 1:
            self.index = self.index.slowed(factor)

    @property
    def loss(self) -> str | None:
        """A warning, if the file shows that it was cut off."""
        if seconds := self._scan[1]:
            return f"{self.file}: it is cut off, and its last {seconds:.1f} s are lost"
        return f"{self.file}: it is cut off" if self._is_torn else None

    def frames_at(self, positions: Iterable[int], *, rough: bool = False) -> Iterator[Any]:
        return self.frames(self.index.excerpts(np.fromiter(positions, np.int64)), rough=rough)

    def frames(self, excerpts: Iterable[Excerpt], *, rough: bool = False) -> Iterator[Any]:
        """A frame that is lost gives way to the one before it. `rough` ones decode faster."""
        for excerpt in excerpts:
            decoded = self._decode(excerpt, rough)
            held, ahead = None, next(decoded, None)
            for position in excerpt.wanted.tolist():
                while ahead and ahead[0] <= position:
                    held, ahead = ahead, next(decoded, None)
                if not (nearest := held or ahead):
                    with blaming(str(self.file)):
                        raise InputError(f"nothing can be decoded at its frame {position + 1}")
                if nearest[0] != position or nearest[1].is_corrupt:
                    self.damaged.add(position)
                yield nearest[1]

    @contextmanager
    def opened(self) -> Iterator[tuple[Any, Any]]:
        with self.file.open() as file, blaming(str(self.file)):
            try:
                with av.open(
                    file, "r", container_options=_OPEN_OPTIONS, metadata_errors="replace"
                ) as container:
                    if not (container.streams.video and container.streams.video[0].codec_context):
                        raise InputError("it has no video stream that FFmpeg can decode")
                    container.streams.video[0].thread_count = 1
                    yield container, container.streams.video[0]
            finally:
                if file.failure:
                    raise file.failure

    @cached_property
    def _scan(self) -> tuple[Index, float]:
        """With how much sooner it ends than it says."""
        with self.opened() as (container, stream):
            first, last, has_zero = None, 0, container.format.name.startswith(_START_AT_ZERO)

            def of_the_picture() -> Iterator[Any]:
                nonlocal first, last
                for packet in packets_of(container):
                    if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                        first = stamp * packet.time_base if first is None else first
                        last = max(last, (stamp + (packet.duration or 0)) * packet.time_base)
                    if packet.stream is stream:
                        yield packet

            index = Index.of(of_the_picture(), stream, self.rate, has_zero=has_zero)
            # Other formats state no length: FFmpeg works it out from what is there.
            is_stated = has_zero or container.format.name == "avi"
            lost = self.stated_seconds - float(last - (0 if has_zero else first or 0))
            return index, lost if is_stated and lost > max(_DURATION_SLACK, 3 / self.rate) else 0

    def _decode(self, excerpt: Excerpt, rough: bool) -> Iterator[tuple[int, Any]]:
        """Each frame that comes out, with its position."""
        for lead in (*_SEEKS, None) if excerpt.first else (None,):
            with self.opened() as (container, stream):
                if rough:
                    stream.codec_context.options = {"skip_loop_filter": "all"}
                if packets := _packets_from(container, stream, excerpt, lead):
                    frames = _decoded(islice(packets, len(excerpt.positions)), stream.codec_context)
                    yield from _placed(frames, excerpt)
                    return


def packets_of(container: Any, *streams: Any) -> Iterator[Any]:
    """Up to the end of the file, or to damage that FFmpeg cannot get past."""
    with suppress(av.FFmpegError, IndexError):  # PyAV's, when a new stream turns up.
        yield from filter(lambda packet: packet.size, container.demux(*streams))


def _packets_from(
    container: Any, stream: Any, excerpt: Excerpt, lead: int | None
) -> Iterator[Any] | None:
    """From the excerpt's first on, if a seek finds it. Without a `lead`, by counting up to it."""
    if lead is None:
        return islice(packets_of(container, stream), excerpt.first, None)
    mark = excerpt.mark
    if (stamp := mark.pts if mark.pts != UNKNOWN else mark.dts) == UNKNOWN:
        return None
    try:
        container.seek(stamp - round(lead / stream.time_base), stream=stream)
    except av.FFmpegError:
        return None
    packets = packets_of(container, stream)
    for packet in packets:
        if (found := Mark.of(packet)).matches(mark):
            return chain([packet], packets)
        if found.is_after(mark):
            break
    return None


def _decoded(packets: Iterable[Any], decoder: Any) -> Iterator[Any]:
    """Each frame's `pts` is the count of the packets before its own."""
    for count, packet in enumerate(chain(packets, [None])):
        if packet is not None:
            packet.pts = packet.dts = count
        with suppress(av.InvalidDataError, av.PermissionError):  # The latter is a plain -1.
            yield from decoder.decode(packet)


def _placed(frames: Iterable[Any], excerpt: Excerpt) -> Iterator[tuple[int, Any]]:
    """All that is stored before a key frame is also shown before all that is stored from it on."""
    positions, recounts = excerpt.positions, excerpt.recounts
    position, keys_passed = -1, 0
    for frame in frames:
        if frame.pts is None or not 0 <= frame.pts < len(positions):
            continue
        if recounts is None:
            position = positions[frame.pts]
        elif (passed := np.searchsorted(recounts, frame.pts, "right")) > keys_passed:
            position, keys_passed = positions[recounts[passed - 1]], passed
        else:
            position += 1
        if position >= 0:
            yield int(position), frame


def _rate_of(stream: Any) -> Fraction:
    """A bare stream's average is only FFmpeg's default."""
    rates = stream.average_rate, stream.guessed_rate
    is_bare = stream.start_time is None
    return next(filter(None, rates[::-1] if is_bare else rates), Fraction(25))


def _created(tag: str | None, start_time: int | None) -> datetime | None:
    """In UTC, from a tag; or on the recorder's clock, where time stamps count from 1970."""
    with suppress(ValueError, OverflowError):
        if as_seconds(moment := parse_time(tag or "")) > _YEAR_2004:
            return moment
    seconds = (start_time or 0) / av.time_base
    return as_datetime(seconds) if _YEAR_2004 < seconds < 4 * _YEAR_2004 else None
