"""The ledger of an output: `metrics.parquet`, and the history that it can be rebuilt from."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import dropwhile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipelines.errors import ForeignFileError
from pipelines.output.ledger.overlay import PRUNED, Overlay
from pipelines.output.ledger.table import (
    Row,
    is_other_table,
    latest_rows,
    open_parquet,
    to_parquet,
    to_table,
    to_tables,
    write_parquet,
)
from pipelines.storage import Store, Stored

TABLE_KEY = "metrics.parquet"
_HISTORY_KEY = re.compile(r"history/(?P<run>\d{6,}-\d{8}T\d{6}Z-\w{4})/(\d{6}|all)\.parquet")
_RUNS_KEPT = 30
"""So many runs, and up to twice as many, keep the rows that later runs replaced."""


class Ledger:
    """The present row of each scene and label, with what a killed run had finished.

    A kill between any two of its writes leaves a ledger that reads the same.
    """

    def __init__(self, store: Store, keys: Mapping[str, Stored]) -> None:
        self.store = store
        self.warnings: list[str] = []
        self.facts: dict[str, Any] = {}
        """What else is `remember`ed about the output."""
        self.is_behind = False
        """Whether `metrics.parquet` lacks something."""
        self._rows = Overlay()
        self._files: dict[str, set[str]] = defaultdict(set)
        self._recent: dict[str, list[pa.Table]] = defaultdict(list)
        """By run: all the history that `metrics.parquet` may lack."""
        self._unmerged: list[pa.Table] = []
        self._merged: dict[str, str | None] = {}
        """The history that the table was made from, with its versions where those are known."""
        self._versions: dict[str, str] = {}
        self._damaged_until: str | None = None

        for match in filter(None, map(_HISTORY_KEY.fullmatch, keys)):
            self._files[match["run"]].add(match[0])
            self._versions[match[0]] = keys[match[0]].version
        if TABLE_KEY in keys:
            self._read_table()
        # Later runs are read again too, since they may have pruned what an earlier one brings.
        for run in dropwhile(
            lambda run: self._files[run] <= self._merged.keys(), sorted(self._files)
        ):
            files = filter(None, map(self._open, sorted(self._files[run])))
            self._recent[run] = [file.read() for file in files]
            self._unmerged += self._recent[run]
            self.is_behind = True
        self._check_history()
        self.merge()

    @property
    def schema(self) -> pa.Schema:
        return self._rows.schema

    @property
    def table(self) -> pa.Table:
        """It unpacks to five times the file's size: a usual night makes do with those below."""
        return self._rows.whole

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        return self._rows.batches(columns)

    def select(self, columns: Sequence[str]) -> pa.Table:
        return self._rows.select(columns)

    def column(self, name: str) -> pa.ChunkedArray:
        return self._rows.scenes if name == "scene" else self.select([name])[0]

    def rows(self, positions: Iterable[int]) -> list[Row]:
        """Whole rows, in the order of the table."""
        left, rows = np.unique(np.fromiter(positions, int)), []
        for batch in self.batches(self.schema.names) if left.size else ():
            rows += batch.take(left[left < len(batch)]).to_pylist()
            left = left[left >= len(batch)] - len(batch)
        return rows

    @property
    def last_run(self) -> str:
        """The latest run that recorded anything, or ""."""
        in_table = (pc.max(batch["run"]).as_py() or "" for batch in self.batches(["run"]))
        return max([*self._files, *in_table], default="")

    @cached_property
    def past_images(self) -> set[tuple[str, str]]:
        """Every image that the history records, with its version."""
        opened = (
            open_parquet(self.store.read(key), key) for keys in self._files.values() for key in keys
        )
        tables = (file.read(["output", "output_version"]) for file, _ in filter(None, opened))
        return {row for each in tables for row in zip(*each.to_pydict().values(), strict=True)}

    def restate(self, rows: Iterable[Row]) -> None:
        """Replace rows by what can be derived from them again, and so needs no history."""
        if tables := to_tables(rows):
            self._rows, self.is_behind = self._rows.under(tables), True

    def remember(self, name: str, value: Any, *, is_urgent: bool = True) -> None:
        """Unless it is urgent, it is stored only when something else is."""
        if (self.facts.get(name) or None) != (value or None):
            self.facts[name] = value
            self.is_behind |= is_urgent

    def append(self, run: str, rows: Sequence[Row]) -> None:
        """Record finished work. Its images must be published already."""
        if rows:
            self._record(run, to_table(rows))

    def record_facts(self, run: str) -> None:
        """In the history too, so that they outlast the loss of the table."""
        self._record(run, to_table([]))

    def _record(self, run: str, table: pa.Table) -> None:
        self._recent[run].append(table)
        self._unmerged.append(table)
        self.is_behind = True
        self._publish(run, f"{len(self._recent[run]):06d}", table)

    def remove(self, run: str, results: Iterable[tuple[str, str]]) -> None:
        """Take rows out of the table, by scene and label."""
        mark = {"status": PRUNED, "run": run}
        self.append(run, [{"scene": scene, "label": label} | mark for scene, label in results])

    def amend(self, run: str, correct: Callable[["Ledger", str], Sequence[Row]]) -> None:
        """Record the rows that `correct` makes, given the ledger with this run's rows in it."""
        self.merge()
        self.append(run, correct(self, run))

    def rewrite_history(
        self, mend_rows: Callable[[pa.Table], pa.Table], mend_notes: Callable[[Any], Any]
    ) -> None:
        """Replace the files that either changes."""
        for key in sorted(key for keys in self._files.values() for key in keys):
            if stored := open_parquet(self.store.read(key), self.store.locate(key)):
                rows, notes = stored[0].read(), stored[1]
                new_rows, new_notes = mend_rows(rows), mend_notes(notes)
                if new_rows is not rows or new_notes != notes:
                    self._versions[key] = self.store.publish(key, to_parquet(new_rows, new_notes))
                    self.is_behind = True
        for tables in self._recent.values():
            tables[:] = map(mend_rows, tables)

    def commit(self) -> None:
        """Bring `metrics.parquet` up to date, and compact the history."""
        if not self.is_behind:
            return
        self.merge()
        for run, tables in self._recent.items():
            if len(self._files[run]) > 1 and tables:
                self._replace([run], self._publish(run, "all", latest_rows(tables)))
        if self._damaged_until:
            self._fold(self._damaged_until)
        if len(self._files) > 2 * _RUNS_KEPT:
            self._fold(sorted(self._files)[-_RUNS_KEPT - 1])
        merged = {key: self._versions[key] for keys in self._files.values() for key in keys}
        notes = {"merged": sorted(merged), "versions": merged}
        self._stream(TABLE_KEY, self.batches(self.schema.names), self._notes | notes)
        self._damaged_until = None
        self._recent.clear()
        self.is_behind = False

    @property
    def _notes(self) -> dict[str, Any]:
        """What every file of the ledger tells beside its rows."""
        return {"facts": self.facts}

    def merge(self) -> None:
        """Let `table` and `batches` show what was appended."""
        self._rows, self._unmerged = self._rows.under(self._unmerged), []

    def _check_history(self) -> None:
        """Damage is mended from the table now, or else is noticed only when that is lost too."""
        for key, version in sorted(self._merged.items()):
            match, found = _HISTORY_KEY.fullmatch(key), self._versions.get(key)
            if not match or (version and found == version) or match["run"] in self._recent:
                continue
            if not (found and open_parquet(self.store.read(key), self.store.locate(key))):
                self._damaged_until, self.is_behind = match["run"], True
                if found:
                    self.warnings.append(f"{self.store.locate(key)} is damaged, and is made anew")

    def _fold(self, last: str) -> None:
        """Let the rows that still stand replace the history up to a run."""
        runs = sorted({last, *(run for run in self._files if run <= last)})
        key, batches = f"history/{last}/all.parquet", self.batches(self.schema.names)
        standing = (batch.filter(pc.less_equal(batch["run"], last)) for batch in batches)
        self._versions[key] = self._stream(key, standing, self._notes)
        self._replace(runs, key)

    def _stream(self, key: str, batches: Iterable[pa.RecordBatch], notes: dict[str, Any]) -> str:
        with tempfile.TemporaryDirectory(prefix="nightfuse-") as folder:
            write_parquet(file := Path(folder, "table.parquet"), self.schema, batches, notes)
            return self.store.publish_file(key, file)

    def _replace(self, runs: Sequence[str], kept: str) -> None:
        """Let one file stand for the runs' history."""
        self.store.delete_all({key for run in runs for key in self._files.pop(run, ())} - {kept})
        self._files[runs[-1]] = {kept}

    def _publish(self, run: str, name: str, table: pa.Table) -> str:
        key = f"history/{run}/{name}.parquet"
        self._versions[key] = self.store.publish(key, to_parquet(table, self._notes))
        self._files[run].add(key)
        return key

    def _read_table(self) -> None:
        if file := self._open(TABLE_KEY):
            self._rows = Overlay(file)
        elif not self._files or is_other_table(self.store.read(TABLE_KEY)):
            raise ForeignFileError(
                f"{self.store.locate(TABLE_KEY)} is not a nightfuse table: move it away"
            )

    def _open(self, key: str) -> pq.ParquetFile | None:
        stored = open_parquet(self.store.read(key), self.store.locate(key))
        if stored is None:
            self.warnings.append(f"{self.store.locate(key)} is damaged, and was passed over")
            return None
        file, notes = stored
        self._merged |= dict.fromkeys(notes.get("merged", ())) | notes.get("versions", {})
        self.facts |= notes.get("facts", {})
        if methods := notes.get("default_methods"):  # The migration knows rows by them.
            self.facts.setdefault("default_methods", methods)
        return file
