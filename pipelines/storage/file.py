"""One file of a store, as a listing found it."""

import io
import zlib
from collections.abc import Mapping, Sequence
from typing import IO, NamedTuple

from pipelines.storage.local import LocalStore
from pipelines.storage.packed import Packed
from pipelines.storage.reader import RangeReader
from pipelines.storage.store import Store, Stored
from pipelines.storage.windows import open_spooled

_SAMPLE_BYTES = 2**16
_MOST_SIGNATURES = 4096
_SIGNATURES: dict[tuple[str, str | None], str] = {}
"""Of the files that were last read whole, which need not be asked for again."""


class File(NamedTuple):
    store: Store
    key: str
    size: int
    version: str | None = None
    """Any other is refused."""
    sidecars: Mapping[str, "File"] = {}
    """By kind, the only other files that may be read with it."""
    is_cut: bool = False
    """Whether only a part of it is wanted."""

    @classmethod
    def at(cls, store: Store, key: str = "") -> "File":
        """Whichever version is there."""
        return cls(store, key, stat(store, key).size)

    def __str__(self) -> str:
        return self.store.locate(self.key)

    def read(self) -> bytes:
        store, key = self.store.holder_of(self.key)
        packed = Packed.at(store, key)
        data = packed.read(self.version) if packed else store.read(key, self.version)
        if len(_SIGNATURES) > _MOST_SIGNATURES:
            _SIGNATURES.clear()
        _SIGNATURES[str(self), self.version] = signature_of(io.BytesIO(data), len(data))
        return data

    def signature(self) -> str:
        """What a copy has in common with the file: its size, and a checksum of three samples."""
        if self.version and (known := _SIGNATURES.get((str(self), self.version))):
            return known
        with self.open_to_sample() as file:
            signature = signature_of(file, self.size)
            if file.failure:
                raise file.failure
        return signature

    def open(self) -> RangeReader:
        store, key = self.store.holder_of(self.key)
        if packed := Packed.at(store, key):
            return packed.open(self.version)
        if self.is_cut and not isinstance(store, LocalStore):
            return open_spooled(store, key, self.version or store.stat(key).version, self.size)
        return store.open(key, self.version, self.size)

    def open_to_sample(self) -> RangeReader:
        """In the small blocks of a small file."""
        return (self if self.is_cut else self._replace(size=0)).open()


def stat(store: Store, key: str) -> Stored:
    """Also of a file in a tar or a zip file."""
    store, key = store.holder_of(key)
    packed = Packed.at(store, key)
    return packed.stat() if packed else store.stat(key)


def signature_of(file: IO[bytes] | RangeReader, size: int) -> str:
    checksum, last = 0, max(size - _SAMPLE_BYTES, 0)
    for start in sorted({0, last // 2, last}):
        file.seek(start)
        checksum = zlib.crc32(file.read(_SAMPLE_BYTES), checksum)
    return f"{size}-{checksum:08x}"


def names_of(files: Sequence[File]) -> str:
    """For an error that speaks only of roles."""
    more = f" and {len(files) - 4} more" if len(files) > 4 else ""
    return ", ".join(map(str, files[:4])) + more
