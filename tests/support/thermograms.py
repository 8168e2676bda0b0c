"""Radiometric JPEGs, laid out as ExifTool's tables have them."""

import struct

import numpy as np
from PIL import Image

from support.images import encoded, texture

COUNTS = 7000 + 4 * texture(64, 80).astype(np.uint16)
RENDERING = texture(128, 160)
R1, R2, B, F, OFFSET = 15000.0, 0.0125, 1400.0, 1.0, -6000


def counts_of(celsius):
    """What a black body gives the camera below."""
    return R1 / (R2 * (np.exp(B / (celsius + 273.15)) - F)) - OFFSET


def camera_record(emissivity=1.0, reflected=20.0, order="<"):
    """With no air and no window in the way."""
    record = bytearray(0x340)
    struct.pack_into(f"{order}H", record, 0, 2)
    kelvins = reflected + 273.15, 293.15, 293.15
    struct.pack_into(f"{order}6f4xf", record, 0x20, emissivity, 0, *kelvins, 1, 0.5)
    struct.pack_into(
        f"{order}3f12x5f", record, 0x58, R1, B, F, 0.0066, 0.0126, -0.0023, -0.0067, 1.9
    )
    struct.pack_into(f"{order}if", record, 0x308, OFFSET, R2)
    return {0x20: bytes(record)}


def photograph_records(photograph, zoom=2.0, right=0, down=0, kind="jpeg"):
    if kind == "png":
        photograph = np.asarray(Image.fromarray(photograph).convert("YCbCr"))
    header = struct.pack("<HHH26x", 3, photograph.shape[1], photograph.shape[0])
    return {0x0E: header + encoded(photograph, kind), 0x2A: struct.pack("<fhh", zoom, right, down)}


def jpeg_with(marker, bodies, rendering=RENDERING, make="FLIR", orientation=1):
    exif = Image.Exif()
    exif[271], exif[274] = make, orientation
    jpeg = encoded(rendering, "jpeg", exif=exif)
    segments = (struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body for body in bodies)
    return jpeg[:2] + b"".join(segments) + jpeg[2:]


def flir_parts(pixels=None, size=(80, 64), file_order=">", record_order="<", more=()):
    pixels = pixels or COUNTS.astype(f"{record_order}u2").tobytes()
    records = {**dict(more), 1: struct.pack(f"{record_order}HHH26x", 2, *size) + pixels}
    fff = struct.pack(f"{file_order}4s16xIII32x", b"FFF", 100, 64, len(records))
    start = len(fff) + 32 * len(records)
    for kind, record in records.items():
        fff += struct.pack(f"{file_order}H10xII12x", kind, start, len(record))
        start += len(record)
    fff += b"".join(records.values())
    starts = range(0, len(fff), 3000)
    return [
        b"FLIR\0\1" + bytes([number, len(starts) - 1]) + fff[start : start + 3000]
        for number, start in enumerate(starts)
    ]


def flir_jpeg(rendering=RENDERING, orientation=1, **record):
    return jpeg_with(0xE1, flir_parts(**record), rendering, orientation=orientation)


def dji_jpeg(counts=COUNTS, rendering=RENDERING, make="DJI"):
    stored = counts.astype("<u2").tobytes()
    return jpeg_with(0xE3, [stored[:4001], stored[4001:]], rendering, make)
