"""Writing H.264 in groups of frames that each stand alone.

A group always holds the same frames of its clip, so the file is the same however the groups were
shared among workers.
"""

import io
import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import av
import numpy as np

from pipelines.formats.clips.index import Index, Integers
from pipelines.formats.clips.pictures import Look, Planes, coded_frame

PRESET = "veryfast"

# One quantiser for every frame: rate control would make a still background pulse.
_FIXED, _FIXED_GROUP_FRAMES = "qp={}:ipratio=1", 32
# Beyond the greatest quantiser a picture falls apart, which is worse than a file over its budget.
_BY_QUALITY = "crf=21:qpmax=45:keyint=infinite:stitchable=1"
_ALWAYS = "bframes=0:scenecut=0:threads=1"
_GROUP_STEP, _GROUP_FRAMES = 64, (128, 512)
_MOST_TIMES_SOURCE, _MARGIN = 2, 0.9
_HEADER_BYTES = 4096
_KEY_SHARES = 0.3, 0.8
_BUFFER_AT_START = 0.9


class Coding(NamedTuple):
    """How a result's frames are grouped, and x264's settings for each group."""

    frames: int
    settings: Sequence[str]
    rate: Fraction

    @classmethod
    def of(
        cls, index: Index, positions: Integers, quantiser: int | str, share: float = 1
    ) -> "Coding":
        """For these frames of a source. A quantiser of 0 is lossless; a word asks for a budget.

        Excerpts cover only a `share` of the source's time.
        """
        seconds = share * (index.seconds - index.times[0])
        rate = Fraction(len(positions) / seconds).limit_denominator(1001)
        if isinstance(quantiser, int):
            count = math.ceil(len(positions) / _FIXED_GROUP_FRAMES)
            return cls(_FIXED_GROUP_FRAMES, [f"{_FIXED.format(quantiser)}:{_ALWAYS}"] * count, rate)
        # Key frames take most of a quiet scene's bytes, so they are no more frequent than its own.
        between_keys = len(positions) / len(index.key_positions)
        frames = int(np.clip(_GROUP_STEP * math.ceil(between_keys / _GROUP_STEP), *_GROUP_FRAMES))
        firsts = np.arange(0, len(positions), frames)
        counts, others = np.diff(firsts, append=len(positions)), index.sizes.astype(float)
        key = float(np.median(others[index.key_positions]))
        others[index.key_positions] = np.median(others)
        needs = key + np.add.reduceat(others, positions[firsts])
        budgets = needs * (_MARGIN * _MOST_TIMES_SOURCE * index.sizes.sum() / needs.sum())
        each = zip(budgets, key / needs, counts / float(rate), strict=True)
        return cls(frames, [_within_budget(*group) for group in each], rate)

    def part(self, frames: slice) -> "Coding":
        groups = slice(frames.start // self.frames, frames.stop // self.frames)
        return self._replace(settings=self.settings[groups])

    @staticmethod
    def most_bytes(source_bytes: int) -> int:
        return _MOST_TIMES_SOURCE * source_bytes + _HEADER_BYTES


def _within_budget(size: float, key_share: float, seconds: float) -> str:
    """A decoder's buffer that starts with the key frame's share, and gets the rest in time."""
    kilobits = min(size * 8 / 1000, 10**6 * seconds)
    at_once = kilobits * float(np.clip(key_share, *_KEY_SHARES))
    buffer, rate = at_once / _BUFFER_AT_START, (kilobits - at_once) / seconds
    limits = f"vbv-bufsize={int(np.clip(buffer, 1, 2e6))}:vbv-maxrate={max(int(rate), 1)}"
    return f"{_BY_QUALITY}:{limits}:vbv-init={_BUFFER_AT_START}:{_ALWAYS}"


def encode_group(pictures: Iterable[Planes], look: Look, rate: Fraction, settings: str) -> bytes:
    """An MP4, whose frames are `rate` apart until groups are joined."""
    file, options = io.BytesIO(), {"preset": PRESET, "x264-params": settings}
    with av.open(file, "w", format="mp4") as container:
        stream: Any = container.add_stream("libx264", rate, options)
        (stream.height, stream.width), stream.pix_fmt = look.shape, look.pix_fmt
        for tag in ("colorspace", "color_range", "color_primaries", "color_trc"):
            if (value := getattr(look, tag)) is not None:
                setattr(stream.codec_context, tag, value)
        if look.pixel_aspect != 1:
            stream.codec_context.sample_aspect_ratio = look.pixel_aspect
        for number, planes in enumerate(pictures):
            frame = coded_frame(planes, look)
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()


def decode_group(group: bytes, numbers: Sequence[int]) -> Iterator[Any]:
    """The frames with these rising numbers."""
    with av.open(io.BytesIO(group), "r", format="mp4") as container:
        container.streams.video[0].thread_count = 1
        frames = zip(range(max(numbers, default=-1) + 1), container.decode(video=0), strict=False)
        yield from (frame for number, frame in frames if number in numbers)
