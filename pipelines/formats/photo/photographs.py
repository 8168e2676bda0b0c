"""Reading PNG, JPEG and other photographs."""

import io
import math
import warnings
from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np
import PIL.Image
import PIL.ImageSequence
from PIL.ExifTags import Base

from fusion.errors import InputError
from fusion.scene.preparation import MAX_FRAMES
from fusion.sources.resampling import Affine
from fusion.sources.source import ArraySource, Image, Source, both
from pipelines.formats.capture import Capture
from pipelines.formats.contents import holds_data, soft_alpha
from pipelines.formats.photo.radiometric import (
    Thermogram,
    has_photograph,
    is_radiometric,
    photograph_of,
    thermogram_of,
    why_no_degrees,
)
from pipelines.formats.picture import Band, Picture, Reading, choose_bands, lacking, upright

MAX_PHOTOGRAPH_PIXELS = 170_000_000
_FORMATS = ("PNG", "JPEG", "BMP", "WEBP", "PPM", "GIF")
_PNG_BIT_DEPTH_OFFSET = 24
_COLOURS = {1: ["gray"], 3: ["red", "green", "blue"]}
# The most that each format can compress, and what its decoder leaves where the data ran out.
_MOST_PIXELS_PER_BYTE = {"PNG": 8 * 1032, "JPEG": 512}
_UNWRITTEN = {"PNG": 0, "JPEG": 128}


def decode_photograph(data: bytes, reading: Reading) -> Picture:
    with warnings.catch_warnings(action="ignore"):  # Of size, checked here, and of odd EXIF.
        photo = _load(data)
        exif = photo.getexif()
        capture = Capture.of(exif, photo.info.get("icc_profile"), photo.info.get("xmp"))
    orientation, remarks = exif.get(Base.Orientation), []
    why = why_no_degrees(exif.get(Base.Make))
    if reading.wants_photograph and has_photograph(data):
        photograph, turns = photograph_of(data)
        page, _ = _page(np.rot90(photograph, turns), None, orientation, reading)
        return Picture([page], capture=capture)
    if reading.wants_raw_counts and (thermogram := thermogram_of(data)):
        picture = _of_counts(thermogram, orientation, reading)
        return replace(picture, capture=capture, lacks_degrees=why or "its constants are damaged")
    if reading.wants_raw_counts and is_radiometric(data):
        remarks.append("its raw thermal frame cannot be read, so only the 8-bit rendering was used")
    pages: list[Source] = []
    soft = None
    for frame in _frames(photo):
        values, alpha = _pixels(frame, data)
        page, said = _page(values, alpha, orientation, reading)
        if alpha is not None and not (pages or said or reading.bands):
            soft = soft_alpha(upright(alpha, orientation))
        pages.append(reading.keep(page))
        remarks += said
    warned, soft = tuple(dict.fromkeys(remarks)), soft and reading.keep(soft)
    return Picture(pages, capture=capture, warnings=warned, alpha=soft, lacks_degrees=why)


def _of_counts(thermogram: Thermogram, orientation: int | None, reading: Reading) -> Picture:
    """Upright, unless the visible lies as the camera stored both, as its own photograph does."""
    counts, turns, constants, inset = thermogram

    def lies_across(shape: tuple[int, ...]) -> bool:
        return shape[1] > shape[0]

    is_across = lies_across(upright(np.rot90(counts, turns), orientation).shape)
    if reading.beside and lies_across(reading.beside) == lies_across(counts.shape) != is_across:
        turns, orientation = 0, None
    page, _ = _page(np.rot90(counts, turns), None, orientation, reading)
    framing = None
    if inset and reading.beside and sorted(reading.beside) == sorted(inset.photograph):
        # A slope along the offset, turned as the pictures are, tells where the offset then points.
        slope = np.add.outer([0, inset.down], [0, inset.right])
        (corner, across), (below, _) = upright(np.rot90(slope, turns), orientation).tolist()
        (rows, cols), step = reading.beside, inset.zoom * counts.shape[1] / inset.photograph[1]
        middle = Affine(c=corner - across - cols / 2, f=corner - below - rows / 2)
        framing = Affine(a=step, c=page.shape[1] / 2, e=step, f=page.shape[0] / 2) @ middle
    return Picture([page], holds_counts=True, thermometer=constants, framing=framing)


def _frames(photo: PIL.Image.Image) -> Iterable[PIL.Image.Image]:
    """An animation's frames are pages. The further pictures of a JPEG are previews."""
    count = 1 if photo.format == "MPO" else getattr(photo, "n_frames", 1)
    if count > MAX_FRAMES:
        raise InputError(f"{count} pages are over the limit of {MAX_FRAMES}")
    return PIL.ImageSequence.Iterator(photo) if count > 1 else [photo]


