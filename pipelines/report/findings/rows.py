"""The table, read a few columns and a batch at a time, since it may hold millions of rows."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.errors import MissingError, StorageError
from pipelines.output.ledger.ledger import TABLE_KEY, Ledger
from pipelines.output.ledger.overlay import Overlay
from pipelines.output.ledger.table import open_parquet, to_tables
from pipelines.output.migration.rows import migrated_rows
from pipelines.report.findings.columns import Positions, metric_columns
from pipelines.storage import Store


class Rows:
    def __init__(self, table: Ledger | Overlay) -> None:
        self.schema, self.batches = table.schema, table.batches

    @classmethod
    def stored_in(cls, output: Store, *, may_be_missing: bool) -> Self:
        try:
            data = output.read(TABLE_KEY)
        except MissingError:
            if may_be_missing:
                return cls(Overlay())
            raise
        if stored := open_parquet(data, output.locate(TABLE_KEY)):
            table = Overlay(stored[0])
            return cls(table.under(to_tables(migrated_rows(table, output))))
        raise StorageError(f"{output.locate(TABLE_KEY)} is damaged: the next run rebuilds it")

    @property
    def metrics(self) -> list[str]:
        return metric_columns(self.schema)

    def read(self, names: Sequence[str], condition: pc.Expression | None = None) -> pa.Table:
        batches = self.batches(names)
        if condition is not None:
            return self._joined(names, (pa.table(batch).filter(condition) for batch in batches))
        return self._joined(names, map(pa.table, batches))

    def of_scenes(self, names: Sequence[str], scenes: Iterable[str]) -> pa.Table:
        wanted = pa.array(list(scenes), pa.string())
        return self.read(names, pc.field("scene").isin(wanted)) if wanted else self._joined(names)

    def take(self, names: Sequence[str], positions: Positions) -> pa.Table:
        """`positions` must rise."""
        parts, first = [], 0
        for batch in self.batches(names):
            start, stop = np.searchsorted(positions, [first, first + len(batch)])
            parts.append(pa.table(batch.take(positions[start:stop] - first)))
            first += len(batch)
        return self._joined(names, parts)

    def _joined(self, names: Sequence[str], parts: Iterable[pa.Table] = ()) -> pa.Table:
        nothing = self.schema.empty_table().select(names)
        return pa.concat_tables([nothing, *parts], promote_options="default").combine_chunks()
