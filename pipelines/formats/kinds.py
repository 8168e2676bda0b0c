"""The one table of the kinds of file that are read and written."""

from typing import NamedTuple


class Kind(NamedTuple):
    suffixes: tuple[str, ...]
    """A result gets the first."""
    media: str = "stills"
    """The module of `pipelines.scenes` that opens such files."""
    pixels_per_byte: float = 1
    """Roughly, to share work out by the sizes of files."""


# A suffix only tells that a file is a clip. Its format is known by its content.
_OTHER_CLIPS = (
    ".m4v .mov .3gp .avi .mkv .webm .ts .mts .m2ts .mpg .mpeg .vob .dav .asf .wmv .flv .mxf .nut "
    ".ogv .y4m .h264 .264 .h265 .265 .hevc .mjpeg .mjpg"
)

KINDS = {
    "png": Kind((".png",)),
    "jpeg": Kind((".jpg", ".jpeg", ".jpe", ".jfif"), pixels_per_byte=6),
    "tiff": Kind((".tif", ".tiff")),
    "webp": Kind((".webp",), pixels_per_byte=6),
    "other stills": Kind((".bmp", ".jp2", ".j2k", ".pgm", ".ppm", ".pnm")),
    "products": Kind((".ntf", ".nitf", ".vrt", ".dim")),
    "mp4": Kind((".mp4",), "clips", 100),
    "other clips": Kind(tuple(_OTHER_CLIPS.split()), "clips", 100),
}
WRITTEN = ("png", "jpeg", "tiff", "mp4")
BY_SUFFIX = {suffix: kind for kind in KINDS.values() for suffix in kind.suffixes}
_CLIP_SUFFIXES = tuple(suffix for suffix, kind in BY_SUFFIX.items() if kind.media == "clips")


def is_clip(name: str) -> bool:
    return name.lower().endswith(_CLIP_SUFFIXES)


def suffix_of(name: str) -> str:
    return name[name.rfind(".") :].lower()


def kind_of(name: str) -> Kind:
    """A file of any other name may still be a still, which is known by its content."""
    return BY_SUFFIX.get(suffix_of(name), KINDS["other stills"])
