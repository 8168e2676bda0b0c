"""The ledger of an output: `metrics.parquet`, and the history that it can be rebuilt from."""

import re
import secrets
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime

from pipelines.errors import StorageError
from pipelines.storage import Store
from pipelines.table import COLUMNS, Row, from_parquet, latest_rows, to_parquet, to_table

TABLE_KEY = "metrics.parquet"
_HISTORY_KEY = re.compile(r"history/(?P<run>[^/]+)/[^/.][^/]*\.parquet")
_RUN_NUMBER = re.compile(r"(?:history|runs)/(\d{6})-")


class Ledger:
    """The present row of each scene and label, with what a killed run had finished."""

    def __init__(self, store: Store, keys: Collection[str]) -> None:
        self.store = store
        self.warnings: list[str] = []
        self.default_methods: dict[str, str] = {}
        """By task: the default that this output was first made with."""
        self._merged_parts: dict[str, int] = {}
        self._tables = [COLUMNS.empty_table()]
        self._is_behind = False

        history = defaultdict(list)
        for key in sorted(key for key in keys if key.startswith("history/")):
            if match := _HISTORY_KEY.fullmatch(key):
                history[match["run"]].append(key)
        if TABLE_KEY in keys and not self._read(TABLE_KEY):
            if not history:
                raise StorageError(
                    f"{store.locate(TABLE_KEY)} is not a nightfuse table, and there is no history "
                    "to rebuild it from: move it away"
                )
            self._is_behind = True
        for run, parts in history.items():
            if self._merged_parts.get(run) != len(parts):
                for key in parts:
                    self._read(key)
                self._merged_parts[run] = len(parts)
                self._is_behind = True
        self.table = latest_rows(self._tables) if self._is_behind else self._tables[-1]
        self._tables = [self.table]
        self.run = _next_run([*keys, *(f"history/{run}" for run in self._merged_parts)])

    def keep_default_method(self, task: str, method: str) -> None:
        if task not in self.default_methods:
            self.default_methods[task] = method
            self._is_behind = True

    def append(self, rows: Sequence[Row]) -> None:
        """Record finished work. Its images must be published already."""
        if not rows:
            return
        table, part = to_table(rows), self._merged_parts.get(self.run, 0)
        notes = {"default_methods": self.default_methods}
        self.store.publish(f"history/{self.run}/{part:06d}.parquet", to_parquet(table, notes))
        self._merged_parts[self.run] = part + 1
        self._tables.append(table)
        self._is_behind = True

    def commit(self) -> None:
        """Bring `metrics.parquet` up to date with the history."""
        if self._is_behind:
            self.table = latest_rows(self._tables)
            notes = {"default_methods": self.default_methods, "merged_parts": self._merged_parts}
            self.store.publish(TABLE_KEY, to_parquet(self.table, notes))
            self._tables, self._is_behind = [self.table], False

    def _read(self, key: str) -> bool:
        stored = from_parquet(self.store.read(key), self.store.locate(key))
        if stored is None:
            self.warnings.append(f"{self.store.locate(key)} is damaged, and was passed over")
            return False
        table, notes = stored
        self._tables.append(table)
        self._merged_parts |= notes.get("merged_parts", {})
        self.default_methods = notes["default_methods"] | self.default_methods
        return True


def _next_run(keys: Collection[str]) -> str:
    """A name that sorts after every earlier run's, whatever the clocks say."""
    last = max((int(match[1]) for key in keys if (match := _RUN_NUMBER.match(key))), default=0)
    return f"{last + 1:06d}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(2)}"
