"""Reading a clip's frames by their time stamps."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import cached_property
from typing import Any

import av
import numpy as np

from fusion.errors import InputError
from fusion.sources import Image
from pipelines.errors import blaming
from pipelines.storage import File

MAX_CLIP_FRAMES = 5_000_000
MAX_FRAME_PIXELS = 8192 * 4320
_DURATION_SLACK = Fraction(1, 4)  # Seconds.
# Playlists and the like, which send FFmpeg to other files and hosts, are not among these.
_OPEN_OPTIONS = {"format_whitelist": "mov,matroska,avi,mpegts", "protocol_whitelist": "none"}


class Clip:
    """The first video stream of a file. Time stamps are whole numbers of `time_base` seconds."""

    def __init__(self, file: File) -> None:
        self.file = file
        with self._opened() as (_, stream):
            self.time_base: Fraction = stream.time_base
            self.rate: Fraction = stream.average_rate or stream.guessed_rate or Fraction(25)
            if stream.width * stream.height > MAX_FRAME_PIXELS:
                raise InputError(f"{stream.width}x{stream.height} is over the limit of 8192x4320")
            if stream.frames > MAX_CLIP_FRAMES:
                raise InputError(
                    f"{stream.frames:,} frames are over the limit of {MAX_CLIP_FRAMES:,}"
                )

    @cached_property
    def stamps(self) -> list[int]:
        """Of every frame, in order. Finding them decodes nothing."""
        stamps, end = set(), Fraction(0)
        with self._opened() as (container, stream):
            for packet in filter(lambda packet: packet.size, container.demux()):
                stamp = packet.dts if packet.pts is None else packet.pts
                if stamp is not None:
                    end = max(end, (stamp + (packet.duration or 0)) * packet.time_base)
                if packet.stream is not stream or packet.is_discard:
                    continue
                if packet.is_corrupt or stamp is None:
                    raise InputError("the clip is damaged, or its frames have no time stamps")
                stamps.add(stamp)
                if len(stamps) > MAX_CLIP_FRAMES:
                    raise InputError(f"it is over the limit of {MAX_CLIP_FRAMES:,} frames")
            stated = (container.duration or 0) / av.time_base
            if not stamps or end < stated - max(_DURATION_SLACK, 3 / self.rate):
                raise InputError(
                    f"the clip is truncated: it ends at {float(end):.1f} of {stated:.1f} s"
                )
        return sorted(stamps)

    def frames(self, stamps: Sequence[int]) -> Iterator[Image]:
        """The upright picture at each time stamp. They are in order, and may repeat."""
        if not stamps:
            return
        with self._opened() as (container, stream):
            decoded = self._decode_from(container, stream, stamps[0])
            frame, picture = next(decoded, None), None
            for stamp in stamps:
                while frame is not None and frame.pts < stamp:
                    frame, picture = next(decoded, None), None
                if frame is None or frame.is_corrupt:
                    raise InputError(
                        f"the clip is damaged at {float(stamp * self.time_base):.2f} s"
                    )
                picture = picture_of(frame) if picture is None else picture
                yield picture

    def _decode_from(self, container: Any, stream: Any, stamp: int) -> Iterator[Any]:
        """A container without an index may seek past the mark, so back off until it has not."""
        start, lead = stream.start_time or 0, 0
        while True:
            container.seek(max(stamp - lead, min(start, 0)), stream=stream)
            decoded = (frame for frame in container.decode(stream) if frame.pts is not None)
            first = next(decoded, None)
            if (first is not None and first.pts <= stamp) or stamp - lead <= min(start, 0):
                break
            lead = 4 * lead + round(1 / self.time_base)
        if first is not None:
            yield first
            yield from decoded

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        with self.file.open() as file, blaming(str(self.file)):
            try:
                with av.open(file, "r", container_options=_OPEN_OPTIONS) as container:
                    if not container.streams.video:
                        raise InputError("it has no video stream")
                    container.streams.video[0].thread_count = 1
                    yield container, container.streams.video[0]
            finally:
                if file.failure:
                    raise file.failure


def picture_of(frame: Any) -> Image:
    colours = [part for part in frame.format.components if not part.is_alpha]
    is_deep = colours[0].bits > 8
    if len(colours) == 1 and not frame.format.has_palette:
        pixels = frame.to_ndarray(format="gray16le" if is_deep else "gray")
    else:
        pixels = frame.to_ndarray(format="rgb48le" if is_deep else "rgb24")
    return np.rot90(pixels, round(frame.rotation / 90))
