"""Image files to sources, and results to files."""

import io

from fusion.errors import InputError
from pipelines.errors import blaming
from pipelines.formats.photographs import decode_photograph
from pipelines.formats.picture import Picture, Reading
from pipelines.storage import File

# Naming the driver keeps GDAL from following a file that only points to other files.
_RASTER_DRIVERS = {
    "GTiff": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "JP2OpenJPEG": (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51"),
}
_MOST_BYTES_FETCHED_WHOLE = 24 * 2**20


def open_picture(file: File, reading: Reading | None = None) -> Picture:
    """Of a large raster, only the header is read."""
    if file.size > _MOST_BYTES_FETCHED_WHOLE:
        with file._replace(size=0).open() as start:  # In the small blocks of a small file.
            driver = _raster_driver(start.read(16))
        if driver:
            from pipelines.formats.rasters import open_raster

            with blaming(str(file)):
                return open_raster(file.open, str(file), driver, reading or Reading())
    return decode(file.read(), str(file), reading)


def decode(data: bytes, name: str, reading: Reading | None = None) -> Picture:
    with blaming(name):
        if not data:
            raise InputError("the file is empty")
        if driver := _raster_driver(data):
            from pipelines.formats.rasters import open_raster  # GDAL is slow to import.

            return open_raster(lambda: io.BytesIO(data), name, driver, reading or Reading())
        return decode_photograph(data, reading or Reading())


def _raster_driver(start: bytes) -> str | None:
    return next((name for name, marks in _RASTER_DRIVERS.items() if start.startswith(marks)), None)
