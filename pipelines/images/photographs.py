"""Reading PNG, JPEG and other photographs."""

import io
import warnings
from datetime import datetime

import cv2
import numpy as np
import PIL.Image
from PIL.ExifTags import IFD, Base

from fusion.errors import InputError
from fusion.ranges import Image
from pipelines.images.picture import Picture, require_within_limit, upright

_FORMATS = ("PNG", "JPEG", "BMP", "WEBP", "PPM", "GIF")
_PNG_BIT_DEPTH_OFFSET = 24


def decode_photograph(data: bytes) -> Picture:
    with warnings.catch_warnings(action="ignore"):  # Of size, checked here, and of odd EXIF.
        try:
            photo = PIL.Image.open(io.BytesIO(data), formats=_FORMATS)
        except PIL.UnidentifiedImageError:
            raise InputError("not an image, or damaged at its start") from None
        require_within_limit(*photo.size)
        photo.load()
        exif = photo.getexif()
        page = upright(_pixels(photo, data), exif.get(Base.Orientation))
        return Picture([page], taken_at=_taken_at(exif))


def _pixels(photo: PIL.Image.Image, data: bytes) -> Image:
    if photo.format == "PNG" and data[_PNG_BIT_DEPTH_OFFSET] == 16 and photo.mode != "I;16":
        # Pillow keeps only 8 bits of these.
        deep = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        if deep is None:
            raise InputError("the PNG is damaged")
        return deep[..., 2::-1]
    if photo.mode in ("I", "I;16"):
        return np.asarray(photo).astype(np.uint16)
    if photo.mode in ("L", "RGB", "F"):
        return np.asarray(photo)
    if photo.mode in ("1", "LA"):
        return np.asarray(photo.convert("L"))
    colour = np.asarray(photo.convert("RGB"))
    is_grey_palette = photo.mode == "P" and (colour == colour[..., :1]).all()
    return colour[..., 0] if is_grey_palette else colour


def _taken_at(exif: PIL.Image.Exif) -> datetime | None:
    try:
        return datetime.strptime(exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal], "%Y:%m:%d %H:%M:%S")
    except (KeyError, TypeError, ValueError):
        return None
