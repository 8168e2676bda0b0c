"""Reading a small part of a remote file, each byte of it once on a node."""

from contextlib import nullcontext
from functools import cache
from typing import Any

from pipelines.errors import ChangedError
from pipelines.storage.reader import RangedFile, RangeReader
from pipelines.storage.spool import Blocks, Spool, on_scratch
from pipelines.storage.store import Store

_BLOCK_BYTES = 2**15


def open_spooled(store: Store, key: str, version: str, size: int) -> RangeReader:
    """Surveying, fusing, scoring and the report all read the same windows."""
    name, remote = store.locate(key), cache(lambda: store.open_exactly(key, version))
    with on_scratch(name):
        spool = Spool(f"{store.endpoint} {name} {version}", _BLOCK_BYTES)

    def read(start: int, stop: int) -> bytes:
        def fetch(number: int) -> Blocks:
            """All that this read lacks, in one request."""
            first, end = number * _BLOCK_BYTES, min(stop + -stop % _BLOCK_BYTES, size)
            remote().seek(first)
            if len(data := remote().read(end - first)) < end - first:
                raise remote().failure or ChangedError(f"{name} changed while it was being read")
            starts = range(0, len(data), _BLOCK_BYTES)
            return enumerate((data[at : at + _BLOCK_BYTES] for at in starts), number)

        with on_scratch(name):
            return spool.read(start, stop, fetch, lanes=1)

    file: Any = RangedFile(read, size)
    return RangeReader(file, nullcontext)
