"""Short clips and single pictures that any browser or phone shows."""

import io
from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import av
import PIL.Image

from fusion.sources.source import Image
from pipelines.formats.clips.encoding import PRESET
from pipelines.formats.clips.pictures import Look, coded_frame, planes_of

_LARGEST = 960, 540
_TIME_BASE = Fraction(1, 1000)


def write_preview(frames: Iterable[tuple[float, Any]], pixel_aspect: Fraction, file: Path) -> None:
    """From decoded frames, each with the seconds for which it shows. Its pixels are square."""
    first = next(frames := iter(frames))
    rows, width = first[1].height, float(first[1].width * pixel_aspect)
    shrink = min(max(_LARGEST) / max(rows, width), min(_LARGEST) / min(rows, width), 1)
    shape = max(round(rows * shrink) // 2 * 2, 2), max(round(width * shrink) // 2 * 2, 2)
    look, elapsed = Look.like(first[1], shape, Fraction(1)), 0
    options = {"preset": PRESET, "x264-params": "crf=24:bframes=0:threads=1"}
    with av.open(str(file), "w", format="mp4", options={"movflags": "faststart"}) as container:
        rate = Fraction(1 / first[0]).limit_denominator(1001)
        stream: Any = container.add_stream("libx264", rate, options, time_base=_TIME_BASE)
        (stream.height, stream.width), stream.pix_fmt = look.shape, look.pix_fmt
        stream.codec_context.color_range = look.color_range
        stream.codec_context.colorspace = look.colorspace
        for seconds, decoded in chain([first], frames):
            frame = coded_frame(planes_of(decoded, look), look)
            frame.pts, frame.time_base = elapsed, _TIME_BASE
            container.mux(stream.encode(frame))
            elapsed += max(round(seconds / _TIME_BASE), 1)
        container.mux(stream.encode())


def as_jpeg(rgb: Image) -> bytes:
    PIL.Image.fromarray(rgb).save(file := io.BytesIO(), "JPEG", quality=88)
    return file.getvalue()
