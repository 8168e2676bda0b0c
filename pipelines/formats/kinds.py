"""The one table of the kinds of file that are read and written."""

from typing import NamedTuple


class Kind(NamedTuple):
    suffixes: tuple[str, ...]
    """A result gets the first."""
    media: str = "stills"
    """The module of `pipelines.scenes` that opens such files."""
    pixels_per_byte: float = 1
    """Roughly, to share work out by the sizes of files."""


KINDS = {
    "png": Kind((".png",)),
    "jpeg": Kind((".jpg", ".jpeg", ".jpe", ".jfif"), pixels_per_byte=6),
    "tiff": Kind((".tif", ".tiff")),
    "webp": Kind((".webp",), pixels_per_byte=6),
    "other stills": Kind((".bmp", ".jp2", ".j2k", ".pgm", ".ppm", ".pnm")),
    "products": Kind((".ntf", ".nitf", ".vrt", ".dim")),
    "mp4": Kind((".mp4",), "clips", 100),
    "other clips": Kind((".m4v", ".mov", ".avi", ".mkv", ".webm", ".mts", ".ts"), "clips", 100),
}
WRITTEN = ("png", "jpeg", "tiff", "mp4")
BY_SUFFIX = {suffix: kind for kind in KINDS.values() for suffix in kind.suffixes}


def suffix_of(name: str) -> str:
    return name[name.rfind(".") :].lower()


def kind_of(name: str) -> Kind:
    """A file of any other name may still be a still, which is known by its content."""
    return BY_SUFFIX.get(suffix_of(name), KINDS["other stills"])
