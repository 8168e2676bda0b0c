"""Keeping the decoded frames of a deep stack on scratch disk, so that memory holds only a few."""

import math
import tempfile
import weakref
from functools import cached_property
from typing import IO, Any

import numpy as np

from fusion.engine.tiles import Region, whole
from fusion.sources.source import ArraySource, Derived, Image, Pixels, Source
from pipelines.errors import StorageError, first_line

_MOST_BYTES_IN_MEMORY = 64 * 2**20
_LARGEST_RASTER_PIXELS = 4096**2  # Larger ones are fused in tiles, each of which opens them anew.


class FrameCache:
    """Its file has no name, and is gone with the last of its frames, however the process ends."""

    def __init__(self) -> None:
        self._room = _MOST_BYTES_IN_MEMORY

    def keep(self, frame: Source) -> Source:
        pixels = math.prod(frame.shape)
        if pixels > _LARGEST_RASTER_PIXELS and not is_decoded(frame):
            return frame
        self._room -= pixels * frame.bands * frame.dtype.itemsize
        return frame if self._room >= 0 else _CachedFrame(frame, self)

    def write(self, array: Image) -> int:
        """Returns where the array starts."""
        try:
            start = self._file.seek(0, 2)
            self._file.write(np.ascontiguousarray(array).data)
            self._file.flush()
        except OSError as error:
            raise StorageError(
                f"cannot keep a stack's frames in {tempfile.gettempdir()}: {first_line(error)}"
            ) from error
        return start

    def read(self, start: int, shape: tuple[int, ...], dtype: Any, region: Region) -> Image:
        # Mapped for one read only: pages that stay mapped count as this process's memory.
        return np.array(np.memmap(self._file, dtype, "r", start, shape)[region])

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.raw.close)
        return file


class _CachedFrame:
    def __init__(self, frame: Source, cache: FrameCache) -> None:
        values, valid = frame.read(whole(frame.shape))
        self.shape, self.bands, self.dtype = frame.shape, frame.bands, frame.dtype
        self.has_gaps, self._cache = valid is not None, cache
        self._values, self._valid = (
            cache.write(values),
            None if valid is None else cache.write(valid),
        )

    def read(self, region: Region) -> Pixels:
        values = self._cache.read(self._values, (*self.shape, self.bands), self.dtype, region)
        if self._valid is None:
            return Pixels(values)
        return Pixels(values, self._cache.read(self._valid, self.shape, bool, region))


def is_decoded(source: Source) -> bool:
    """Whether all its pixels were decoded when it was opened."""
    if isinstance(source, Derived):
        return is_decoded(source.source)
    return isinstance(source, ArraySource | _CachedFrame)
