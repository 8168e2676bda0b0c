"""Files that may well hold sources, in a format that is not read. They must not pass unseen."""

from pipelines.archive.names.images import is_hidden
from pipelines.formats.kinds import suffix_of
from pipelines.readers import is_extra
from pipelines.storage.packed import PACK_SUFFIXES

_CURES = {
    "unpack it": ".7z .rar .gz .bz2 .xz .zst",
    "convert it to GeoTIFF, as with gdal_translate": (
        ".hdf .h5 .he5 .nc .img .ecw .sid .bil .bsq .bip .pix .n1"
    ),
    "export it as TIFF or PNG": (
        ".heic .heif .avif .jxl .gif .exr .hdr .dng .cr2 .cr3 .nef .arw .orf .raf .rw2 .raw "
        ".dcm .nii .fits .seq .csq .is2"
    ),
    "copy its stream into Matroska, as with ffmpeg -c copy": (
        ".264 .h264 .265 .h265 .hevc .dav .flv .wmv .asf .mpg .mpeg .m2ts .3gp .mxf .mjpeg .ogv"
    ),
}
_CURE_OF = {suffix: cure for cure, suffixes in _CURES.items() for suffix in suffixes.split()}


def why_unread(key: str) -> str | None:
    """Of a file that pairing has no use for."""
    cure = _CURE_OF.get(suffix := suffix_of(key))
    if not cure or is_hidden(key) or is_extra(key) or key.lower().endswith(PACK_SUFFIXES):
        return None
    return f"{suffix} is not read: {cure}"
