"""What a decoded file holds, whichever library read it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from fusion.errors import InputError
from fusion.ranges import Image

MAX_PIXELS = 170_000_000


class Georeference(NamedTuple):
    crs: Any
    transform: Any


@dataclass(frozen=True)
class Picture:
    pages: list[Image]
    """Upright, of (rows, cols, bands), without alpha."""
    georeference: Georeference | None = None
    taken_at: datetime | None = None
    warnings: tuple[str, ...] = ()


def require_within_limit(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{width}x{height} is over the limit of {MAX_PIXELS:,} pixels")


def upright(image: Image, orientation: int | None) -> Image:
    """Undo an EXIF orientation."""
    if orientation in (5, 6, 7, 8):
        image = image.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        image = image[:, ::-1]
    if orientation in (3, 4, 7, 8):
        image = image[::-1]
    return np.ascontiguousarray(np.atleast_3d(image))
