"""Folders. fsspec's local files are not written atomically, and linked folders are not listed."""

import errno
import fcntl
import os
import re
import secrets
import sys
import time
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from pipelines.storage.reader import RangeReader
from pipelines.storage.spliced import Spliced, read_range
from pipelines.storage.store import DEAD_LINK, PASSED_OVER, REPEATED, Store, Stored

_CACHED_BYTES = 32 * 2**20
_PARTIAL = re.compile(r"\.[0-9a-f]{16}\.partial")


def is_partial(key: str) -> bool:
    """Whether a file is one that is being written, or was when its writer died."""
    return key.endswith(".partial") and bool(_PARTIAL.fullmatch(key.rpartition("/")[2]))


class LocalStore(Store):
    protocols = (None, "file", "local")

    @classmethod
    def _at(cls, protocol: str, path: str, options: dict[str, Any]) -> Store:
        return cls(str(Path(path).expanduser().resolve()))

    def _open(self, key: str, version: str | None, **caching: Any) -> RangeReader:
        with self._explaining("read", key):
            file = self._path(key).open("rb")

        @contextmanager
        def guard() -> Iterator[None]:
            with self._explaining("read", key):
                yield
                self._require(key, _version(file), version)  # It may be rewritten in place.

        return RangeReader(file, guard)

    def delete_all(self, keys: Collection[str]) -> None:
        """Folders that this leaves empty go too."""
        for key in keys:
            self.delete(key)
        folders = {folder for key in keys for folder in Path(key).parents[:-1]}
        for folder in sorted(folders, reverse=True):
            with suppress(OSError):
                self._path(str(folder)).rmdir()

    def _walk(self, folder: str) -> Iterator[tuple[str, Stored]]:
        if self._path(folder).exists():
            yield from _files(self._path(folder), f"{folder}/" if folder else "")

    def is_folder(self, key: str) -> bool:
        with self._explaining("see", key):
            return self._path(key).is_dir()

    def idle_seconds(self, key: str) -> float:
        with self._explaining("see", key):
            return time.time() - self._path(key).stat().st_mtime

    def _stat(self, key: str) -> Stored:
        return _stored(self._path(key).stat())

    def _fetch(self, key: str) -> tuple[bytes, str]:
        with self._path(key).open("rb") as file:
            return file.read(), _version(file)

    def _put(self, key: str, data: bytes) -> str:
        return _replace(self._path(key), [data])

    def _read_range(self, key: str, start: int, length: int) -> bytes:
        return read_range(self._path(key), start, length)

    def _upload(self, key: str, file: Spliced) -> str:
        return _replace(self._path(key), file.chunks())

    def _swap(self, key: str, data: bytes, version: str | None) -> str:
        path = self._path(key)
        if version is None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(exist_ok=False)
            try:
                return self._put(key, data)
            except OSError:
                path.unlink()
                raise
        with suppress(FileNotFoundError), path.open("r+b") as old:
            fcntl.flock(old, fcntl.LOCK_EX)  # Whoever waited here finds the file replaced.
            if self._stat(key).version == version:
                return self._put(key, data)
        raise FileExistsError

    def _delete(self, key: str) -> None:
        self._path(key).unlink()

    def _path(self, key: str) -> Path:
        return Path(self.locate(key))


def _replace(path: Path, chunks: Iterable[bytes | memoryview]) -> str:
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("wb") as file:
            _write(file, chunks)
            file.flush()
            os.fsync(file.fileno())
        version = _stored(partial.stat()).version
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return version


def _write(file: IO[bytes], chunks: Iterable[bytes | memoryview]) -> None:
    """A large file goes to the disk as it is written, and pushes no other out of the cache."""
    due = _CACHED_BYTES
    for chunk in chunks:
        file.write(chunk)
        if sys.platform == "linux" and file.tell() >= due:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            due += _CACHED_BYTES


def _files(root: Path, prefix: str) -> Iterator[tuple[str, Stored]]:
    """Each folder counts once: under its own name, or else under the first link that reaches it."""
    seen: dict[tuple[int, int], str] = {}
    folders, links = [(str(root), prefix)], deque[tuple[str, str]]()
    while folders or links:
        folder, below = folders.pop() if folders else links.popleft()
        linked: list[tuple[str, str]] = []
        try:
            status = Path(folder).stat()
            if (first := seen.setdefault((status.st_dev, status.st_ino), below)) != below:
                yield below[:-1], Stored(f"{REPEATED} {first or './'}", PASSED_OVER)
                continue
            entries = os.scandir(folder)
        except OSError as error:
            if below == prefix:
                raise
            yield below[:-1], Stored(f"it cannot be listed: {error.strerror}", PASSED_OVER)
            continue
        with entries:
            for entry in entries:
                try:
                    if entry.is_dir():
                        if entry.name != "lost+found":
                            place = entry.path, f"{below}{entry.name}/"
                            (linked if entry.is_symlink() else folders).append(place)
                    elif entry.is_file():
                        yield below + entry.name, _stored(entry.stat())
                    elif entry.is_symlink():
                        yield below + entry.name, DEAD_LINK
                except OSError as error:
                    if error.errno != errno.ENOENT:
                        why = f"it cannot be followed: {error.strerror}"
                        yield below + entry.name, Stored(why, PASSED_OVER)
        if linked:  # In an order that is the same every night.
            links = deque(sorted([*links, *linked], key=lambda place: place[1]))


def _version(file: IO[bytes]) -> str:
    return _stored(os.fstat(file.fileno())).version


def _stored(status: os.stat_result) -> Stored:
    return Stored(f"{status.st_size}-{status.st_mtime_ns}", status.st_size)
