"""When and where a still was taken, and its colour profile: read from a source, given to a result.

Other tags stay behind. The orientation, the thumbnail and the maker's notes would be wrong.
"""

import io
import struct
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from PIL.ExifTags import GPSTAGS, IFD, TAGS, Base
from PIL.Image import Exif
from PIL.PngImagePlugin import putchunk
from PIL.TiffImagePlugin import IFDRational

from pipelines.formats.lenses import Lens
from pipelines.times import parse_time

_TIMES = (
    *(Base.DateTimeOriginal, Base.OffsetTimeOriginal, Base.SubsecTimeOriginal),
    *(Base.DateTimeDigitized, Base.OffsetTimeDigitized, Base.SubsecTimeDigitized),
)
_PROFILE_BANDS = {b"GRAY": 1, b"RGB ": 3, b"CMYK": 4, b"Lab ": 0}
_PNG_HEADER_BYTES = 33
_JPEG_SEGMENT_BYTES = 65_000


@dataclass(frozen=True)
class Capture:
    times: Mapping[int, str] = field(default_factory=dict)
    position: Mapping[int, Any] = field(default_factory=dict)
    """Both by the numbers of their EXIF tags."""
    profile: bytes | None = None
    lens: Lens = field(default_factory=Lens)

    @classmethod
    def of(cls, exif: Exif, profile: Any) -> "Capture":
        """Damaged tags are no reason to refuse a picture, and are left out."""
        profile = profile if isinstance(profile, bytes) else None
        try:
            tags = {**exif, **exif.get_ifd(IFD.Exif)}
            wanted: tuple[int, ...] = (Base.DateTime, *_TIMES)
            times = {tag: tags[tag] for tag in wanted if isinstance(tags.get(tag), str)}
            position = {tag: v for tag, v in exif.get_ifd(IFD.GPSInfo).items() if tag in GPSTAGS}
            capture = cls(times, position, profile, Lens.of(tags))
            return capture if len(capture.exif) < _JPEG_SEGMENT_BYTES else cls(times, {}, profile)
        except (OSError, TypeError, ValueError, AttributeError, ArithmeticError, struct.error):
            return cls(profile=profile)

    @property
    def taken_at(self) -> datetime | None:
        try:
            return parse_time(self.times[Base.DateTimeOriginal], "%Y:%m:%d %H:%M:%S")
        except (KeyError, ValueError):
            return None

    @property
    def exif(self) -> bytes:
        exif = Exif()
        for tag, time in self.times.items():
            (exif.get_ifd(IFD.Exif) if tag in _TIMES else exif)[tag] = time
        if self.position:
            exif[IFD.GPSInfo] = dict(self.position)
        return exif.tobytes() if self.times or self.position else b""

    @property
    def gdal_tags(self) -> dict[str, str]:
        """As GDAL spells EXIF when it turns a JPEG into a GeoTIFF."""
        tags = {f"EXIF_{TAGS[tag]}": time for tag, time in self.times.items()}
        tags |= {f"EXIF_{GPSTAGS[tag]}": _as_text(value) for tag, value in self.position.items()}
        time = self.times.get(Base.DateTimeOriginal) or self.times.get(Base.DateTime)
        return tags | ({"TIFFTAG_DATETIME": time} if time else {})

    def profile_for(self, bands: int) -> bytes | None:
        """The profile, unless it is for other bands: CMYK, say, which has become RGB."""
        space = (self.profile or b"")[16:20]
        return self.profile if _PROFILE_BANDS.get(space, bands) == bands else None

    def added_to_png(self, png: bytes, bands: int) -> bytes:
        """Pillow writes no 16-bit colour, and OpenCV no PNG at all if the profile is padded."""
        chunks = io.BytesIO()
        if profile := self.profile_for(bands):
            putchunk(chunks, b"iCCP", b"ICC profile\0\0", zlib.compress(profile))
        if exif := self.exif:
            putchunk(chunks, b"eXIf", exif.removeprefix(b"Exif\0\0"))
        return png[:_PNG_HEADER_BYTES] + chunks.getvalue() + png[_PNG_HEADER_BYTES:]


def _as_text(value: Any) -> str:
    if isinstance(value, tuple):
        return " ".join(map(_as_text, value))
    if isinstance(value, bytes):
        return " ".join(f"{byte:#04x}" for byte in value)
    return f"({float(value):.10g})" if isinstance(value, IFDRational) else str(value)
