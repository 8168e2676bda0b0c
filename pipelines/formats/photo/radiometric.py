"""The sensor's own counts, which thermal cameras embed in the JPEG of an 8-bit rendering.

FLIR spreads a file of records (FFF) over APP1 segments. DJI spreads bare counts over APP3 segments.
"""

import io
import math
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fusion._support.arrays import Bytes
from fusion.engine.tiles import Shape
from fusion.errors import InputError
from fusion.sources.temperature import Planck
from pipelines.formats.photo import flir

Counts = NDArray[np.uint16]

_MAX_PIXELS = 4096**2  # Several times the largest thermal sensor.
_MIN_DJI_BYTES = 2 * 64 * 48  # Less than this in APP3 is metadata, not a frame.

_APP1, _APP3, _START_OF_SCAN = 0xE1, 0xE3, 0xDA
_START_OF_FRAME = (0xC0, 0xC1, 0xC2)
_FLIR_TAG, _EXIF_TAG, _PNG_TAG = b"FLIR\0", b"Exif\0", b"\x89PNG"

# Pillow reports a broken PNG as an OSError or a SyntaxError.
_DAMAGE = ValueError, KeyError, struct.error, OSError, SyntaxError, Image.DecompressionBombError
_PRIVATE = {
    "DJI": "DJI's formula is not public: its Thermal SDK makes TIFFs of degrees",
    "Workswell": "Workswell's files do not state their scale: for a TIFF, set temperature_scale",
}

START_BYTES = 2**18
"""More than the EXIF and XMP segments that come before FLIR's."""


class _Segment(NamedTuple):
    marker: int
    body: bytes


class Thermogram(NamedTuple):
    """What a radiometric JPEG holds, lying as the camera stored it."""

    counts: Counts
    """They keep the sensor's size and field of view, which need not be the rendering's."""
    turns: int = 0
    """The quarters, to the left, after which they lie as the JPEG's stored pixels do."""
    constants: Planck | None = None
    inset: flir.Inset | None = None


def is_radiometric(jpeg: bytes) -> bool:
    """Whether the file says that it holds counts, even if they cannot be read."""
    segments = list(_segments(jpeg))
    return bool(_flir_parts(segments) or _dji_counts(segments))


def thermogram_of(jpeg: bytes) -> Thermogram | None:
    """None if there are no counts, or they are damaged."""
    segments = list(_segments(jpeg))
    with suppress(*_DAMAGE):
        if parts := _flir_parts(segments):
            records = flir.records_of(_joined(parts))
            counts = _flir_frame(records[flir.RAW_FRAME])
            found = Thermogram(
                counts, _turns_to_rendering(counts, jpeg, _rendering_shape(segments))
            )
            with suppress(*_DAMAGE):
                found = found._replace(constants=flir.constants_in(records[flir.CAMERA]))
            with suppress(*_DAMAGE):
                found = found._replace(inset=flir.inset_in(records))
            return found
        if stored := _dji_counts(segments):
            return Thermogram(_dji_frame(stored, _rendering_shape(segments)))
    return None


def starts_like_flir(start: bytes) -> bool:
    """From the first `START_BYTES` of a file."""
    return bool(_flir_parts(list(_segments(start))))


def has_photograph(jpeg: bytes) -> bool:
    with suppress(*_DAMAGE):
        return flir.PHOTOGRAPH in flir.records_of(_joined(_flir_parts(list(_segments(jpeg)))))
    return False


def photograph_of(jpeg: bytes) -> tuple[Bytes, int]:
    """The RGB picture of the camera's visible sensor, and the `turns` of its thermogram."""
    if thermogram := thermogram_of(jpeg):
        with suppress(*_DAMAGE):
            records = flir.records_of(_joined(_flir_parts(list(_segments(jpeg)))))
            stored = io.BytesIO(flir.image_in(records[flir.PHOTOGRAPH])[1])
            photo: Image.Image = Image.open(stored, formats=["JPEG", "PNG"])
            _plausible(*photo.size)
            if photo.format == "PNG":  # Its three bands are Y, Cb and Cr.
                photo = Image.merge("YCbCr", photo.split())
            return np.asarray(photo.convert("RGB")), thermogram.turns
    raise InputError("its raw thermal frame or its photograph is damaged")


def why_no_degrees(make: object) -> str | None:
    """For a thermal picture without constants, from its EXIF tag."""
    return _PRIVATE.get(str(make).strip("\0 "))


