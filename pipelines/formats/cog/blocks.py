"""Pixels as TIFF's compressed blocks, and as the next overview."""

from typing import Any

import cv2
import numpy as np
from isal import isal_zlib

from fusion._support.arrays import Mask
from fusion.sources.source import Image, Pixels, both

FRAME = 4
"""The bytes before a block's data, and after it."""
_LEVEL = 2  # Of ISA-L. Its next takes up to twice as long, and packs real bands no smaller.
_OPENCV_TYPES = (np.uint8, np.uint16, np.int16, np.float32)


def filled(pixels: Pixels, fill: float | None) -> Image:
    """With `fill` in the gaps, and only there."""
    values, valid = pixels
    if fill is not None:
        values = _beside_nodata(values, fill)
    if valid is None:
        return values
    return np.where(valid[..., None], values, values.dtype.type(fill or 0))


def image_block(values: Image, side: int) -> bytes:
    """Deflate, of each sample less the one to its left. Of floats, it is byte by byte."""
    rows, cols, bands = values.shape
    if (rows, cols) != (side, side):
        values = np.pad(values, [(0, side - rows), (0, side - cols), (0, 0)])
    lines = values.astype(values.dtype.newbyteorder("<"), copy=False).reshape(side, -1)
    if values.dtype.kind == "f":
        by_weight = np.ascontiguousarray(lines).view(np.uint8).reshape(side, -1, values.itemsize)
        lines = by_weight[..., ::-1].transpose(0, 2, 1).reshape(side, -1)
    steps = np.empty(lines.shape, lines.dtype)
    steps[:, :bands] = lines[:, :bands]
    np.subtract(lines[:, bands:], lines[:, :-bands], out=steps[:, bands:])
    return _deflated(steps)


def mask_block(valid: Mask, side: int) -> bytes:
    whole = np.pad(valid, [(0, side - size) for size in valid.shape])
    return _deflated(np.packbits(whole, axis=1))


def halved(pixels: Pixels) -> Pixels:
    """The mean of the valid ones in each 2x2 pixels."""
    values, valid = pixels
    dtype, odd = values.dtype, [(0, size % 2) for size in values.shape[:2]]
    if any(after for _, after in odd):
        values = np.pad(values, [*odd, (0, 0)], mode="edge")
        valid = None if valid is None else np.pad(valid, odd, mode="edge")
    if valid is None and suits_opencv(values):
        means = cv2.resize(values, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return Pixels(np.atleast_3d(means))
    wide = np.promote_types(dtype, np.float32)
    if valid is None:
        means = _sums_of_four(values, wide) / 4
    else:
        counts = _sums_of_four(valid, wide)
        sums = _sums_of_four(np.where(valid[..., None], values, 0), wide)
        means = sums / np.maximum(counts, 1)[..., None]
        valid = counts > 0
    return Pixels(
        (means if dtype.kind == "f" else np.floor(means + 0.5)).astype(dtype), both(valid)
    )


def suits_opencv(values: Image) -> bool:
    return values.shape[2] <= 4 and values.dtype in _OPENCV_TYPES


def _sums_of_four(values: Image, dtype: np.dtype[Any]) -> Image:
    pairs = np.add(values[::2], values[1::2], dtype=dtype)
    return pairs[:, ::2] + pairs[:, 1::2]


def _deflated(values: Image) -> bytes:
    """Between its length and a repeat of its last bytes, by which GDAL saves requests."""
    data = isal_zlib.compress(values.data.cast("B"), _LEVEL)
    return b"".join([len(data).to_bytes(FRAME, "little"), data, data[-FRAME:]])


def _beside_nodata(values: Image, nodata: float) -> Image:
    """Move valid pixels that landed on the nodata value off it, by the least step."""
    if not (clashes := values == nodata).any():
        return values
    if values.dtype.kind == "f":
        neighbour = np.nextafter(values.dtype.type(nodata), values.dtype.type(nodata <= 0))
    else:
        neighbour = nodata - 1 if nodata == np.iinfo(values.dtype).max else nodata + 1
    return np.where(clashes, values.dtype.type(neighbour), values)
