"""The sensor's own counts, which thermal cameras embed in the JPEG of an 8-bit rendering.

FLIR spreads a file of records (FFF) over APP1 segments. DJI spreads bare counts over APP3 segments.
"""

import io
import math
import struct
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fusion.engine.tiles import Shape

Counts = NDArray[np.uint16]

_MAX_PIXELS = 4096**2  # Several times the largest thermal sensor.
_MIN_DJI_BYTES = 2 * 64 * 48  # Less than this in APP3 is metadata, not a frame.

_APP1, _APP3, _START_OF_SCAN = 0xE1, 0xE3, 0xDA
_START_OF_FRAME = (0xC0, 0xC1, 0xC2)
_FLIR_TAG, _EXIF_TAG, _PNG_TAG = b"FLIR\0", b"Exif\0", b"\x89PNG"

_FFF_VERSIONS = range(100, 200)
_FFF_ENTRY_BYTES = 32
_FFF_RAW_RECORD = 1
_RECORD_HEADER_BYTES = 32


class _Segment(NamedTuple):
    marker: int
    body: bytes


def is_radiometric(jpeg: bytes) -> bool:
    """Whether the file says that it holds counts, even if they cannot be read."""
    segments = list(_segments(jpeg))
    return bool(_flir_parts(segments) or _dji_counts(segments))


def raw_frame(jpeg: bytes) -> Counts | None:
    """The (rows, cols) counts, or None if there are none or they are damaged.

    They lie as the JPEG's stored pixels do, so its EXIF orientation applies to them too. They keep
    the sensor's size and field of view, which need not be the rendering's.
    """
    segments = list(_segments(jpeg))
    try:
        if parts := _flir_parts(segments):
            frame = _flir_frame(_raw_record(_joined(parts)))
            return _turned_like_rendering(frame, jpeg, _rendering_shape(segments))
        if counts := _dji_counts(segments):
            return _dji_frame(counts, _rendering_shape(segments))
    except (ValueError, struct.error, OSError, SyntaxError, Image.DecompressionBombError):
        pass  # Pillow reports a broken PNG as an OSError or a SyntaxError.
    return None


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


def _raw_record(fff: bytes) -> bytes:
    if not fff.startswith(b"FFF\0"):
        raise ValueError("not an FFF file")
    order = ">" if struct.unpack_from(">I", fff, 20)[0] in _FFF_VERSIONS else "<"
    directory, entries = struct.unpack_from(f"{order}II", fff, 24)
    for entry in range(entries):
        position = directory + entry * _FFF_ENTRY_BYTES
        kind, start, length = struct.unpack_from(f"{order}H10xII", fff, position)
        if kind == _FFF_RAW_RECORD:
            return fff[start : start + length]
    raise ValueError("no record holds a raw frame")


def _flir_frame(record: bytes) -> Counts:
    # A record has a byte order of its own, and starts with the number 2 to show it.
    order = "<" if record.startswith(b"\x02\x00") else ">"
    cols, rows = struct.unpack_from(f"{order}HH", record, 2)
    shape, pixels = _plausible(rows, cols), record[_RECORD_HEADER_BYTES:]
    if pixels.startswith(_PNG_TAG):
        return _png_frame(pixels, shape)
    return np.frombuffer(pixels, f"{order}u2").reshape(shape).astype(np.uint16)


def _png_frame(png: bytes, shape: Shape) -> Counts:
    cols, rows, depth, colour_type = struct.unpack_from(">IIBB", png, 16)
    if ((rows, cols), depth, colour_type) != (shape, 16, 0):
        raise ValueError("the PNG is not the 16-bit grey frame that its record describes")
    frame = np.asarray(Image.open(io.BytesIO(png), formats=["PNG"]), np.uint16)
    # Most cameras store the low byte first, against PNG's rules, and nothing says which do.
    return min(frame.byteswap(), frame.copy(), key=lambda counts: _edge_strength(counts).sum())


def _turned_like_rendering(frame: Counts, jpeg: bytes, rendering: Shape) -> Counts:
    """A camera held upright turns its rendering alone. Their edges tell which way."""
    if (frame.shape[0] - frame.shape[1]) * (rendering[0] - rendering[1]) >= 0:
        return frame
    grey = Image.open(io.BytesIO(jpeg), formats=["JPEG"]).convert("L")
    edges = _edge_strength(np.asarray(grey.resize(frame.shape, Image.Resampling.BOX)))
    turns = (np.ascontiguousarray(np.rot90(frame, quarters)) for quarters in (1, -1))
    return max(turns, key=lambda turned: float(np.vdot(_edge_strength(turned), edges)))


def _edge_strength(plane: NDArray[np.integer]) -> NDArray[np.floating]:
    floats = plane.astype(np.float32)
    return np.hypot(cv2.Sobel(floats, -1, 1, 0), cv2.Sobel(floats, -1, 0, 1))
