"""From decoded frames to upright arrays. Those that need no conversion are not copied."""

import threading
from fractions import Fraction
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from fusion._support.arrays import Bytes, Floats
from fusion.engine.colouring import rgb_to_chroma
from fusion.engine.tiles import Shape
from fusion.engine.video.planes import LEVELS, rescaled
from fusion.sources.ranges import Range
from fusion.sources.source import Image

LIMITED, FULL = 1, 2
BT601 = 5

_RED_AND_BLUE = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593)}  # In BT.709 and in BT.2020.
_LIMITED_LEVELS = Range(16, 235)
_of_thread = threading.local()


class Planes(NamedTuple):
    """A picture as H.264 holds it."""

    luma: Bytes
    blue: Bytes
    red: Bytes


class Look(NamedTuple):
    """How the pictures of a result are coded."""

    shape: Shape
    pixel_aspect: Fraction
    color_range: int = FULL
    colorspace: int = BT601
    color_primaries: int | None = None
    color_trc: int | None = None

    @classmethod
    def like(cls, frame: Any, shape: Shape, pixel_aspect: Fraction) -> "Look":
        """The frame's own coding if it has one, so that its colours need no conversion."""
        if frame.format.is_rgb or not is_colour(frame) or frame.format.has_palette:
            return cls(shape, pixel_aspect)
        tags = frame.colorspace, frame.color_primaries, frame.color_trc
        return cls(shape, pixel_aspect, FULL if _is_full(frame) else LIMITED, *tags)

    @property
    def pix_fmt(self) -> str:
        return "yuv444p" if self.shape[0] % 2 or self.shape[1] % 2 else "yuv420p"

    @property
    def levels(self) -> Range:
        """Of luma."""
        return LEVELS if self.color_range == FULL else _LIMITED_LEVELS

    @property
    def to_chroma(self) -> Floats:
        shares = _RED_AND_BLUE.get(self.colorspace, (0.299, 0.114))
        return rgb_to_chroma(*shares, 255 if self.color_range == FULL else 224)


def is_colour(frame: Any) -> bool:
    return len(_colours(frame)) > 1 or frame.format.has_palette


def is_deep(frame: Any) -> bool:
    return _colours(frame)[0].bits > 8


def upright_shape(frame: Any) -> Shape:
    return (frame.width, frame.height) if _turns(frame) % 2 else (frame.height, frame.width)


def upright_aspect(frame: Any, pixel_aspect: Fraction) -> Fraction:
    return 1 / pixel_aspect if _turns(frame) % 2 else pixel_aspect


def rgb_of(frame: Any, shape: Shape | None = None) -> Image:
    """(rows, cols, 3) of 8 bits."""
    return _upright(_converted(frame, shape, "rgb24").to_ndarray(), frame)


def grey_of(frame: Any, shape: Shape | None = None) -> Image:
    """(rows, cols) of luminance, from 0 to the greatest value of 8 or 16 bits."""
    if _has_luma_plane(frame) and shape in (None, upright_shape(frame)):
        luma = _view(frame.planes[0])
        return _upright(luma if _is_full(frame) else rescaled(luma, _LIMITED_LEVELS, LEVELS), frame)
    grey = _converted(frame, shape, "gray16le" if is_deep(frame) else "gray", dst_color_range=FULL)
    return _upright(grey.to_ndarray(), frame)


def rough_grey_of(frame: Any) -> Image:
    """As `grey_of`, but black and white may be a little off, which saves a pass."""
    return _upright(_view(frame.planes[0]), frame) if _has_luma_plane(frame) else grey_of(frame)


def planes_of(frame: Any, look: Look) -> Planes:
    is_as_coded = frame.format.name.replace("yuvj", "yuv") == look.pix_fmt and look == Look.like(
        frame, upright_shape(frame), look.pixel_aspect
    )
    coded = frame
    if not is_as_coded:
        matrix = {"dst_colorspace": "ITU601"} if look.colorspace == BT601 else {}
        coded = _converted(
            frame, look.shape, look.pix_fmt, dst_color_range=look.color_range, **matrix
        )
    return Planes(*(_upright(_view(plane), frame) for plane in coded.planes))


def frame_of(picture: Image) -> Any:
    """From 8-bit (rows, cols, 1 or 3)."""
    return av.VideoFrame.from_ndarray(picture.repeat(3 // picture.shape[2], axis=2), "rgb24")


def coded_frame(planes: Planes, look: Look) -> Any:
    frame = av.VideoFrame(*look.shape[::-1], look.pix_fmt)
    for plane, values in zip(frame.planes, planes, strict=True):
        _view(plane)[:] = values
    frame.color_range, frame.colorspace = look.color_range, look.colorspace
    return frame


def _colours(frame: Any) -> list[Any]:
    return [part for part in frame.format.components if not part.is_alpha]


def _has_luma_plane(frame: Any) -> bool:
    is_yuv = frame.format.name.startswith(("yuv", "nv"))
    return bool(is_yuv and frame.format.is_planar and not is_deep(frame))


def _is_full(frame: Any) -> bool:
    return frame.color_range == FULL or frame.format.name.startswith("yuvj")


def _turns(frame: Any) -> int:
    return round(frame.rotation / 90) % 4


def _upright(pixels: Image, frame: Any) -> Image:
    return np.ascontiguousarray(np.rot90(pixels, turns)) if (turns := _turns(frame)) else pixels


def _view(plane: Any) -> Bytes:
    rows = np.frombuffer(plane, np.uint8, plane.height * plane.line_size)
    return rows.reshape(plane.height, -1)[:, : plane.width]


def _converted(frame: Any, shape: Shape | None, pix_fmt: str, **colour: Any) -> Any:
    """To the size that is `shape` once upright. A converter is slow to set up, so each is kept."""
    rows, cols = (shape or upright_shape(frame))[:: -1 if _turns(frame) % 2 else 1]
    kept = vars(_of_thread).setdefault("converters", {})
    converter = kept.setdefault((frame.format.name, pix_fmt), VideoReformatter())
    how = "AREA" if cols < frame.width else "BILINEAR"
    return converter.reformat(frame, cols, rows, pix_fmt, interpolation=how, threads=1, **colour)
