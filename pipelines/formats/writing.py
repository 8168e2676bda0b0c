"""Choosing a format for a result, and writing a PNG or a JPEG."""

import io
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
import PIL.Image

from fusion.engine.running import Engine, joined
from fusion.engine.tiles import Region, whole
from fusion.errors import InputError
from fusion.sources.ranges import nominal_range
from fusion.sources.source import Image, Pixels, Source, as_source
from pipelines.formats import decode
from pipelines.formats.capture import Capture
from pipelines.formats.kinds import KINDS
from pipelines.formats.picture import Metadata
from pipelines.storage import Spliced

Format = Literal["png", "jpeg", "tiff"]

_DTYPES = {"png": (np.uint8, np.uint16), "jpeg": (np.uint8,)}
_JPEG_QUALITY = 95
_LONGEST_JPEG_SIDE = 65_500
_LARGEST_PNG_PIXELS = 64_000_000


class Written(NamedTuple):
    file: Path | Spliced
    stored: Source
    """The file's pixels, with whatever its format lost."""
    valid_count: int
    warnings: tuple[str, ...] = ()


def usual_format(engine: Engine, metadata: Metadata) -> Format:
    """PNG, or TIFF where PNG would lose something."""
    scene = engine.scene
    is_placed = metadata.georeference or metadata.sensor_model
    suits_png = (
        scene.dtype in _DTYPES["png"]
        and engine.bands in (1, 3)
        and not is_placed
        and metadata.nodata is None
        and math.prod(engine.shape) <= _LARGEST_PNG_PIXELS
    )
    return "png" if suits_png else "tiff"


def write_photograph(
    engine: Engine,
    parts: Iterator[tuple[Region, Pixels]],
    folder: Path,
    file_format: Format,
    metadata: Metadata,
) -> Written:
    scene, file = engine.scene, folder / f"result{KINDS[file_format].suffixes[0]}"
    if engine.bands not in (1, 3):
        raise InputError(f"{file_format} cannot hold {engine.bands} bands: use tiff, or --bands")

    image = fused = joined(engine, parts)
    is_placed = metadata.georeference or metadata.sensor_model
    losses = [f"{file_format} does not keep the georeference"] if is_placed else []
    if not (keeps_dtype := scene.dtype in _DTYPES[file_format]):
        deepest = np.dtype(_DTYPES[file_format][-1])
        losses.append(f"{file_format} cannot hold {scene.dtype}: scaled to {deepest}")
        unit = np.nan_to_num(scene.value_range.to_unit(np.asarray(fused)))
        image = nominal_range(deepest).from_unit(unit, deepest)
    if file_format == "png":
        data = _png(np.asarray(image), _alpha(fused, image.dtype, metadata.alpha), metadata.capture)
    else:
        data = _jpeg(np.asarray(image), metadata.capture)
    if [band.colour for band in metadata.bands] == ["blue", "green", "red"]:
        losses.append(f"{file_format} shows the blue band as red: use --bands red,green,blue")
    file.write_bytes(data)
    is_exact = keeps_dtype and file_format == "png"
    stored = as_source(fused, file.name) if is_exact else decode(data, file.name).pages[0]
    return Written(file, stored, int(np.ma.count(fused)) // engine.bands, tuple(losses))


def _alpha(fused: Image, dtype: np.dtype[Any], soft: Source | None) -> Image | None:
    """The reference's, but opaque where other frames fill its holes."""
    opaque = np.array(np.iinfo(dtype).max)
    if soft and soft.shape == fused.shape[:2]:
        own = nominal_range(soft.dtype).to_unit(soft.read(whole(soft.shape)).values[..., 0])
        opaque = np.where(own > 0, np.rint(own * opaque), opaque)
    elif not np.ma.is_masked(fused):
        return None
    return np.where(np.ma.getmaskarray(fused)[..., 0], 0, opaque).astype(dtype)


def _png(image: Image, alpha: Image | None, capture: Capture) -> bytes:
    rows, cols, bands = image.shape
    if alpha is not None:
        image = np.dstack([np.broadcast_to(image[..., ::-1], (rows, cols, 3)), alpha])
    elif bands == 3:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    written, data = cv2.imencode(".png", image)
    if not written:
        raise InputError(f"png cannot hold {cols}x{rows} pixels: use tiff")
    return capture.added_to_png(data.tobytes(), min(image.shape[2], 3))


def _jpeg(image: Image, capture: Capture) -> bytes:
    rows, cols, bands = image.shape
    if max(rows, cols) > _LONGEST_JPEG_SIDE:
        raise InputError(f"jpeg cannot hold {cols}x{rows} pixels: use tiff")
    photo, file = PIL.Image.fromarray(image if bands == 3 else image[..., 0]), io.BytesIO()
    tags = {"exif": capture.exif, "xmp": capture.xmp, "icc_profile": capture.profile_for(bands)}
    photo.save(file, "JPEG", quality=_JPEG_QUALITY, **tags)
    return file.getvalue()
