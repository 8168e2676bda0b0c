"""What an output has on record, in a bounded number of reads however old it is."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from pipelines.errors import MissingError, StorageError
from pipelines.output.ledger import TABLE_KEY
from pipelines.output.records import parse_record
from pipelines.output.summary import RunSummary
from pipelines.output.table import COLUMNS, completed, open_parquet
from pipelines.storage import Store

MOST_RUNS = 30
MOST_HISTORY_FILES = 100
_MOST_BYTES = 64 * 2**20  # Of runs, and again of history.
_READERS = 8
_HISTORY_COLUMNS = {"scene", "label", "task", "settings", "status", "run", "camera"}

Parsed = TypeVar("Parsed")


@dataclass(frozen=True)
class Records:
    table: pa.Table
    runs: list[RunSummary]
    """The last ones, oldest first."""
    history: list[pa.Table]
    is_history_whole: bool
    remarks: list[str]


def read_records(output: Store, table: pa.Table | None = None) -> Records:
    remarks: list[str] = []
    run_sizes, history_sizes = sizes_in(output, "runs", ".json"), sizes_in(output, "history")
    if table is None:
        table = _read_table(output, may_be_missing=bool(run_sizes))

    run_keys = _affordable(sorted(run_sizes, reverse=True), run_sizes, MOST_RUNS)
    runs = _read_all(output, run_keys[::-1], parse_record, remarks)
    # The table has every row that still stands. History adds those that were replaced, and its
    # largest files, the compacted ones, give the most of them for a read.
    by_size = sorted(history_sizes, key=lambda key: (history_sizes[key], key), reverse=True)
    small_enough = [key for key in by_size if history_sizes[key] <= _MOST_BYTES]
    history_keys = _affordable(small_enough, history_sizes, MOST_HISTORY_FILES)
    history = _read_all(output, history_keys, _parse_history, remarks)
    return Records(table, runs, history, len(history_keys) == len(by_size), remarks)


def sizes_in(output: Store, folder: str, suffix: str = ".parquet") -> dict[str, int]:
    """By key. Listing one folder spares the listing of every fused image."""
    return {key: each.size for key, each in output.list(folder).items() if key.endswith(suffix)}


def _read_table(output: Store, *, may_be_missing: bool) -> pa.Table:
    try:
        data = output.read(TABLE_KEY)
    except MissingError:
        if may_be_missing:
            return COLUMNS.empty_table()
        raise
    if stored := open_parquet(data, output.locate(TABLE_KEY)):
        return completed(stored[0].read())
    raise StorageError(f"{output.locate(TABLE_KEY)} is damaged: the next run rebuilds it")


def _affordable(keys: Sequence[str], sizes: dict[str, int], most: int) -> list[str]:
    """The first key, and the next ones that fit the budget."""
    chosen: list[str] = []
    spent = 0
    for key in keys:
        if len(chosen) < most and (not chosen or spent + sizes[key] <= _MOST_BYTES):
            chosen.append(key)
            spent += sizes[key]
    return chosen


def _read_all(
    output: Store, keys: Sequence[str], parse: Callable[[bytes], Parsed], remarks: list[str]
) -> list[Parsed]:
    def read(key: str) -> Parsed | None:
        try:
            return parse(output.read(key))
        except StorageError as error:
            remarks.append(str(error))
        except (pa.ArrowException, OSError, ValueError):
            remarks.append(f"{output.locate(key)} is damaged, and was passed over")
        return None

    with ThreadPoolExecutor(_READERS) as pool:
        return [parsed for parsed in pool.map(read, keys) if parsed is not None]


def _parse_history(data: bytes) -> pa.Table:
    file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
    return file.read(trend_columns(file.schema_arrow))


def trend_columns(schema: pa.Schema) -> list[str]:
    return [*sorted(_HISTORY_COLUMNS.intersection(schema.names)), *metric_columns(schema)]


def metric_columns(schema: pa.Schema) -> list[str]:
    floats = (field.name for field in schema if pa.types.is_floating(field.type))
    return [name for name in floats if name not in COLUMNS.names]
