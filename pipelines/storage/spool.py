"""Blocks of files on a node's scratch disk, so that its processes fetch each only once."""

import fcntl
import gc
import hashlib
import os
import shutil
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pipelines.errors import StorageError, first_line

BLOCK_BYTES = 2**20
MOST_IDLE_BYTES = 2 * 2**30
"""Of files that no process has open. Past it, those that were used longest ago go."""

Blocks = Iterable[tuple[int, bytes]]


class Spool:
    """The blocks of one version of one file. They stay for at least as long as this lives."""

    def __init__(self, identity: str, block_bytes: int = BLOCK_BYTES) -> None:
        self._block_bytes = block_bytes
        self._folder = _root() / hashlib.sha256(identity.encode()).hexdigest()[:32]
        is_new = not self._folder.exists()
        while not self._hold():
            pass
        if is_new:
            _trim(MOST_IDLE_BYTES)

    def read(self, start: int, stop: int, fetch: Callable[[int], Blocks], lanes: int) -> bytes:
        """`fetch(n)` gives block n, and any that come with it. `lanes` of it may run at once."""
        parts, size = [], self._block_bytes
        for number in range(start // size, -(-stop // size)):
            block, first = self._folder / str(number), number * size
            if not block.exists():
                with (self._folder / f"lane-{number % lanes}").open("w") as lane:
                    fcntl.flock(lane, fcntl.LOCK_EX)
                    for each, data in () if block.exists() else fetch(number):
                        (partial := self._folder / f"{each}.part").write_bytes(data)
                        partial.replace(self._folder / str(each))
            with block.open("rb") as file:
                file.seek(skipped := max(start - first, 0))
                parts.append(file.read(stop - first - skipped))
        return b"".join(parts)

    def _hold(self) -> bool:
        """False if the folder was removed just before it was locked."""
        with suppress(FileNotFoundError):
            self._folder.parent.mkdir(mode=0o700, exist_ok=True)
            if self._folder.parent.lstat().st_uid != os.getuid():
                raise PermissionError(f"{self._folder.parent} belongs to another user")
            self._folder.mkdir(exist_ok=True)
            descriptor = os.open(self._folder, os.O_RDONLY)
            weakref.finalize(self, os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            os.utime(self._folder)
            return os.fstat(descriptor).st_nlink > 0
        return False


@contextmanager
def on_scratch(name: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = first_line(error)
        raise StorageError(f"cannot keep {name} on the scratch disk: {cause}") from error


@contextmanager
def spooling() -> Iterator[None]:
    """Around a job, so that it leaves no blocks on its own machine."""
    try:
        yield
    finally:
        _trim(0)
        if _root().exists():
            gc.collect()  # Open rasters hold their spools, and are held in cycles.
            _trim(0)


def _trim(most_bytes: int) -> None:
    """Remove the blocks of files that no process has open, but for the last `most_bytes`."""
    with suppress(OSError):
        for folder in sorted(_root().iterdir(), key=os.path.getmtime, reverse=True):
            descriptor = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
            with suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                most_bytes -= BLOCK_BYTES + sum(block.stat().st_size for block in folder.iterdir())
                if most_bytes < 0:
                    shutil.rmtree(folder, ignore_errors=True)
            os.close(descriptor)
        _root().rmdir()


def _root() -> Path:
    """Not under `tempfile.gettempdir()`, which is a folder of its own in each worker."""
    return Path(os.environ.get("TMPDIR") or "/tmp", f"nightfuse-spool-{os.getuid()}")
