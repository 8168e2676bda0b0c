"""What an output has on record of earlier runs, in a bounded number of reads however old it is."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from pipelines.errors import StorageError
from pipelines.output.ledger.table import completed
from pipelines.output.runs.records import parse_record, run_of_record
from pipelines.output.runs.summary import RunSummary
from pipelines.report.findings.columns import metric_columns
from pipelines.storage import Store

MOST_RUNS = 30
HISTORY_COLUMNS = ["scene", "label", "task", "settings", "status", "run", "camera", "doubts"]
_MOST_RECORD_BYTES, _MOST_HISTORY_BYTES = 64 * 2**20, 8 * 2**20
_LEAST_RUNS = 3  # However large they are: enough to tell what is new, after a failed start too.
_MOST_HISTORY_FILES = 100
_READERS = 8

Parsed = TypeVar("Parsed")


def read_runs(output: Store, remarks: list[str]) -> list[RunSummary]:
    """The last ones, oldest first."""
    sizes = {key: size for key, size in sizes_in(output, "runs", "").items() if run_of_record(key)}
    keys: list[str] = []
    spent = 0
    for key in sorted(sizes, reverse=True)[:MOST_RUNS]:
        spent += sizes[key]
        if len(keys) < _LEAST_RUNS or spent <= _MOST_RECORD_BYTES:
            keys.append(key)
    return _read_all(output, keys[::-1], parse_record, remarks)


def is_concluded(run: RunSummary) -> bool:
    """Whether it came to its end, and so has seen all that it was asked to look at."""
    return run.status in ("ok", "failed") and run.error is None


def read_history(
    output: Store, is_needed: Callable[[str], bool], remarks: list[str]
) -> tuple[list[pa.Table], bool]:
    """The rows that some of the last runs made, and whether there was room for all of them."""
    sizes = sizes_in(output, "history")
    runs = sorted({key.split("/")[1] for key in sizes})[-MOST_RUNS:]
    needed: Collection[str] = set(filter(is_needed, runs))
    wanted = sorted((key for key in sizes if key.split("/")[1] in needed), reverse=True)
    keys: list[str] = []
    spent = 0
    for key in wanted:
        if len(keys) < _MOST_HISTORY_FILES and spent + sizes[key] <= _MOST_HISTORY_BYTES:
            keys.append(key)
            spent += sizes[key]
    return _read_all(output, keys, _parse_history, remarks), keys == wanted


def sizes_in(output: Store, folder: str, suffix: str = ".parquet") -> dict[str, int]:
    """By key. Listing one folder spares the listing of every fused image."""
    return {key: each.size for key, each in output.list(folder).items() if key.endswith(suffix)}


def _read_all(
    output: Store, keys: Sequence[str], parse: Callable[[bytes], Parsed], remarks: list[str]
) -> list[Parsed]:
    def read(key: str) -> Parsed | None:
        try:
            return parse(output.read(key))
        except StorageError as error:
            remarks.append(str(error))
        except (pa.ArrowException, OSError, ValueError, KeyError):
            remarks.append(f"{output.locate(key)} is damaged, and was passed over")
        return None

    with ThreadPoolExecutor(_READERS) as pool:
        return [parsed for parsed in pool.map(read, keys) if parsed is not None]


def _parse_history(data: bytes) -> pa.Table:
    file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
    names = [*HISTORY_COLUMNS, *metric_columns(file.schema_arrow)]
    return completed(file.read(names)).select(names)
