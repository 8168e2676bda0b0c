"""FLIR's file of records (FFF): counts, their constants, and the photograph. ExifTool documents it.

A damaged record raises `ValueError` or `struct.error`.
"""

import math
import struct
from typing import NamedTuple

from fusion.engine.tiles import Shape
from fusion.sources.temperature import Planck

RAW_FRAME, PHOTOGRAPH, CAMERA, PICTURE_IN_PICTURE = 0x01, 0x0E, 0x20, 0x2A

_VERSIONS = range(100, 200)
_ENTRY_BYTES = _IMAGE_HEADER_BYTES = 32


class Inset(NamedTuple):
    """Where the camera takes its thermal frame to lie in its photograph."""

    photograph: Shape
    zoom: float
    """How many times as wide the photograph's view is."""
    right: float
    down: float
    """From the photograph's middle to the frame's, in the photograph's pixels."""


def records_of(fff: bytes) -> dict[int, bytes]:
    """The first of each kind."""
    if not fff.startswith(b"FFF\0"):
        raise ValueError("not an FFF file")
    order = ">" if struct.unpack_from(">I", fff, 20)[0] in _VERSIONS else "<"
    directory, entries = struct.unpack_from(f"{order}II", fff, 24)
    records: dict[int, bytes] = {}
    for entry in range(entries):
        kind, start, length = struct.unpack_from(
            f"{order}H10xII", fff, directory + entry * _ENTRY_BYTES
        )
        if kind in (RAW_FRAME, PHOTOGRAPH, CAMERA, PICTURE_IN_PICTURE) and kind not in records:
            records[kind] = fff[start : start + length]
    return records


def byte_order(record: bytes) -> str:
    """A record has its own, and starts with a small number to show it."""
    return ">" if record.startswith(b"\0") else "<"


def image_in(record: bytes) -> tuple[Shape, bytes]:
    cols, rows = struct.unpack_from(f"{byte_order(record)}HH", record, 2)
    return (rows, cols), record[_IMAGE_HEADER_BYTES:]


def constants_in(camera: bytes) -> Planck:
    def read(offset: int, fields: str) -> tuple[float, ...]:
        numbers = struct.unpack_from(byte_order(camera) + fields, camera, offset)
        if not all(map(math.isfinite, numbers)):
            raise ValueError("a constant is not a number")
        return numbers

    emissivity, distance, reflected, air, window, transmission, humidity = read(0x20, "6f4xf")
    r1, b, f, alpha1, alpha2, beta1, beta2, x = read(0x58, "3f12x5f")
    o, r2 = read(0x308, "if")
    if min(r1, r2, b, reflected, air, window, emissivity, transmission) <= 0:
        raise ValueError("a constant is missing")
    humidity /= 100 if humidity > 2 else 1  # Some cameras store a percentage.
    path = distance, air, humidity, (alpha1, alpha2), (beta1, beta2), x, window, transmission
    return Planck(r1, r2, b, f, o, emissivity, reflected, *path)


def inset_in(records: dict[int, bytes]) -> Inset | None:
    if not records.keys() >= {PHOTOGRAPH, PICTURE_IN_PICTURE}:
        return None
    zoom, right, down = struct.unpack_from("<fhh", records[PICTURE_IN_PICTURE])
    return Inset(image_in(records[PHOTOGRAPH])[0], zoom, right, down) if 0.1 < zoom < 50 else None
