"""One file of a store, as a listing found it."""

from collections.abc import Sequence
from typing import NamedTuple

from pipelines.storage.reader import RangeReader
from pipelines.storage.store import Store


class File(NamedTuple):
    store: Store
    key: str
    size: int
    version: str | None = None
    """Any other is refused."""

    @classmethod
    def at(cls, store: Store, key: str = "") -> "File":
        """Whichever version is there."""
        return cls(store, key, store.stat(key).size)

    def __str__(self) -> str:
        return self.store.locate(self.key)

    def read(self) -> bytes:
        return self.store.read(self.key, self.version)

    def open(self) -> RangeReader:
        return self.store.open(self.key, self.version, self.size)


def names_of(files: Sequence[File]) -> str:
    """For an error that speaks only of roles."""
    more = f" and {len(files) - 4} more" if len(files) > 4 else ""
    return ", ".join(map(str, files[:4])) + more
