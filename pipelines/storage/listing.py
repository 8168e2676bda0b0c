"""A listing in Arrow columns, which take a quarter of the memory that Python objects would."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple, Self

import pyarrow as pa

from pipelines.gc_pause import collector_paused
from pipelines.storage.store import Store, Stored

_COLUMNS = pa.schema({"key": pa.string(), "version": pa.string(), "size": pa.int64()})
_FILES_AT_ONCE = 2**14


class Listing(NamedTuple):
    table: pa.Table
    garbled: dict[str, Stored]
    """Files that Arrow cannot hold, since a name is not UTF-8."""

    @classmethod
    def of(cls, store: Store) -> Self:
        batches, garbled, files = [], dict[str, Stored](), store.walk()
        with collector_paused():
            while part := list(islice(files, _FILES_AT_ONCE)):
                try:
                    batches.append(_as_batch(part))
                except UnicodeEncodeError:
                    garbled |= {key: at for key, at in part if not _is_text(key + at.version)}
                    batches.append(_as_batch([each for each in part if each[0] not in garbled]))
        table = pa.Table.from_batches(batches, _COLUMNS)
        batches.clear()
        for place, name in enumerate(_COLUMNS.names):  # In one piece, `take` need not copy it.
            table = table.set_column(place, name, table.select([name]).combine_chunks()[0])
            pa.default_memory_pool().release_unused()
        return cls(table, garbled)

    def files(self, chosen: pa.Array | None = None) -> dict[str, Stored]:
        """By key: all, or those that a mask chooses and the garbled."""
        table = self.table if chosen is None else self.table.filter(chosen)
        files = dict(self.garbled)
        with collector_paused():
            for batch in table.to_batches(_FILES_AT_ONCE):
                keys, versions, sizes = (c.to_numpy(zero_copy_only=False).tolist() for c in batch)
                files.update(zip(keys, map(Stored, versions, sizes), strict=True))
        return files


def _as_batch(files: Sequence[tuple[str, Stored]]) -> pa.RecordBatch:
    keys, stored = [key for key, _ in files], [stored for _, stored in files]
    return pa.record_batch([keys, [s[0] for s in stored], [s[1] for s in stored]], _COLUMNS)


def _is_text(name: str) -> bool:
    return name.encode(errors="replace").decode() == name
