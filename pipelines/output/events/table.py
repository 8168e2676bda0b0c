"""The table of events, and its form as Parquet."""

import json
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from pipelines.errors import ForeignFileError, MissingError
from pipelines.output.ledger.table import Row, completed
from pipelines.storage import Store

EVENTS_KEY = "events.parquet"

_FORMAT, _METADATA_KEY = 1, b"nightfuse-events"
_COLUMNS = pa.schema(
    {
        "event": pa.string(),
        "camera": pa.string(),
        "start": pa.timestamp("us"),
        "end": pa.timestamp("us"),
        "peak_at": pa.timestamp("us"),
        "scenes": pa.list_(pa.string()),
        "box": pa.list_(pa.int32()),
        "score": pa.float64(),
        "picture": pa.string(),
        "clip": pa.string(),
        "label": pa.string(),
        "offset": pa.float64(),
        "run": pa.string(),
    },
    metadata={_METADATA_KEY: json.dumps({"format": _FORMAT})},
)


def read_events(store: Store, *, may_be_damaged: bool = True) -> pa.Table:
    """Empty if there is none, or if it is damaged: the next run makes it again."""
    try:
        data = store.read(EVENTS_KEY)
    except MissingError:
        return _COLUMNS.empty_table()
    try:
        table = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True).read()
    except (pa.ArrowException, OSError):
        table = _COLUMNS.empty_table() if may_be_damaged else pa.table({})
    notes = (table.schema.metadata or {}).get(_METADATA_KEY)
    if not notes or json.loads(notes)["format"] > _FORMAT:
        raise ForeignFileError(
            f"{store.locate(EVENTS_KEY)} is no table that this release wrote: move it away"
        )
    return completed(table, _COLUMNS)


def publish_events(store: Store, rows: Sequence[Row]) -> str:
    """Returns the file's version."""
    sink, table = pa.BufferOutputStream(), pa.Table.from_pylist(rows, _COLUMNS)
    pq.write_table(table, sink, compression="zstd", write_page_checksum=True)
    return store.publish(EVENTS_KEY, sink.getvalue().to_pybytes())
