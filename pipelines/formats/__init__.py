"""Image files to sources, and results to files."""

import io
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fusion.errors import InputError
from pipelines.errors import blaming
from pipelines.formats.photo.photographs import decode_photograph
from pipelines.formats.picture import HEADER_ONLY, Picture, Reading
from pipelines.formats.raster.pointers import is_pointer, read_pointer
from pipelines.formats.raster.sidecars import Sidecars
from pipelines.storage import File

# Naming the driver keeps GDAL from following a file that only points to other files.
_RASTER_DRIVERS = {
    "GTiff": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "JP2OpenJPEG": (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51"),
    "NITF": (b"NITF0", b"NSIF0"),
}
_MOST_BYTES_FETCHED_WHOLE = 24 * 2**20


def open_picture(file: File, reading: Reading | None = None) -> Picture:
    """With its sidecars. Of a large raster, only the header is read."""
    reading = reading or Reading()
    if not file.sidecars:
        return _open_alone(file, reading)
    sidecars = Sidecars(file)
    picture = _open_alone(file, sidecars.amend(reading))
    mask = sidecars.mask and _open_alone(sidecars.mask, replace(HEADER_ONLY, bands=("1",)))
    with blaming(str(file)):
        return sidecars.placed(picture, mask.pages[0] if mask else None)


def decode(data: bytes, name: str, reading: Reading | None = None) -> Picture:
    with blaming(name):
        if not data:
            raise InputError("the file is empty")
        if driver := _raster_driver(data):
            return _open_raster(lambda: io.BytesIO(data), name, driver, reading or Reading())
        return decode_photograph(data, reading or Reading())


def _open_alone(file: File, reading: Reading) -> Picture:
    if is_pointer(str(file)):
        return _open_pointer(file, reading)
    if file.is_cut:
        reading = replace(reading, most_values_held=0)
    is_large = file.size > _MOST_BYTES_FETCHED_WHOLE or not reading.most_values_held
    if is_large and (driver := _raster_driver(_start_of(file))):
        return _open_raster(file.open, str(file), driver, reading)
    return decode(file.read(), str(file), reading)


def _open_pointer(file: File, reading: Reading) -> Picture:
    """GDAL opens what it names with any driver, so each is first shown to be a plain raster."""
    pointer, parts = read_pointer(file), {}
    beside = {str(sidecar): sidecar for sidecar in file.sidecars.values()}
    with blaming(str(file)):
        for name, location in pointer.named.items():
            if not (part := beside.get(location)):
                raise InputError(f"it names {location}, which is not a file inside the input")
            parts[name] = part
        for part in parts.values():
            if (driver := _raster_driver(_start_of(part))) not in ("GTiff", "JP2OpenJPEG"):
                raise InputError(f"it names {part}, which is neither TIFF nor JPEG 2000")
            _open_raster(part.open, str(part), str(driver), HEADER_ONLY)
    openers = {name: part.open for name, part in parts.items()}
    document = pointer.document
    return _open_raster(lambda: io.BytesIO(document), str(file), pointer.driver, reading, openers)


def _open_raster(open_file: Callable[[], Any], name: str, *details: Any) -> Picture:
    from pipelines.formats.raster.rasters import open_raster  # GDAL is slow to import.

    with blaming(name):
        return open_raster(open_file, name, *details)


def _start_of(file: File) -> bytes:
    with file.open_to_sample() as start:
        return start.read(16)


def _raster_driver(start: bytes) -> str | None:
    return next((name for name, marks in _RASTER_DRIVERS.items() if start.startswith(marks)), None)
