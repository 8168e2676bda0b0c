"""A stored file as decoders want it."""

import io
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import IO

from fusion.errors import NightfuseError


class RangeReader(io.RawIOBase):
    """Decoders report a failed read as damage, so this remembers the true cause."""

    def __init__(self, file: IO[bytes], guard: Callable[[], AbstractContextManager[None]]) -> None:
        self._file, self._guard = file, guard
        self.failure: NightfuseError | None = None

    def read(self, size: int | None = -1) -> bytes:
        try:
            with self._guard():
                return self._file.read(-1 if size is None else size)
        except NightfuseError as error:
            self.failure = error
            return b""

    def seek(self, offset: int, whence: int = 0) -> int:
        self._file.seek(offset, whence)  # Over SFTP, this returns nothing.
        return self._file.tell()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._file.close()
        super().close()


class RangedFile(io.RawIOBase):
    """A file, from a function that reads from one place up to another."""

    def __init__(self, read: Callable[[int, int], bytes], size: int) -> None:
        self._read, self._size, self._position = read, size, 0

    def read(self, size: int = -1) -> bytes:
        start = self._position
        stop = self._size if size < 0 else min(start + size, self._size)
        data = self._read(start, stop) if start < stop else b""
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        self._size, self._read = 0, lambda start, stop: b""  # Which lets go of what it read from.
