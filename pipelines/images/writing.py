"""Choosing a format for a result, and encoding it."""

from typing import Literal, NamedTuple

import cv2
import numpy as np

from fusion.errors import InputError
from fusion.ranges import Image, Range, nominal_range
from pipelines.images.picture import Georeference
from pipelines.images.rasters import encode_tiff

Format = Literal["png", "jpeg", "tiff"]
SUFFIXES: dict[Format, tuple[str, ...]] = {
    "png": (".png",),
    "jpeg": (".jpg", ".jpeg"),
    "tiff": (".tif", ".tiff"),
}

_DTYPES = {"png": (np.uint8, np.uint16), "jpeg": (np.uint8,)}
_JPEG_QUALITY = [cv2.IMWRITE_JPEG_QUALITY, 95]
_LARGEST_PNG_PIXELS = 64_000_000


class Encoded(NamedTuple):
    data: bytes
    suffix: str
    is_exact: bool
    """Whether decoding gives back the very same array."""
    warnings: tuple[str, ...] = ()


def encode(
    image: Image, value_range: Range, georeference: Georeference | None, file_format: Format | None
) -> Encoded:
    """Encode (rows, cols, bands). By default as PNG, or as TIFF where PNG would lose something."""
    rows, cols, bands = image.shape
    suits_png = image.dtype in _DTYPES["png"] and bands in (1, 3) and not georeference
    file_format = file_format or (
        "png" if suits_png and rows * cols <= _LARGEST_PNG_PIXELS else "tiff"
    )
    suffix = SUFFIXES[file_format][0]
    if file_format == "tiff":
        return Encoded(encode_tiff(image, georeference), suffix, is_exact=True)
    if bands not in (1, 3):
        raise InputError(f"{file_format} cannot hold {bands} bands: use tiff")

    losses = [f"{file_format} does not keep the georeference"] if georeference else []
    if not (keeps_dtype := image.dtype in _DTYPES[file_format]):
        deepest = np.dtype(_DTYPES[file_format][-1])
        losses.append(f"{file_format} cannot hold {image.dtype}: scaled to {deepest}")
        image = nominal_range(deepest).from_unit(np.nan_to_num(value_range.to_unit(image)), deepest)
    if bands == 3:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    written, data = cv2.imencode(suffix, image, _JPEG_QUALITY if file_format == "jpeg" else [])
    if not written:
        raise InputError(f"{file_format} cannot hold {cols}x{rows} pixels: use tiff")
    return Encoded(data.tobytes(), suffix, keeps_dtype and file_format == "png", tuple(losses))
