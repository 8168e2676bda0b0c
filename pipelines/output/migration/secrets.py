"""Taking the secrets out of the URLs that releases 0.1 and 0.2 stored."""

import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa

from fusion._support.urls import without_secrets
from pipelines.errors import MissingError
from pipelines.output.ledger.ledger import Ledger
from pipelines.output.runs.records import run_of_record
from pipelines.storage import Store

SECRET_IN_TAGS = "its tags hold a URL's login or signature"
_WITH_URLS = ("settings", "error", "warnings", "output")
_FILES_AT_ONCE = 16


def row_without_secrets(row: dict[str, Any], inputs: Iterable[str]) -> dict[str, Any]:
    """It may have been made from any of the `inputs`. A TIFF's tags name sources and settings."""
    clean = row | _clean({name: row[name] for name in _WITH_URLS})
    is_tagged = (image := row["output"] or "").startswith("fused/") and image.endswith(".tif")
    if is_tagged and any(without_secrets(text) != text for text in (*inputs, row["settings"])):
        clean["warnings"] = [*clean["warnings"], SECRET_IN_TAGS]
    return clean


def remove_secrets(ledger: Ledger, keys: Iterable[str]) -> None:
    """From the history and the records. The table, STAC and the report are written anew anyway."""
    records = filter(run_of_record, keys)
    with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
        list(pool.map(partial(_mend_record, ledger.store), records))
    ledger.rewrite_history(_table_without_secrets, _clean)


def _mend_record(store: Store, key: str) -> None:
    with suppress(MissingError):
        text = store.read(key).decode(errors="replace")
        if (clean := without_secrets(text)) != text:
            store.publish(key, clean.encode())


def _table_without_secrets(table: pa.Table) -> pa.Table:
    for name in _WITH_URLS:
        if (clean := _clean(values := table[name].to_pylist())) != values:
            column = pa.array(clean, table[name].type)
            table = table.set_column(table.schema.get_field_index(name), name, column)
    return table


def _clean(value: Any) -> Any:
    return json.loads(without_secrets(json.dumps(value, ensure_ascii=False)))
