"""GDAL, set up to read only what it is given, quietly, in bounded memory."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import rasterio

_OPTIONS = {
    "GDAL_CACHEMAX": 128 * 2**20,
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",  # No fingerprint covers sidecar files.
    "GDAL_PAM_ENABLED": False,
    "GDAL_NUM_THREADS": "1",
}
_ONE_THREAD_AT_A_TIME = threading.RLock()  # An open file, and Python's warning filters, need it.


@contextmanager
def gdal(**options: bool) -> Iterator[None]:
    quiet = warnings.catch_warnings(
        action="ignore", category=rasterio.errors.NotGeoreferencedWarning
    )
    settings = rasterio.Env(session=rasterio.session.DummySession(), **_OPTIONS | options)
    with _ONE_THREAD_AT_A_TIME, settings, quiet:
        yield


def decodes_strictly(data: bytes, driver: str) -> bool:
    """Whether a PNG or a JPEG decodes to its end with no complaint."""
    with gdal(GDAL_ERROR_ON_LIBJPEG_WARNING=True), rasterio.MemoryFile(data) as file:
        try:
            with file.open(driver=driver) as image:
                image.read()
        except rasterio.errors.RasterioError:
            return False
    return True