def _segments(jpeg: bytes) -> Iterator[_Segment]:
    """The segments before the compressed pixels, for as long as they make sense."""
    if not jpeg.startswith(b"\xff\xd8"):
        return
    position = 2
    while position + 4 <= len(jpeg):
        lead, marker, length = struct.unpack_from(">BBH", jpeg, position)
        if lead == marker == 0xFF:  # Padding.
            position += 1
            continue
        if lead != 0xFF or marker == _START_OF_SCAN or length < 2:
            return
        yield _Segment(marker, jpeg[position + 4 : position + 2 + length])
        position += 2 + length


def _rendering_shape(segments: list[_Segment]) -> Shape:
    for marker, body in segments:
        if marker in _START_OF_FRAME:
            return _plausible(*struct.unpack_from(">HH", body, 1))
    raise ValueError("the JPEG states no size")


def _plausible(rows: int, cols: int) -> Shape:
    if not 0 < rows * cols <= _MAX_PIXELS:
        raise ValueError(f"no thermal camera makes {cols}x{rows} pixels")
    return rows, cols


def _dji_counts(segments: list[_Segment]) -> bytes:
    # The counts have no tag of their own, and other makers use APP3 for other things.
    if not any(body.startswith(_EXIF_TAG) and b"DJI" in body for _, body in segments):
        return b""
    counts = b"".join(body for marker, body in segments if marker == _APP3)
    return counts if len(counts) >= _MIN_DJI_BYTES else b""


def _dji_frame(counts: bytes, rendering: Shape) -> Counts:
    """No size is stored: the rendering has the frame's proportions, but may be enlarged."""
    frame = np.frombuffer(counts, "<u2")
    rows = math.isqrt(frame.size * rendering[0] // rendering[1])
    return frame.reshape(rows, rows * rendering[1] // rendering[0]).astype(np.uint16)


def _flir_parts(segments: list[_Segment]) -> list[bytes]:
    return [body for marker, body in segments if marker == _APP1 and body.startswith(_FLIR_TAG)]


def _joined(parts: list[bytes]) -> bytes:
    """Each part starts with the tag, a version, its own number and the last part's number."""
    numbered = sorted((struct.unpack_from("B", part, 6)[0], part[8:]) for part in parts)
    if [number for number, _ in numbered] != list(range(len(parts))):
        raise ValueError("a part is missing or repeated")
    return b"".join(content for _, content in numbered)


def _flir_frame(record: bytes) -> Counts:
    shape, pixels = flir.image_in(record)
    if pixels.startswith(_PNG_TAG):
        return _png_frame(pixels, _plausible(*shape))
    counts = np.frombuffer(pixels, f"{flir.byte_order(record)}u2")
    return counts.reshape(_plausible(*shape)).astype(np.uint16)


def _png_frame(png: bytes, shape: Shape) -> Counts:
    cols, rows, depth, colour_type = struct.unpack_from(">IIBB", png, 16)
    if ((rows, cols), depth, colour_type) != (shape, 16, 0):
        raise ValueError("the PNG is not the 16-bit grey frame that its record describes")
    frame = np.asarray(Image.open(io.BytesIO(png), formats=["PNG"]), np.uint16)
    # Most cameras store the low byte first, against PNG's rules, and nothing says which do.
    return min(frame.byteswap(), frame.copy(), key=lambda counts: _edge_strength(counts).sum())


def _turns_to_rendering(frame: Counts, jpeg: bytes, rendering: Shape) -> int:
    """A camera held upright turns its rendering alone. Their edges tell which way."""
    if (frame.shape[0] - frame.shape[1]) * (rendering[0] - rendering[1]) >= 0:
        return 0
    grey = Image.open(io.BytesIO(jpeg), formats=["JPEG"]).convert("L")
    edges = _edge_strength(np.asarray(grey.resize(frame.shape, Image.Resampling.BOX)))
    own = _edge_strength(frame)
    return max((1, -1), key=lambda turns: float(np.vdot(np.rot90(own, turns), edges)))


def _edge_strength(plane: NDArray[np.integer]) -> NDArray[np.floating]:
    floats = plane.astype(np.float32)
    return np.hypot(cv2.Sobel(floats, -1, 1, 0), cv2.Sobel(floats, -1, 0, 1))
