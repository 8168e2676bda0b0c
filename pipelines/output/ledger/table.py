"""The metric table's columns, and its form as Parquet."""

import json
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipelines.errors import ForeignFileError
from pipelines.scenes.sightings import TRACK

FORMAT = 3
"""Releases 0.1 and 0.2 both marked theirs as 1."""
WITHDRAWN = "withdrawn"
"""The status of a result that should never have been made. Its `error` says why."""
_METADATA_KEY = b"nightfuse"
_GEO = {
    "version": "1.1.0",
    "primary_column": "footprint",
    "columns": {"footprint": {"encoding": "WKB", "geometry_types": []}},
}
"""What makes it GeoParquet. With no CRS named, that is in longitude and latitude."""
BATCH_ROWS = 2**14
"""Few enough to turn into Python objects, which take ten times the memory."""
_MOST_BYTES_HELD = 32 * 2**20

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
        "files_per_role": pa.list_(pa.int32()),
        "source_versions": pa.list_(pa.string()),
        "source_signature": pa.string(),
        "kept_output": pa.string(),
        "doubts": pa.list_(pa.string()),
        "offset_px": pa.float64(),
        "clock_offset": pa.float64(),
        "segment_starts": pa.list_(pa.float64()),
        "valid_fraction": pa.float64(),
        "pixel_hashes": pa.list_(pa.int64()),
        "sensor": pa.string(),
        "sidecars": pa.list_(pa.string()),
        "cloud_fraction": pa.float64(),
        "time_gap_s": pa.float64(),
        "crs": pa.string(),
        "footprint": pa.binary(),
        "raster": pa.string(),
        "moved_px": pa.float64(),
        "spec": pa.string(),
        "recipe": pa.string(),
        "revision": pa.int32(),
        "t_min_c": pa.float64(),
        "t_max_c": pa.float64(),
        "temperature": pa.string(),
        "duration": pa.float64(),
        "watched": pa.string(),
        "unseen": pa.list_(pa.list_(pa.float64())),
        "telling_at": pa.float64(),
        "tracks": pa.list_(TRACK),
        "excerpts": pa.list_(pa.list_(pa.float64())),
        "mended": pa.list_(pa.string()),
    }
)
_IN_EVERY_TABLE = set(COLUMNS.names[: COLUMNS.names.index("scored") + 1])
"""Later columns are null in the rows of earlier releases."""


def to_table(rows: Sequence[Row]) -> pa.Table:
    """Rows as a table. Every key that is not one of `COLUMNS` is a metric."""
    keys = dict.fromkeys(key for row in rows for key in row)
    metrics = [pa.field(key, pa.float64()) for key in keys if key not in COLUMNS.names]
    return pa.Table.from_pylist(rows, pa.schema([*COLUMNS, *metrics]))


def to_tables(rows: Iterable[Row]) -> list[pa.Table]:
    """A batch at a time, so that the rows are never all held."""
    left = iter(rows)
    return list(map(to_table, iter(lambda: list(islice(left, BATCH_ROWS)), [])))


def completed(rows: pa.Table, schema: pa.Schema = COLUMNS) -> pa.Table:
    """A table or a batch, with nulls for the columns that it lacks."""
    for field in (field for field in schema if field.name not in rows.schema.names):
        rows = rows.append_column(field, pa.nulls(len(rows), field.type))
    return rows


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


def to_parquet(table: pa.Table, notes: Mapping[str, Any]) -> bytes:
    sink = pa.BufferOutputStream()
    write_parquet(sink, table.schema, table.combine_chunks().to_batches(BATCH_ROWS), notes)
    return sink.getvalue().to_pybytes()


def write_parquet(
    sink: Any, schema: pa.Schema, batches: Iterable[pa.RecordBatch], notes: Mapping[str, Any]
) -> None:
    metadata = {_METADATA_KEY: json.dumps({"format": FORMAT, **notes}), b"geo": json.dumps(_GEO)}
    schema = schema.with_metadata(metadata)
    with pq.ParquetWriter(sink, schema, compression="zstd", write_page_checksum=True) as writer:
        for batch in filter(len, batches):
            writer.write_batch(batch)


def open_parquet(data: bytes, name: str) -> tuple[pq.ParquetFile, dict[str, Any]] | None:
    """A table's file and its notes, or None if it is damaged anywhere or is not one of ours."""
    source = _on_disk(data) if len(data) > _MOST_BYTES_HELD else pa.BufferReader(data)
    try:
        file = pq.ParquetFile(source, page_checksum_verification=True, pre_buffer=False)
        notes = json.loads((file.schema_arrow.metadata or {})[_METADATA_KEY])
        if notes["format"] > FORMAT:
            raise ForeignFileError(
                f"{name} has format {notes['format']}, and this release reads format {FORMAT}: "
                "upgrade nightfuse"
            )
        rows = sum(map(len, file.iter_batches(BATCH_ROWS)))
    except (pa.ArrowException, OSError, KeyError, ValueError):
        return None
    is_whole = rows == file.metadata.num_rows and _IN_EVERY_TABLE.issubset(file.schema_arrow.names)
    return (file, notes) if is_whole else None


def _on_disk(data: bytes) -> IO[bytes]:
    file = tempfile.TemporaryFile()  # noqa: SIM115  It lives as long as the table that reads it.
    file.write(data)
    return file


def is_other_table(data: bytes) -> bool:
    """Whether it is sound Parquet with columns of its own, and so somebody's work."""
    try:
        return not {"scene", "fingerprint"} & set(pq.read_schema(pa.BufferReader(data)).names)
    except (pa.ArrowException, OSError):
        return False
