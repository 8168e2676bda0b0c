"""What a photograph's tags say of its lens."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from PIL.ExifTags import Base

from fusion.engine.tiles import Shape

_MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}  # By FocalPlaneResolutionUnit.
_INCHES = 2
_DIAGONAL_OF_FILM = math.hypot(36, 24)
_SHORTEST, _LONGEST = 0.2, 50  # In diagonals: from a fisheye to a telescope.


class Lens(NamedTuple):
    """Its focal length, in whichever units the tags give. 0 where they do not."""

    in_pixels: float = 0
    in_diagonals: float = 0

    @classmethod
    def of(cls, tags: Mapping[int, Any]) -> Self:
        def number(tag: int, otherwise: float = 0) -> float:
            try:
                return value if 0 < (value := float(tags[tag])) < math.inf else otherwise
            except (KeyError, TypeError, ValueError, ZeroDivisionError):
                return otherwise

        unit = _MILLIMETRES.get(int(number(Base.FocalPlaneResolutionUnit, _INCHES)), math.inf)
        return cls(
            number(Base.FocalLength) * number(Base.FocalPlaneXResolution) / unit,
            number(Base.FocalLengthIn35mmFilm) / _DIAGONAL_OF_FILM,
        )

    def focal_length(self, shape: Shape) -> float | None:
        """In pixels. The equivalent for film comes first, since it survives resizing."""
        diagonal = math.hypot(*shape)
        length = self.in_diagonals * diagonal or self.in_pixels
        return length if _SHORTEST < length / diagonal < _LONGEST else None