def _page(
    values: Image, alpha: Image | None, orientation: int | None, reading: Reading
) -> tuple[Source, list[str]]:
    values, remarks = np.atleast_3d(upright(values, orientation)), []
    bands = [Band(colour=colour) for colour in _COLOURS[values.shape[2]]]
    if alpha is not None:
        alpha = upright(alpha, orientation)
        if len(bands) in choose_bands(reading.bands or ("1",), [*bands, Band(colour="alpha")]):
            values, bands, alpha = np.dstack([values, alpha]), [*bands, Band(colour="alpha")], None
        elif holds_data(alpha):
            alpha, remarks = (
                None,
                [
                    "its alpha band looks like a picture, so it was not taken for transparency: "
                    "name it in --bands to fuse it"
                ],
            )
    if reading.bands:
        values = values[..., choose_bands(reading.bands, bands)]
    missing = lacking(values, reading.nodata)
    valid = both(None if alpha is None else alpha > 0, None if missing is None else ~missing)
    return ArraySource(values, valid=valid), remarks


def _load(data: bytes) -> PIL.Image.Image:
    try:
        photo = PIL.Image.open(io.BytesIO(data), formats=_FORMATS)
    except PIL.UnidentifiedImageError:
        raise InputError("not an image, or damaged at its start") from None
    (width, height), kind = photo.size, "JPEG" if photo.format == "MPO" else str(photo.format)
    if width * height > MAX_PHOTOGRAPH_PIXELS:
        raise InputError(
            f"{width}x{height} is over the limit of {MAX_PHOTOGRAPH_PIXELS:,} pixels for {kind}: "
            "store it as a tiled TIFF"
        )
    too_short = InputError(f"its header says {width}x{height}, but it holds fewer pixels")
    if width * height > len(data) * _MOST_PIXELS_PER_BYTE.get(kind, math.inf):
        raise too_short
    photo.load()
    # Pillow takes a stream that ends in good order, but early, without a word.
    last_row = np.asarray(photo.crop((0, height - 1, width, height)))
    if kind in _UNWRITTEN and (last_row == _UNWRITTEN[kind]).all():
        from pipelines.formats.gdal import decodes_strictly

        if not decodes_strictly(data, kind):
            raise too_short
    return photo


def _pixels(photo: PIL.Image.Image, data: bytes) -> tuple[Image, Image | None]:
    """The grey or RGB values, and the alpha."""
    if photo.format == "PNG" and data[_PNG_BIT_DEPTH_OFFSET] == 16 and photo.mode != "I;16":
        if photo.tell():
            raise InputError("an animated PNG of 16-bit colour is not read: store it as a TIFF")
        deep, is_grey = _deep_colour(data), data[_PNG_BIT_DEPTH_OFFSET + 1] == 4
        alpha = deep[..., 3] if deep.shape[2] > 3 else None
        return deep[..., 0] if is_grey else deep[..., 2::-1], alpha
    if photo.format == "PPM" and photo.mode == "RGB" and (white := _white_of_ppm(data)) > 255:
        scaled = np.rint(_deep_colour(data)[..., ::-1] * np.float32(65535 / white))
        return scaled.clip(0, 65535).astype(np.uint16), None
    if photo.mode in ("I", "I;16"):
        grey, clear = np.asarray(photo).astype(np.uint16), photo.info.get("transparency")
        return grey, None if clear is None else (grey != clear) * np.uint16(65535)
    alpha = np.asarray(photo.convert("RGBA"))[..., 3] if photo.has_transparency_data else None
    if photo.mode in ("L", "RGB", "F"):
        return np.asarray(photo), alpha
    if photo.mode in ("1", "LA"):
        return np.asarray(photo.convert("L")), alpha
    colour = np.asarray(photo.convert("RGBA"))[..., :3]
    is_grey_palette = photo.mode == "P" and (colour == colour[..., :1]).all()
    return colour[..., 0] if is_grey_palette else colour, alpha


def _deep_colour(data: bytes) -> Image:
    """As BGR or BGRA. Pillow keeps only 8 bits of these."""
    deep = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if deep is None:
        raise InputError("the file is truncated or damaged")
    return np.asarray(deep)


def _white_of_ppm(data: bytes) -> int:
    """Pillow has read it from the header, but tells only the decoder, and only before loading."""
    arguments = PIL.Image.open(io.BytesIO(data)).tile[0].args
    return int(arguments[-1]) if isinstance(arguments, tuple) else 255
