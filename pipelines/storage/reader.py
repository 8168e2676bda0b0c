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
