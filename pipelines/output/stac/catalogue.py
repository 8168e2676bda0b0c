"""Keeping `stac/` in step with the ledger: a collection for each label, a catalogue for each month.

Only the items that changed are written, and the documents above them. The ledger remembers how
far that has come, so a run that is killed leaves the rest to the next.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pipelines.errors import MissingError
from pipelines.output.ledger.ledger import Ledger
from pipelines.storage import Store, Stored

_KEY = re.compile(
    r"stac/(catalog|[^/]+/(collection|(\d{4}-\d\d|undated)/(catalog|[\w.-]*-[0-9a-f]{12})))\.json"
)
_FACT, _MARK = "catalogue", "nightfuse:format"
_EDITION = "2"
"""Raise it when items gain something from the rows that there are. All are then written again."""
_LONGEST_NAME = 120
_MOST_BYTES = 256 * 2**20
_FILES_AT_ONCE = 16


class Catalogue:
    """The documents that the ledger calls for, beside the files of the output."""

    def __init__(self, ledger: Ledger, files: Mapping[str, Stored]) -> None:
        self._ledger, self._files = ledger, files
        self._runs: dict[str, str] = {}
        """For each item, in the order of the table: the run that made its row."""
        for batch in ledger.batches(["scene", "label", "taken_at", "run", "raster"]):
            located = batch.filter(batch["raster"].is_valid()).drop_columns("raster")
            for *result, run in zip(*located.to_pydict().values(), strict=True):
                self._runs[_item_key(*result)] = run
        self._below: dict[str, set[str]] = defaultdict(set)
        for key in self._runs:
            for parent, child in zip(above := _above(key), [*above[1:], key], strict=True):
                self._below[parent].add(child)
        self._wanted = self._runs.keys() | self._below.keys()

    @property
    def is_behind(self) -> bool:
        is_recorded = self._state == (self._ledger.facts.get(_FACT) or None)
        return not (is_recorded and self._wanted <= self._files.keys())

    def update(self, store: Store) -> list[str]:
        """Returns the keys at which another's file lies, and was left alone."""
        if not self.is_behind:
            return []
        then = self._ledger.facts.get(_FACT) or {}
        published = then.get("run", "") if then.get("edition") == _EDITION else ""
        stale = {key for key, run in self._runs.items() if run > published}
        stale |= self._wanted - self._files.keys()
        spent = set(filter(_KEY.fullmatch, self._files.keys() - self._wanted))
        stale |= {parent for key in stale | spent for parent in _above(key)} & self._wanted
        with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
            there = sorted((stale | spent) & self._files.keys())
            is_ours = pool.map(lambda key: self._is_ours(store, key), there)
            foreign = {key for key, is_own in zip(there, is_ours, strict=True) if not is_own}
            # Children first, and the spent last, so that no link ever leads nowhere.
            for documents in self._documents(stale - foreign):
                list(pool.map(store.publish, documents, map(_encoded, documents.values())))
        store.delete_all(spent - foreign)
        self._ledger.remember(_FACT, self._state)
        return sorted(foreign & stale)

    @property
    def _state(self) -> dict[str, str] | None:
        if not self._runs:
            return None
        items = _digest(*sorted(self._runs))
        return {"run": max(self._runs.values()), "items": items, "edition": _EDITION}

    def _documents(self, keys: Collection[str]) -> Iterable[dict[str, Any]]:
        """In batches, each of which links only to those before."""
        from pipelines.output.stac import documents  # pystac and shapely are slow to import.

        batches = self._ledger.batches(self._ledger.schema.names)
        rows = pa.Table.from_batches(
            (batch.filter(batch["raster"].is_valid()) for batch in batches), self._ledger.schema
        )
        items = [key for key in self._runs if key in keys]
        stale = rows.filter(pa.array([key in keys for key in self._runs], pa.bool_()))
        names = iter(items)
        for batch in stale.to_batches(1024):
            found = zip(batch.to_pylist(), names, strict=False)
            yield {key: documents.item_of(key, row, _above(key)) for row, key in found}

        def month(key: str) -> Any:
            _, label, name, _ = key.split("/")
            about = f"Results under {label}: {name}"
            return documents.catalogue_of(key, f"{label}-{name}", about, *family(key))

        def collection(key: str) -> Any:
            own = rows.filter(pc.field("label") == key.split("/")[1])
            return documents.collection_of(key, own, *family(key))

        def root(key: str) -> Any:
            return documents.catalogue_of(key, "nightfuse", "Fused images", *family(key))

        def family(key: str) -> tuple[list[str], list[str]]:
            return _above(key), sorted(self._below[key])

        levels: dict[int, Callable[[str], Any]] = {2: month, 1: collection, 0: root}
        for depth, make in levels.items():
            yield {k: make(k) for k in self._below if k in keys and len(_above(k)) == depth}

    def _is_ours(self, store: Store, key: str) -> bool:
        with suppress(ValueError, TypeError, MissingError):
            return self._files[key].size <= _MOST_BYTES and _MARK in json.loads(store.read(key))
        return False


def _item_key(scene: str, label: str, taken_at: datetime | None) -> str:
    """Its name is its id, which STAC servers want to be unique and fit for a URL."""
    name = re.sub(r"[^\w.-]+", "_", scene.rpartition("/")[2], flags=re.ASCII)[:_LONGEST_NAME]
    month = taken_at.isoformat()[:7] if taken_at else "undated"
    return f"stac/{label}/{month}/{name.lstrip('.')}-{_digest(label, scene)[:12]}.json"


def _above(key: str) -> list[str]:
    """The documents that lead to it, from the root down."""
    folders = key.split("/")[:-1]
    names = ("catalog.json", "collection.json", "catalog.json")
    path = ["/".join([*folders[: depth + 1], names[depth]]) for depth in range(len(folders))]
    return [each for each in path if each != key]


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


def _encoded(document: dict[str, Any]) -> bytes:
    return json.dumps(document | {_MARK: 1}, indent=1, allow_nan=False).encode()
