"""The metric table's columns, and its form as Parquet."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipelines.errors import ForeignFileError

FORMAT = 1
_METADATA_KEY = b"nightfuse"
_BATCH_ROWS = 2**14

Row = dict[str, Any]

COLUMNS = pa.schema(
    {
        "scene": pa.string(),
        "label": pa.string(),
        "task": pa.string(),
        "method": pa.string(),
        "settings": pa.string(),
        "status": pa.string(),
        "error": pa.string(),
        "bad_input": pa.bool_(),
        "warnings": pa.list_(pa.string()),
        "sources": pa.list_(pa.string()),
        "output": pa.string(),
        "output_version": pa.string(),
        "fingerprint": pa.string(),
        "run": pa.string(),
        "camera": pa.string(),
        "taken_at": pa.timestamp("us"),
        "width": pa.int64(),
        "height": pa.int64(),
        "seconds": pa.float64(),
        "scored": pa.list_(pa.string()),
    }
)


def to_table(rows: Sequence[Row]) -> pa.Table:
    """Rows as a table. Every key that is not one of `COLUMNS` is a metric."""
    keys = dict.fromkeys(key for row in rows for key in row)
    metrics = [pa.field(key, pa.float64()) for key in keys if key not in COLUMNS.names]
    return pa.Table.from_pylist(rows, pa.schema([*COLUMNS, *metrics]))


def latest_rows(tables: Iterable[pa.Table], without: str | None = None) -> pa.Table:
    """The last run's row for each scene and label, sorted by those, unless it has that status."""
    table = pa.concat_tables(tables, promote_options="default")
    order = pc.sort_indices(table, [(name, "ascending") for name in ("scene", "label", "run")])
    is_kept = np.ones(len(table), bool)
    scenes, labels = (table[name].take(order) for name in ("scene", "label"))
    differs = pc.or_(pc.not_equal(scenes[:-1], scenes[1:]), pc.not_equal(labels[:-1], labels[1:]))
    is_kept[:-1] = differs.to_numpy()
    if without:
        is_kept &= pc.not_equal(table["status"].take(order), without).to_numpy()
    return table.take(order.filter(is_kept))


def batches_of(table: pa.Table, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """Small enough to turn into Python objects, which take ten times the memory."""
    return iter(table.select(columns).to_batches(_BATCH_ROWS))


def to_parquet(table: pa.Table, notes: Mapping[str, Any]) -> bytes:
    metadata = {_METADATA_KEY: json.dumps({"format": FORMAT, **notes})}
    sink = pa.BufferOutputStream()
    pq.write_table(
        table.replace_schema_metadata(metadata), sink, compression="zstd", write_page_checksum=True
    )
    return sink.getvalue().to_pybytes()


def from_parquet(data: bytes, name: str) -> tuple[pa.Table, dict[str, Any]] | None:
    """A table and its notes, or None if the file is damaged or is not one of ours."""
    try:
        table = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True).read()
        notes = json.loads((table.schema.metadata or {})[_METADATA_KEY])
    except (pa.ArrowException, OSError, KeyError, ValueError):
        return None
    if notes["format"] > FORMAT:
        raise ForeignFileError(
            f"{name} has format {notes['format']}, and this release reads format {FORMAT}: "
            "upgrade nightfuse"
        )
    return (table, notes) if set(COLUMNS.names) <= set(table.column_names) else None
