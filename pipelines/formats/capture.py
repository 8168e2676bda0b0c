"""What a still's tags say of its making: read from a source, and given to a result.

What describes the file stays behind: the orientation, sizes, the thumbnail and the maker's notes.
"""

import io
import struct
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from PIL.ExifTags import GPSTAGS, IFD, TAGS, Base
from PIL.Image import Exif
from PIL.PngImagePlugin import putchunk
from PIL.TiffImagePlugin import IFDRational

from pipelines.formats.lenses import Lens
from pipelines.formats.xmp import kept_xmp
from pipelines.times import parse_time

Tags = Mapping[int, Any]
"""By their numbers in EXIF."""

OF_THE_GRID = (
    *("XResolution", "YResolution", "ResolutionUnit"),
    *("FocalPlaneXResolution", "FocalPlaneYResolution", "FocalPlaneResolutionUnit"),
)
OF_ONE_EXPOSURE = ("ExposureTime", "ShutterSpeedValue", "ExposureBiasValue", "ISOSpeedRatings")
OF_ONE_FOCUS = ("SubjectDistance", "SubjectDistanceRange")
_OF_THE_IMAGE = {
    *("Make", "Model", "DateTime", "Artist", "Copyright", "ImageDescription", "DocumentName"),
    *("XPTitle", "XPComment", "XPAuthor", "XPKeywords", "XPSubject", "Rating", *OF_THE_GRID[:3]),
}
_OF_THE_FILE = {
    *("MakerNote", "ExifImageWidth", "ExifImageHeight", "ExifInteroperabilityOffset"),
    *("ComponentsConfiguration", "CompressedBitsPerPixel", "CFAPattern", "ImageUniqueID"),
    *("SubjectLocation", "SubjectArea", "RelatedSoundFile"),
}
_DESCRIPTIONS_OF_PAGES = ("ImageJ=", "<", "{")
_PROFILE_BANDS = {b"GRAY": 1, b"RGB ": 3, b"CMYK": 4, b"Lab ": 0}
_PNG_HEADER_BYTES = 33
_JPEG_SEGMENT_BYTES = 65_000
_DAMAGE = (OSError, TypeError, ValueError, AttributeError, ArithmeticError, struct.error)


@dataclass(frozen=True)
class Capture:
    image: Tags = field(default_factory=dict)
    shot: Tags = field(default_factory=dict)
    position: Tags = field(default_factory=dict)
    xmp: bytes = b""
    profile: bytes | None = None

    @classmethod
    def of(cls, exif: Exif, profile: Any, xmp: Any) -> "Capture":
        """Damaged tags are no reason to refuse a picture, and are left out."""
        bare = cls(xmp=kept_xmp(xmp), profile=profile if isinstance(profile, bytes) else None)
        try:
            image = {tag: exif[tag] for tag in exif if TAGS.get(tag) in _OF_THE_IMAGE}
            shot = dict(exif.get_ifd(IFD.Exif))
            position = {tag: v for tag, v in exif.get_ifd(IFD.GPSInfo).items() if tag in GPSTAGS}
        except _DAMAGE:
            return bare
        if str(image.get(Base.ImageDescription)).startswith(_DESCRIPTIONS_OF_PAGES):
            del image[Base.ImageDescription]
        if Base.DateTimeOriginal in exif:  # TIFF/EP has it among the image's tags.
            shot.setdefault(Base.DateTimeOriginal, exif[Base.DateTimeOriginal])
        shot = {tag: v for tag, v in shot.items() if tag in TAGS and TAGS[tag] not in _OF_THE_FILE}
        whole = replace(bare, image=image, shot=shot, position=position)
        if whole._can_be_written:
            return whole
        rest = replace(
            bare,
            image={tag: v for tag, v in image.items() if cls(image={tag: v})._can_be_written},
            shot={tag: v for tag, v in shot.items() if cls(shot={tag: v})._can_be_written},
            position=position if cls(position=position)._can_be_written else {},
        )
        return rest if rest._can_be_written else bare

    @property
    def _can_be_written(self) -> bool:
        try:
            return len(self.exif) < _JPEG_SEGMENT_BYTES
        except _DAMAGE:
            return False

    def without(self, names: Collection[str]) -> "Capture":
        image, shot = (
            {tag: value for tag, value in tags.items() if TAGS[tag] not in names}
            for tags in (self.image, self.shot)
        )
        return replace(self, image=image, shot=shot, xmp=kept_xmp(self.xmp, names))

    @property
    def lens(self) -> Lens:
        return Lens.of(self.shot)

    @property
    def taken_at(self) -> datetime | None:
        try:
            return parse_time(str(self.shot[Base.DateTimeOriginal]), "%Y:%m:%d %H:%M:%S")
        except (KeyError, ValueError):
            return None

    @property
    def exif(self) -> bytes:
        exif = Exif()
        for tag, value in self.image.items():
            # Pillow reads any text as Latin-1, and would write "?" for all but ASCII.
            exif[tag] = value.encode("latin-1", "replace") if isinstance(value, str) else value
        for directory, tags in ((IFD.Exif, self.shot), (IFD.GPSInfo, self.position)):
            if tags:
                exif[directory] = dict(tags)
        return exif.tobytes() if exif else b""

    @property
    def gdal_tags(self) -> dict[str, str]:
        """As GDAL spells EXIF when it turns a JPEG into a GeoTIFF."""
        tags = {f"EXIF_{TAGS[tag]}": _as_text(v) for tag, v in {**self.image, **self.shot}.items()}
        tags |= {f"EXIF_{GPSTAGS[tag]}": _as_text(value) for tag, value in self.position.items()}
        time = tags.get("EXIF_DateTimeOriginal") or tags.get("EXIF_DateTime")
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
        if self.xmp:
            putchunk(chunks, b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0", self.xmp)
        return png[:_PNG_HEADER_BYTES] + chunks.getvalue() + png[_PNG_HEADER_BYTES:]


def _as_text(value: Any) -> str:
    if isinstance(value, tuple):
        return " ".join(map(_as_text, value))
    if isinstance(value, bytes):
        return " ".join(f"{byte:#04x}" for byte in value)
    if isinstance(value, IFDRational):
        return f"({float(value):.10g})"
    text = str(value).strip("\0")
    try:
        return text.encode("latin-1").decode()
    except UnicodeError:
        return text
