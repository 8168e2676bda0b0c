"""Writing H.264 in groups of frames that each stand alone, and joining them without encoding again.

A group always holds the same frames of its clip, so the file is the same however the groups were
shared among workers.
"""

import io
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from fusion.sources import Image
from pipelines.formats.clips import picture_of

GROUP_FRAMES = 32
# One quantiser for every frame: rate control would make a still background pulse.
_X264 = "ipratio=1:bframes=0:scenecut=0:threads=1"
_BT601, _FULL_RANGE = 5, 2


def encode_group(pictures: Iterable[Image], rate: Fraction, quantiser: int) -> bytes:
    """An MP4 of 8-bit pictures of (rows, cols, 1 or 3). A quantiser of 0 keeps luminance exact."""
    file, options = io.BytesIO(), {"preset": "veryfast", "x264-params": f"qp={quantiser}:{_X264}"}
    with av.open(file, "w", format="mp4") as container:
        stream: Any = container.add_stream("libx264", rate.limit_denominator(1001), options)
        for number, picture in enumerate(pictures):
            rows, cols, bands = picture.shape
            if number == 0:
                stream.height, stream.width = rows, cols
                stream.pix_fmt = "yuv444p" if rows % 2 or cols % 2 else "yuv420p"
                stream.colorspace, stream.color_range = _BT601, _FULL_RANGE
            colour = av.VideoFrame.from_ndarray(picture.repeat(3 // bands, axis=2), "rgb24")
            frame = colour.reformat(
                format=stream.pix_fmt, dst_colorspace="ITU601", dst_color_range=_FULL_RANGE
            )
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()


def decode_group(group: bytes) -> Iterator[Image]:
    with av.open(io.BytesIO(group), "r", format="mp4") as container:
        container.streams.video[0].thread_count = 1
        yield from map(picture_of, container.decode(video=0))


def join_groups(
    groups: Iterable[bytes], stamps: Sequence[int], time_base: Fraction, rate: Fraction, file: Path
) -> None:
    """Write the groups as one MP4, whose frames get `stamps`."""
    ends = [*stamps[1:], stamps[-1] + max(round(1 / (rate * time_base)), 1)]
    times = zip(stamps, ends, strict=True)
    options = {"movflags": "faststart", "movie_timescale": str(time_base.denominator)}
    with av.open(str(file), "w", format="mp4", container_options=options) as output:
        stream: Any = None
        for group in groups:
            with av.open(io.BytesIO(group), "r", format="mp4") as part:
                if stream is None:
                    stream = output.add_stream_from_template(part.streams.video[0])
                    stream.time_base = time_base
                for packet in filter(lambda packet: packet.size, part.demux(video=0)):
                    start, end = next(times)
                    packet.stream, packet.time_base = stream, time_base
                    packet.pts, packet.dts, packet.duration = start, start, end - start
                    output.mux(packet)
