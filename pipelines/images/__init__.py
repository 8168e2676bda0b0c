"""Image files to arrays and back."""

from fusion.errors import InputError
from pipelines.errors import first_line
from pipelines.images.photographs import decode_photograph
from pipelines.images.picture import Picture
from pipelines.images.rasters import decode_raster, raster_driver
from pipelines.images.writing import SUFFIXES, Format, encode

__all__ = ["SUFFIXES", "Format", "Picture", "decode", "encode"]


def decode(data: bytes, name: str) -> Picture:
    """Decode a whole file, or raise an `InputError` that names it."""
    if not data:
        raise InputError(f"{name}: the file is empty")
    try:
        driver = raster_driver(data)
        return decode_raster(data, driver) if driver else decode_photograph(data)
    except MemoryError:
        raise
    except Exception as error:  # Decoders meet damaged data with all kinds of errors.
        raise InputError(f"{name}: {first_line(error)}") from error
